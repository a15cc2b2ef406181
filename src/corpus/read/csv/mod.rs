//! Reads CSV and TSV. The reading thread only finds where rows end, and any thread parses them.

mod cells;
mod header;
mod rows;
mod scanner;
mod search;

pub(crate) use header::CsvHeader;
pub(super) use rows::RowParser;
pub(super) use scanner::RowScanner;
pub(super) use search::find_header;
