//! The header of a CSV file, and which later rows are not data.

use super::cells::CsvCells;
use super::scanner::CsvStyle;
use crate::corpus::source::detection::spells;

pub(crate) struct CsvHeader {
    pub dialect: CsvStyle,
    pub(super) names: Vec<String>,
    /// The row as the file has it.
    pub(super) source: Vec<u8>,
    /// The offset in the stream at which it ends. In a file without rows, that is the file's end.
    pub end: u64,
}

fn is_name(cell: &[u8], name: &str) -> bool {
    // The first test only saves time on long texts.
    cell.len() <= 4 * name.len() + 64 && str::from_utf8(cell).is_ok_and(|cell| spells(cell, name))
}

impl CsvHeader {
    /// Whether `row` is empty, or is the header again, as where files were joined. With a single
    /// column, any row may be a document.
    pub fn passes_over(&self, row: &[u8]) -> bool {
        let CsvStyle { separator, has_quoting } = self.dialect;
        let row = row.strip_prefix("\u{feff}".as_bytes()).unwrap_or(row);
        let cells = || {
            row.split(move |&byte| byte == separator).map(move |cell| match cell {
                [b'"', inside @ .., b'"'] if has_quoting => inside,
                _ => cell,
            })
        };
        let is_repeat = || {
            cells().zip(&self.names).all(|(cell, name)| is_name(cell, name))
                && cells().count() == self.names.len()
        };
        let is_empty = || row.trim_ascii().is_empty() || cells().all(<[u8]>::is_empty);
        self.names.len() > 1 && (row == self.source || is_repeat() || is_empty())
    }

    /// Whether `cells` are the header's names, in any order. There must be as many of them.
    pub(super) fn is_reordered_in(&self, cells: &CsvCells) -> bool {
        let has = |name: &String| (0..cells.len()).any(|at| is_name(cells.get(at), name));
        self.names.len() > 1 && self.names.iter().all(has)
    }
}
