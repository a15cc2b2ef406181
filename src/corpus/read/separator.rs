//! Finds the separator between documents. Each `\n` or `\r\n` in the separator matches LF, CRLF or
//! CR in the file.

use std::ops::Range;

use memchr::memmem::Finder;

pub(super) struct Separator {
    /// The separator, with each CRLF changed to LF.
    bytes: Vec<u8>,
    /// Searches for the separator's first line. It is `None` if the separator starts with a line
    /// end.
    first_line: Option<Box<Finder<'static>>>,
}

impl Separator {
    /// `text` must not be empty.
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

    /// A separator such as `\n--\n` is a line of its own. As a file's first or last line, or after
    /// another such line, it lacks one line end. Returns the part of `record` without such lines.
    pub fn without_bare_lines(&self, record: &[u8]) -> Range<usize> {
        let mut inside = 0..record.len();
        let [b'\n', line @ .., b'\n'] = &self.bytes[..] else { return inside };
        if line.trim_ascii().is_empty() {
            return inside;
        }
        while let Some(after) = record[inside.clone()].strip_prefix(line) {
            let rest = after_byte(after, b'\n', true).or(after.is_empty().then_some(after));
            let Some(rest) = rest else { break };
            inside.start = record.len() - rest.len();
        }
        if let Some([before @ .., b'\n'] | [before @ .., b'\r']) =
            record[inside.clone()].strip_suffix(line)
        {
            inside.end = inside.start + before.strip_suffix(b"\r").unwrap_or(before).len();
        }
        inside
    }

    /// Finds the first match. A CR at the very end of `text` may be the first half of a CRLF, so it
    /// matches only if `ends_file` is true.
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

/// Matches `wanted`, one byte of the separator, at the start of `text`. Returns the rest of `text`,
/// or `None` if it does not match.
fn after_byte(text: &[u8], wanted: u8, ends_file: bool) -> Option<&[u8]> {
    match (wanted, text) {
        (b'\n', [b'\r']) if !ends_file => None,
        (b'\n', [b'\r', b'\n', rest @ ..] | [b'\r', rest @ ..]) => Some(rest),
        _ => text.strip_prefix(&[wanted]),
    }
}
