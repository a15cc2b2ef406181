//! Parses one row of CSV into its cells.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::scanner::CsvStyle;

pub(super) struct CsvCells {
    parser: Reader,
    bytes: Vec<u8>,
    /// Where each cell ends in `bytes`. Only the first `len` are those of the current row.
    ends: Vec<usize>,
    len: usize,
}

impl CsvCells {
    pub fn new(dialect: CsvStyle) -> Self {
        let mut parser =
            ReaderBuilder::new().delimiter(dialect.separator).quoting(dialect.has_quoting).build();
        // The parser drops a byte order mark from its first input, which here may be a document's.
        parser.read_record(b"\n", &mut [0], &mut [0]);
        Self { parser, bytes: Vec::new(), ends: vec![0], len: 0 }
    }

    /// `row` must be one row, without its line end.
    pub fn parse(&mut self, row: &[u8]) {
        self.bytes.resize(self.bytes.len().max(row.len() + 2), 0);
        let mut written = 0;
        self.len = 0;
        for mut rest in [row, b"\n"] {
            while !rest.is_empty() {
                let (bytes, ends) = (&mut self.bytes[written..], &mut self.ends[self.len..]);
                let (result, read, more_bytes, more_ends) =
                    self.parser.read_record(rest, bytes, ends);
                (rest, written, self.len) =
                    (&rest[read..], written + more_bytes, self.len + more_ends);
                if result == ReadRecordResult::OutputEndsFull {
                    self.ends.resize(2 * self.len, 0);
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}
