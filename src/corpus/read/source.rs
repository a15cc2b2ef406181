//! Opens an input as a stream of UTF-8, decompressing it and converting UTF-16 as needed. Also
//! detects its format.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::{Encoding, UTF_8};

use super::block::Doubt;
use super::gzip::Members;
use super::line_ends::has_lone_returns;
use super::pump::{Pump, PumpLink};
use super::stream::{Stream, peek};
use super::utf16;
use crate::corpus::choices::InputFormat;
use crate::corpus::inputs::Input;
use crate::corpus::inputs::open::OpenInput;
use crate::corpus::options::Options;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Text,
    JsonLines,
    JsonArray,
    Parquet,
}

pub(crate) struct Source {
    pub stream: Stream,
    pub(crate) shape: Shape,
    /// Whether each line is a record, and the lines end in CR alone, as in old Mac files.
    pub(super) has_lone_returns: bool,
    pub(super) doubt: Option<Doubt>,
    /// Whether the stream is the file's own bytes, neither decompressed nor converted.
    pub(super) is_plain: bool,
    /// The offset in the file at which the stream starts, after a byte order mark or a seek.
    pub(super) origin: u64,
    /// How many bytes have been read from the file, counted before decompression.
    pub(super) consumed: Arc<AtomicU64>,
}

/// Enough bytes to recognize any kind of compression.
const LONGEST_MAGIC: usize = 10;

/// The position of the magic number in a tar header.
const TAR_MAGIC: std::ops::Range<usize> = 257..265;

struct CountingReader<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

impl Source {
    /// Reads `file` from its start. If `file` is `None`, reads `input` as a pipe.
    pub fn open(
        input: &Input,
        file: Option<&OpenInput>,
        options: &Options,
        link: &PumpLink,
    ) -> io::Result<Self> {
        let consumed = Arc::new(AtomicU64::new(0));
        let raw: Stream = match file {
            Some(file) => Box::new(file.section(0)),
            None if input.is_stdin() => Box::new(Pump::new(io::stdin(), link)?),
            None => Box::new(Pump::new(File::open(&input.path)?, link)?),
        };
        let mut stream: Stream = Box::new(CountingReader(raw, Arc::clone(&consumed)));

        let (mut is_plain, mut origin) = (true, 0);
        let mut start =
            peek(&mut stream, |start| start.len() >= LONGEST_MAGIC || start.contains(&b'\n'))?;
        if let Some(decompress) = decompressor(&start)? {
            (stream, is_plain) = (decompress(stream)?, false);
            start = peek(&mut stream, |start| start.len() >= 4)?;
        }
        match start[..] {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return Err(unreadable("this file is UTF-32; save it as UTF-8"));
            }
            [0xff, 0xff, 0xff, 0xff, ..] | [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => {
                return Err(unreadable(
                    "this is an Arrow file; save it as Parquet, or use datasets.map",
                ));
            }
            _ if matches!(start.get(TAR_MAGIC), Some(b"ustar\x0000" | b"ustar  \0")) => {
                return Err(unreadable("this is a tar archive; unpack it, and name its folder"));
            }
            _ => {}
        }
        match Encoding::for_bom(&start) {
            Some((encoding, len)) if encoding == UTF_8 => {
                stream.read_exact(&mut start[..len])?;
                origin = start.drain(..len).len() as u64;
            }
            Some(_) => {
                (stream, is_plain) = (utf16::to_utf8(stream), false);
                start = peek(&mut stream, |start| !start.is_empty())?;
            }
            None => {}
        }

        let shape = match format_of(input, options, &start) {
            InputFormat::Text => Shape::Text,
            InputFormat::Parquet if is_plain && file.is_some() => Shape::Parquet,
            InputFormat::Parquet => {
                return Err(unreadable("Parquet is read from its end; unpack it to a plain file"));
            }
            InputFormat::Json => {
                let start = peek(&mut stream, |start| !start.trim_ascii_start().is_empty())?;
                let is_array = start.trim_ascii_start().starts_with(b"[");
                if is_array { Shape::JsonArray } else { Shape::JsonLines }
            }
        };
        let has_lines = shape == Shape::JsonLines || shape == Shape::Text && options.lines;
        let has_lone_returns =
            has_lines && has_lone_returns(&mut stream, options.max_record_bytes)?;
        let doubt = if shape == Shape::Text { doubt_about(&start, options) } else { None };
        Ok(Self { stream, shape, has_lone_returns, doubt, is_plain, origin, consumed })
    }

