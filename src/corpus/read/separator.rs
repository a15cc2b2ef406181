//! Finds the text that lies between documents. Each line end in it matches LF, CRLF or CR.

use std::ops::Range;

use memchr::memmem::Finder;

pub(super) struct Separator {
    /// With LF for each line end.
    bytes: Vec<u8>,
    /// Finds what comes before the first line end, if anything does.
    first_line: Option<Box<Finder<'static>>>,
}

impl Separator {
    /// `text` is not empty.
    pub fn new(text: &str) -> Self {
        let text = text.replace("\r\n", "\n");
        let first_line = text.split('\n').next().filter(|line| !line.is_empty());
        let first_line = first_line.map(|line| Box::new(Finder::new(line).into_owned()));
        Self { bytes: text.into_bytes(), first_line }
    }

    /// No match is longer than this.
    pub fn max_len(&self) -> usize {
        2 * self.bytes.len()
    }

    /// The first match. Unless `text` ends the file, a CR at its end may be half of a CRLF, and so
    /// does not match yet.
    pub fn find(&self, text: &[u8], ends_file: bool) -> Option<Range<usize>> {
        let mut start = 0;
        loop {
            start += match &self.first_line {
                Some(finder) => finder.find(&text[start..])?,
                None => memchr::memchr2(b'\r', b'\n', &text[start..])?,
            };
            let after = |rest, &wanted| after_byte(rest, wanted, ends_file);
            match self.bytes.iter().try_fold(&text[start..], after) {
                Some(rest) => return Some(start..text.len() - rest.len()),
                None => start += 1,
            }
        }
    }
}

/// What follows in `text`, if it starts with what this byte of a separator stands for.
fn after_byte(text: &[u8], wanted: u8, ends_file: bool) -> Option<&[u8]> {
    match (wanted, text) {
        (b'\n', [b'\r']) if !ends_file => None,
        (b'\n', [b'\r', b'\n', rest @ ..] | [b'\r', rest @ ..]) => Some(rest),
        _ => text.strip_prefix(&[wanted]),
    }
}
