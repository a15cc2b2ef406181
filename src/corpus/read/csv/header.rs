//! Finds the header of a CSV file, and with it the separator.
//!
//! Neither is guessed from the data. The header is the first row that has the wanted field, under any
//! separator. Only a title may come before it, so that a data row is never taken for the header.

use std::cmp::Reverse;
use std::ops::Range;

use super::cells::Cells;
use super::scanner::{Dialect, RowScanner, ends_line};
use crate::corpus::options::Options;
use crate::corpus::problems::{Problem, wrong_field};
use crate::corpus::read::nesting::columns_for;
use crate::corpus::read::stream::{Stream, explain, peek_up_to};
use crate::corpus::setup::Setup;

pub(crate) const ENDINGS: [&str; 2] = ["csv", "tsv"];

const SEPARATORS: [u8; 4] = *b",;\t|";

/// The header must be among this many rows that are not empty, and end within this many bytes.
const SEARCHED_ROWS: usize = 32;
const SEARCHED_BYTES: usize = 1 << 20;

pub(crate) struct Header {
    pub dialect: Dialect,
    pub(super) names: Vec<String>,
    /// The row as the file has it.
    source: Vec<u8>,
    /// The offset in the stream at which it ends. In a file without rows, that is the file's end.
    pub end: u64,
}

/// One of the first rows, as it reads with some separator.
struct Row {
    dialect: Dialect,
    bytes: Range<usize>,
    cells: Vec<String>,
}

impl Row {
    fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// Renames each cell that differs from a wanted name only in case, or by spaces after it, unless
    /// another is exact. A space before it does count, because each value would then have one too.
    fn spelt_as_in(mut self, options: &Options) -> Self {
        let wanted = || options.keep.iter().map(String::as_str).chain([options.field()]);
        for name in wanted() {
            if !self.cells.iter().any(|cell| cell == name) {
                let is_near = |cell: &&mut String| {
                    cell.trim_end().eq_ignore_ascii_case(name)
                        && wanted().all(|other| *cell != other)
                };
                self.cells.iter_mut().filter(is_near).for_each(|cell| *cell = name.into());
            }
        }
        self
    }
}

/// Whether the first line of `start` has the field with the text.
pub(crate) fn may_be_header(start: &[u8], options: &Options) -> bool {
    let line = start.trim_ascii_start().split(ends_line).next().unwrap_or_default();
    let mut words = line.split(|byte| SEPARATORS.contains(byte) || *byte == b'"');
    words.any(|word| word == options.field().as_bytes())
}

impl Header {
    /// Consumes nothing of `stream`. `ending` is the file's extension, which decides the separator of
    /// a single column.
    pub fn peek(stream: &mut Stream, ending: &str, setup: &Setup) -> Result<Self, Problem> {
        let mut separators = SEPARATORS;
        separators.sort_by_key(|&separator| (separator == b'\t') != (ending == "tsv"));
        let has_quoting = !setup.options.no_quoting;
        let rows_in = |start: &[u8], is_whole| {
            let rows = |separator| first_rows(start, is_whole, Dialect { separator, has_quoting });
            let rows = separators.into_iter().flat_map(rows);
            Vec::from_iter(rows.map(|row| row.spelt_as_in(&setup.options)))
        };
        let is_enough = |start: &[u8]| {
            let rows = rows_in(start, false);
            rows.len() == SEARCHED_ROWS * SEPARATORS.len() || first_wanted(&rows, setup).is_some()
        };
        let start = peek_up_to(SEARCHED_BYTES, stream, is_enough)
            .map_err(|error| explain(&error, false))?;
        let is_whole = start.len() < SEARCHED_BYTES && !is_enough(&start);
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || SEPARATORS.contains(byte);
        if is_whole && start.iter().all(is_filler) {
            let dialect = Dialect { separator: separators[0], has_quoting };
            return Ok(Self {
                dialect,
                names: Vec::new(),
                source: Vec::new(),
                end: start.len() as u64,
            });
        }
        Self::among(&rows_in(&start, is_whole), &start, setup)
    }