    /// Whether a reader can start at any offset and find the next record. Only such a file can be
    /// divided among units.
    pub(crate) fn is_divisible(&self, options: &Options) -> bool {
        self.is_plain
            && !self.has_lone_returns
            && match self.shape {
                Shape::Text => options.lines,
                Shape::JsonLines | Shape::Parquet => true,
                Shape::JsonArray => false,
            }
    }

    /// Moves to the offset `to`. The source must be plain (see `is_plain`).
    pub(super) fn seek(&mut self, file: &OpenInput, to: u64) {
        self.consumed.store(0, Relaxed);
        self.stream = Box::new(CountingReader(file.section(to), Arc::clone(&self.consumed)));
        self.origin = to;
    }
}

/// Checks whether the first bytes of a plain text file suggest binary data or JSON Lines.
fn doubt_about(start: &[u8], options: &Options) -> Option<Doubt> {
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
        _ => None,
    }
}

fn format_of(input: &Input, options: &Options, start: &[u8]) -> InputFormat {
    let name = input.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_packing = |ending: &&str| ["gz", "gzip", "zst", "zstd"].contains(ending);
    let mut endings = name.split('.').skip(1).filter(|ending| !is_packing(ending));
    let wants_fields =
        options.field.is_some() || !options.keep.is_empty() || options.chat.is_some();
    options.input_format.unwrap_or(match endings.by_ref().last() {
        // In Parquet, a page header that starts with 0x15 follows the magic number. Checking for it
        // keeps a text that starts with "PAR1" from being read as Parquet.
        _ if start.starts_with(b"PAR1\x15") => InputFormat::Parquet,
        Some("parquet" | "pq") => InputFormat::Parquet,
        _ if options.lines || options.separator.is_some() => InputFormat::Text,
        Some("jsonl" | "ndjson" | "json") => InputFormat::Json,
        _ if wants_fields => InputFormat::Json,
        _ => InputFormat::Text,
    })
}

type Decompress = fn(Stream) -> io::Result<Stream>;

fn decompressor(start: &[u8]) -> io::Result<Option<Decompress>> {
    let other = match start {
        [0x1f, 0x8b, ..] => return Ok(Some(|packed| Ok(Box::new(Members::new(packed))))),
        // This is zstd. The second pattern is a skippable frame, which parallel compressors write
        // first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            return Ok(Some(|packed| {
                let mut decoder = zstd::Decoder::new(packed)?;
                decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
                Ok(Box::new(decoder))
            }));
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => "bzip2",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "xz",
        [b'P', b'K', 3, 4, ..] => "zip",
        _ => return Ok(None),
    };
    Err(unreadable(&format!("this file is packed with {other}; unpack it, or use gzip or zstd")))
}

pub(super) fn unreadable(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, problem)
}

/// Explains to the user why reading failed. `after_records` says whether records have already been
/// read from this file. Those may be damaged too, because a checksum comes after the data that it
/// covers.
pub(super) fn explain(error: &io::Error, after_records: bool) -> String {
    match error.kind() {
        _ if error.raw_os_error().is_some() => format!("the file cannot be read: {error}"),
        io::ErrorKind::Unsupported => error.to_string(),
        io::ErrorKind::UnexpectedEof => format!("the file is cut short ({error}); copy it again"),
        _ if after_records => format!(
            "the file is damaged ({error}), and the text read from it before this line may be \
             wrong too; copy it again"
        ),
        _ => format!("the file is damaged ({error}); copy it again"),
    }
}
