//! Reads lines of ids. Commas and brackets count as spaces, so a printed list can be pasted in.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::printer::Printer;
use crate::error::excerpt;
use crate::{Error, Result};

/// A word of this length is refused as an id, which also bounds the memory for one word.
const TOO_LONG: usize = 48;

const BUFFER: usize = 64 << 10;

/// One value of a flag. clap would take a `Vec` for several values.
pub(super) type Ids = Box<[u32]>;

fn is_separator(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b",[]".contains(&byte)
}

fn parse_id(word: &[u8]) -> Result<u32, String> {
    let id = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
    id.filter(|_| word.len() < TOO_LONG).ok_or_else(|| {
        format!("{} is not an id; expected whole numbers of 0 or more", excerpt(word))
    })
}

/// Whether this is a whole number, though perhaps one that no id can be.
fn is_integer(word: &[u8]) -> bool {
    let digits = word.strip_prefix(b"-").unwrap_or(word);
    word.len() < TOO_LONG && !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

pub(super) fn prompt(line: &str) -> Result<Ids, String> {
    let words = line.as_bytes().split(|&byte| is_separator(byte));
    words.filter(|word| !word.is_empty()).map(parse_id).collect()
}

pub(super) fn decode(
    name: &Path,
    stream: &mut dyn Read,
    skips_unknown: bool,
    printer: &mut Printer<'_>,
) -> Result<()> {
    let failed = |cause| Error::Io(cause).in_file(name);
    let mut stream = BufReader::with_capacity(BUFFER, stream);
    let (mut word, mut ids, mut line, mut line_is_open) = (Vec::new(), Vec::new(), 1u64, false);
    loop {
        let read = stream.fill_buf().map_err(failed)?;
        let len = read.len();
        let at_line =
            |line, problem| Error::BadRecord(format!("line {line}: {problem}")).in_file(name);
        let mut print =
            |ids: &mut Vec<u32>, ends, line| match printer.print(ids.drain(..).as_slice(), ends) {
                Err(unknown @ Error::UnknownId { .. }) => Err(at_line(line, unknown.to_string())),
                other => other,
            };
        for &byte in if len == 0 && line_is_open { b"\n" } else { read } {
            line_is_open = byte != b'\n';
            if !is_separator(byte) && word.len() < TOO_LONG {
                word.push(byte);
                continue;
            }
            if !word.is_empty() {
                match parse_id(&word) {
                    Err(_) if skips_unknown && is_integer(&word) => {}
                    id => ids.push(id.map_err(|problem| at_line(line, problem))?),
                }
                word.clear();
            }
            if byte == b'\n' {
                print(&mut ids, true, line)?;
                line += 1;
            }
        }
        if !ids.is_empty() {
            print(&mut ids, false, line)?;
        }
        printer.flush()?;
        if len == 0 {
            return Ok(());
        }
        stream.consume(len);
    }
}
