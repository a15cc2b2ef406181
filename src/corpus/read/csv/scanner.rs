//! Finds where each row of streamed CSV ends, without parsing it. It also notices quotes that the
//! parser would drop silently.
//!
//! A quote opens only at the start of a field. Anywhere else in an unquoted field, it is text.

use crate::corpus::source::detection::ends_line;

/// How a file writes its rows.
#[derive(Clone, Copy)]
pub(crate) struct CsvStyle {
    pub separator: u8,
    pub has_quoting: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    FieldStart,
    Unquoted,
    Quoted,
    /// After a quote in a quoted field. It closes the field, unless another quote follows.
    AfterQuote,
}

pub(crate) struct RowScanner {
    dialect: CsvStyle,
    state: State,
    has_text_after_quotes: bool,
}

impl RowScanner {
    pub fn new(dialect: CsvStyle) -> Self {
        Self { dialect, state: State::FieldStart, has_text_after_quotes: false }
    }

    /// Consumes `bytes` up to and including the first CR or LF outside quotes, and returns its offset.
    /// If there is none, it consumes them all.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<usize> {
        let CsvStyle { separator, has_quoting } = self.dialect;
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            self.state = match self.state {
                State::Quoted => {
                    at += memchr::memchr(b'"', &bytes[at..])?;
                    State::AfterQuote
                }
                State::FieldStart | State::AfterQuote if byte == b'"' && has_quoting => {
                    State::Quoted
                }
                before => {
                    let len = memchr::memchr3(separator, b'\n', b'\r', &bytes[at..]);
                    self.has_text_after_quotes |= before == State::AfterQuote && len != Some(0);
                    self.state = State::Unquoted;
                    at += len?;
                    State::FieldStart
                }
            };
            if self.state == State::FieldStart && ends_line(&bytes[at]) {
                return Some(at);
            }
            at += 1;
        }
        None
    }

    pub fn is_in_quotes(&self) -> bool {
        self.state == State::Quoted
    }

    /// Says what is wrong with the quotes of a whole row, if anything is.
    pub fn fault_in(row: &[u8], dialect: CsvStyle) -> Option<&'static str> {
        let mut scanner = Self::new(dialect);
        scanner.scan(row);
        if scanner.has_text_after_quotes {
            Some("a field goes on after its closing quote; double each quote inside a quoted field")
        } else {
            scanner.is_in_quotes().then_some("a quote is never closed, or the file is cut short")
        }
    }
}

#[cfg(test)]
mod tests {
    use csv_core::{ReadRecordResult, ReaderBuilder};

    use super::*;

    /// The offset of the line end after each row that is not blank, as the parser finds them.
    fn ends_by_parsing(text: &[u8], dialect: CsvStyle) -> Vec<usize> {
        let mut parser =
            ReaderBuilder::new().delimiter(dialect.separator).quoting(dialect.has_quoting).build();
        let ends_row = |&at: &usize| {
            parser.read_record(&text[at..=at], &mut [0; 4], &mut [0; 4]).0
                == ReadRecordResult::Record
        };
        (0..text.len()).filter(ends_row).collect()
    }

    #[test]
    fn rows_end_where_the_parser_ends_them_however_the_text_arrives() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..2000 {
            let text = Vec::from_iter((0..40).map(|_| b"\"\"\",;\r\nab"[random.usize(..9)]));
            let dialect = CsvStyle { separator: b',', has_quoting: random.u8(..4) > 0 };
            let (mut scanner, mut ends, mut start, mut at) =
                (RowScanner::new(dialect), Vec::new(), 0, 0);
            while at < text.len() {
                let arrived = random.usize(at + 1..=text.len());
                let Some(len) = scanner.scan(&text[at..arrived]) else {
                    at = arrived;
                    continue;
                };
                ends.extend((at + len > start).then_some(at + len));
                at += len + 1;
                start = at;
            }
            assert_eq!(ends, ends_by_parsing(&text, dialect), "{}", text.escape_ascii());
        }
    }
}