    fn among(rows: &[Row], start: &[u8], setup: &Setup) -> Result<Self, Problem> {
        // Each line of a title has one cell at most, whatever the separator.
        let table = rows.iter().filter(|row| row.filled_cells() > 1).min_by_key(|row| order(row));
        let Some(first) = table.or(rows.first()) else {
            let problem = "no header ends near the start of this file; check that it is CSV, and \
                           that the header's quotes are closed";
            return Err(problem.to_owned().into());
        };
        // Above a single column, a title cannot be told from a header with another name.
        let is_header = |row: &Row| {
            let top = if row.filled_cells() > 1 { first } else { &rows[0] };
            row.bytes.start <= top.bytes.start
        };
        let field = setup.options.field();
        let row = match (first_wanted(rows, setup), &setup.labeller) {
            (Some(row), _) if is_header(row) => row,
            (Some(row), _) => {
                let before = String::from_utf8_lossy(&start[..row.bytes.start]);
                let line = before.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
                let problem = format!(
                    "if line {line} is the header, remove the title above it; the first row does \
                     not name the column to read"
                );
                return Err(wrong_field(problem, &first.cells));
            }
            (None, Some(_)) => {
                return Err(wrong_field("the header names no conversation".into(), &first.cells));
            }
            (None, None) => {
                return Err(wrong_field(
                    format!("the header has no field {field:?}"),
                    &first.cells,
                ));
            }
        };
        let header = Self {
            dialect: row.dialect,
            names: row.cells.clone(),
            source: start[row.bytes.clone()].to_vec(),
            end: row.bytes.end as u64,
        };
        header.check(setup).map(|()| header)
    }

    /// Fails unless each column that the job needs is there exactly once.
    fn check(&self, setup: &Setup) -> Result<(), Problem> {
        let read = columns_read(&self.names, setup).unwrap_or_default();
        for name in read.into_iter().chain(setup.options.keep.iter().map(String::as_str)) {
            let problem = match self.names.iter().filter(|found| *found == name).count() {
                1 => continue,
                0 => format!("there is no field {name:?} to keep"),
                _ => return Err(format!("the header has {name:?} twice; rename one").into()),
            };
            return Err(wrong_field(problem, &self.names));
        }
        Ok(())
    }

    /// Whether `row` is empty, or is the header again, as where files were joined. With a single
    /// column, any row may be a document.
    pub fn passes_over(&self, row: &[u8]) -> bool {
        let row = row.strip_prefix("\u{feff}".as_bytes()).unwrap_or(row);
        let is_empty = || {
            let is_empty =
                |cell: &[u8]| cell.is_empty() || cell == b"\"\"" && self.dialect.has_quoting;
            row.trim_ascii().is_empty()
                || row.split(|&byte| byte == self.dialect.separator).all(is_empty)
        };
        self.names.len() > 1 && (row == self.source || is_empty())
    }
}

/// The columns with the text or the conversation, if `names` has them.
fn columns_read<'a>(names: &'a [String], setup: &Setup) -> Option<Vec<&'a str>> {
    let names = Vec::from_iter(names.iter().map(String::as_str));
    match &setup.labeller {
        Some(labeller) => labeller.columns_read(&names).ok(),
        None => columns_for(setup.options.field())
            .find_map(|(column, _)| names.iter().find(|name| **name == column))
            .map(|name| vec![*name]),
    }
}

/// Earlier rows come first, and then those with more cells.
fn order(row: &Row) -> impl Ord + use<> {
    (row.bytes.start, Reverse(row.cells.len()))
}

fn first_wanted<'a>(rows: &'a [Row], setup: &Setup) -> Option<&'a Row> {
    rows.iter().filter(|row| columns_read(&row.cells, setup).is_some()).min_by_key(|row| order(row))
}

/// The first rows of `start` that are not empty. The last counts only if `start` is the whole file.
fn first_rows(start: &[u8], is_whole: bool, dialect: Dialect) -> Vec<Row> {
    let (mut scanner, mut cells) = (RowScanner::new(dialect), Cells::new(dialect));
    let (mut rows, mut at) = (Vec::new(), 0);
    while at < start.len() && rows.len() < SEARCHED_ROWS {
        let end = match scanner.scan(&start[at..]) {
            Some(len) => at + len,
            None if is_whole && !scanner.is_in_quotes() => start.len(),
            None => break,
        };
        cells.parse(&start[at..end]);
        let texts = (0..cells.len()).map(|index| String::from_utf8_lossy(cells.get(index)).into());
        let row = Row { dialect, bytes: at..end, cells: texts.collect() };
        rows.extend((row.filled_cells() > 0).then_some(row));
        at = end + 1;
    }
    rows
}
