//! Tells what a file holds, from the options, its name and its first bytes once it is decompressed.

use std::io;

use super::block::Doubt;
use super::stream::{Stream, peek, unreadable};
use super::{compression, csv};
use crate::corpus::choices::InputFormat;
use crate::corpus::inputs::Input;
use crate::corpus::options::Options;

/// The start of Arrow's file format. Its stream format starts with [`ARROW_STREAM`].
pub(super) const ARROW_FILE: &[u8] = b"ARROW1\0";
const ARROW_STREAM: &[u8] = &[0xff; 4];

/// A page header that starts with 0x15 follows Parquet's magic number. Checking for it keeps a text
/// that starts with "PAR1" from being read as Parquet.
const PARQUET: &[u8] = b"PAR1\x15";

const TEXT_ENDINGS: [&str; 2] = ["txt", "md"];
const CSV_ENDINGS: [&str; 2] = ["csv", "tsv"];

/// The position of the magic number in a tar header.
const TAR_MAGIC: std::ops::Range<usize> = 257..265;

/// Fails if `start` shows a kind of file that no option can make readable.
pub(super) fn check(start: &[u8]) -> io::Result<()> {
    Err(unreadable(match start {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "this file is UTF-32; save it as UTF-8",
        [b'F', b'E', b'A', b'1', 0, 0, 0, 0, ..] => {
            "this is version 1 of Feather; save it as version 2, or as Parquet"
        }
        _ if matches!(start.get(TAR_MAGIC), Some(b"ustar\x0000" | b"ustar  \0")) => {
            "this is a tar archive; unpack it, and name its folder"
        }
        _ => return Ok(()),
    }))
}

/// The last extension of a file, apart from those of compression, in lower case.
pub(super) fn ending_of(input: &Input) -> String {
    let name = input.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let endings = name.split('.').skip(1).filter(|ending| !compression::ENDINGS.contains(ending));
    endings.last().unwrap_or_default().to_owned()
}

/// `start` is the start of `stream`, which is not consumed.
pub(super) fn format_of(
    input: &Input,
    options: &Options,
    start: &[u8],
    stream: &mut Stream,
) -> io::Result<InputFormat> {
    let ending = &*ending_of(input);
    let needs_fields = !options.keep.is_empty() || options.chat.is_some();
    let wants_fields = needs_fields || options.field.is_some();
    // In a folder of mixed files, the field is meant for the others.
    let may_be_text = TEXT_ENDINGS.contains(&ending) && !input.is_named && !needs_fields;
    Ok(match (options.input_format, ending) {
        (Some(format), _) => format,
        _ if start.starts_with(PARQUET) => InputFormat::Parquet,
        _ if start.starts_with(ARROW_FILE) || start.starts_with(ARROW_STREAM) => InputFormat::Arrow,
        (_, "parquet" | "pq") => InputFormat::Parquet,
        _ if options.lines || options.separator.is_some() => InputFormat::Text,
        (_, "arrow" | "arrows" | "feather") => InputFormat::Arrow,
        (_, "jsonl" | "ndjson" | "json") => InputFormat::Json,
        _ if !wants_fields => InputFormat::Text,
        _ => {
            let has_line = |start: &[u8]| start.trim_ascii_start().iter().any(csv::ends_line);
            let start = peek(stream, |start| opens_json(start) || has_line(start))?;
            let is_csv = CSV_ENDINGS.contains(&ending) || csv::may_be_header(&start, options);
            match ending {
                _ if !is_csv && may_be_text && !has_json_line(stream)? => InputFormat::Text,
                _ if !is_csv || opens_json(&start) => InputFormat::Json,
                "tsv" => InputFormat::Tsv,
                _ => InputFormat::Csv,
            }
        }
    })
}

/// Whether one of the first two lines opens JSON. The first may be a damaged record.
fn has_json_line(stream: &mut Stream) -> io::Result<bool> {
    const BYTES: usize = 64 << 10;
    let start = peek(stream, |start| start.len() >= BYTES)?;
    let lines = start[..start.len().min(BYTES)].split(csv::ends_line);
    Ok(opens_json(&start)
        || lines.filter(|line| !line.trim_ascii().is_empty()).take(2).any(opens_json))
}

/// Whether `start` opens an object, or an array of objects. A column's name may start with `[`.
fn opens_json(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    match start.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) {
        Some(inside) => matches!(inside.first(), Some(b'{' | b']')),
        None => start.starts_with(b"{"),
    }
}

/// Checks whether a file that is read as plain text seems to be something else.
pub(super) fn doubt_about(ending: &str, options: &Options, start: &[u8]) -> Option<Doubt> {
    let separator = options.separator.as_deref().unwrap_or_default().as_bytes();
    // Some control characters are normal: white space, and the backspaces and escapes in a
    // terminal's log.
    let is_odd =
        |byte: &&u8| matches!(byte, 0..=7 | 14..=26 | 28..=31) && !separator.contains(byte);
    let has_zeros = start.contains(&0) && !separator.contains(&0);
    if has_zeros || start.iter().filter(is_odd).count() > 2 + start.len() / 10 {
        return Some(Doubt::IsNotText);
    }
    match start {
        _ if options.input_format.is_some() => None,
        [b'%', b'P', b'D', b'F', b'-', ..] => Some(Doubt::IsNotText),
        [b'{', b'"', ..] => Some(Doubt::LooksLikeJson),
        _ => CSV_ENDINGS.contains(&ending).then_some(Doubt::LooksLikeCsv),
    }
}
