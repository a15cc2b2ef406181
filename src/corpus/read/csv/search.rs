//! Finds the header of a CSV file, and with it the separator.
//!
//! Neither is guessed from the data. The header is the first row that has the wanted field, under any
//! separator. Only a title may come before it, so that a data row is never taken for the header.

use std::cmp::Reverse;
use std::ops::Range;

use super::cells::CsvCells;
use super::header::CsvHeader;
use super::scanner::{CsvStyle, RowScanner};
use crate::corpus::options::Options;
use crate::corpus::problems::{Problem, Remedy, nothing_to_keep, wrong_field};
use crate::corpus::read::nesting::columns_for;
use crate::corpus::setup::Setup;
use crate::corpus::source::detection::{SEPARATORS, spells};
use crate::corpus::source::stream::{Stream, explain, peek_up_to};

/// The header must be among this many rows that are not empty, and end within this many bytes.
const SEARCHED_ROWS: usize = 32;
const SEARCHED_BYTES: usize = 1 << 20;

/// One of the first rows, as it reads with some separator.
struct Reading {
    dialect: CsvStyle,
    bytes: Range<usize>,
    cells: Vec<String>,
}

impl Reading {
    fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// Renames each cell that [`spells`] a wanted name, unless another is exact.
    fn spelt_as_in(mut self, options: &Options) -> Self {
        let text_columns = || columns_for(options.field()).map(|(column, _)| column);
        let wanted = || options.keep.iter().map(String::as_str).chain(text_columns());
        for name in wanted() {
            if !self.cells.iter().any(|cell| cell == name) {
                let is_near =
                    |cell: &&mut String| spells(cell, name) && wanted().all(|other| *cell != other);
                self.cells.iter_mut().filter(is_near).for_each(|cell| *cell = name.into());
            }
        }
        self
    }

    /// The columns with the text or the conversation, if this row names them.
    fn columns_read(&self, setup: &Setup) -> Option<Vec<&str>> {
        let names = Vec::from_iter(self.cells.iter().map(String::as_str));
        match &setup.labeller {
            Some(labeller) => labeller.columns_read(&names).ok(),
            None => columns_for(setup.options.field())
                .find_map(|(column, _)| names.iter().find(|name| **name == column))
                .map(|name| vec![*name]),
        }
    }
}

/// Consumes nothing of `stream`. A single column shows no separator, so `has_tabs` decides that.
pub(crate) fn find_header(
    stream: &mut Stream,
    has_tabs: bool,
    setup: &Setup,
) -> Result<CsvHeader, Problem> {
    let mut separators = SEPARATORS;
    separators.rotate_left(if has_tabs { 2 } else { 0 });
    let dialects =
        separators.map(|separator| CsvStyle { separator, has_quoting: !setup.options.no_quoting });
    let rows_in = |start: &[u8], is_whole| {
        let rows = dialects.into_iter().flat_map(|dialect| first_rows(start, is_whole, dialect));
        Vec::from_iter(rows.map(|row| row.spelt_as_in(&setup.options)))
    };
    let is_enough = |start: &[u8]| {
        let rows = rows_in(start, false);
        rows.len() == SEARCHED_ROWS * SEPARATORS.len()
            || rows.iter().any(|row| row.filled_cells() > 1 && row.columns_read(setup).is_some())
    };
    let start =
        peek_up_to(SEARCHED_BYTES, stream, is_enough).map_err(|error| explain(&error, false))?;
    let is_whole = start.len() < SEARCHED_BYTES && !is_enough(&start);
    if is_whole && start.iter().all(|byte| byte.is_ascii_whitespace() || SEPARATORS.contains(byte))
    {
        let (names, source) = Default::default();
        return Ok(CsvHeader { dialect: dialects[0], names, source, end: start.len() as u64 });
    }
    let rows = rows_in(&start, is_whole);
    let row = header_among(&rows, &start, setup)?;
    check_columns(row, setup)?;
    let (names, source) = (row.cells.clone(), start[row.bytes.clone()].to_vec());
    Ok(CsvHeader { dialect: row.dialect, names, source, end: row.bytes.end as u64 })
}

fn header_among<'a>(
    rows: &'a [Reading],
    start: &[u8],
    setup: &Setup,
) -> Result<&'a Reading, Problem> {
    // Of rows that start at one place, this takes the one with the most cells.
    let first_of = |is_taken: &dyn Fn(&Reading) -> bool| {
        rows.iter()
            .filter(|row| is_taken(row))
            .min_by_key(|row| (row.bytes.start, Reverse(row.cells.len())))
    };
    // Each line of a title has one cell at most, whatever the separator.
    let is_wide = |row: &Reading| row.filled_cells() > 1;
    let is_wanted = |row: &Reading| row.columns_read(setup).is_some();
    let Some(first) = first_of(&is_wide).or(rows.first()) else {
        let problem = "no header ends near the start of this file; check that it is CSV, and that \
                       the header's quotes are closed";
        return Err(problem.to_owned().into());
    };
    let after_title =
        first_of(&|row| is_wide(row) && is_wanted(row) && row.bytes.start == first.bytes.start);
    let (doubtful, cause) = match (first_of(&is_wanted), after_title) {
        (None, _) if setup.labeller.is_some() => {
            return Err(wrong_field("the header names no conversation".into(), &first.cells));
        }
        (None, _) => {
            let problem = format!("the header has no field {:?}", setup.options.field());
            // A single column may be the message that a server sent in place of the file.
            let remedy = if is_wide(first) {
                Remedy::NameTheFieldOrReadAsText
            } else {
                Remedy::NameTheField
            };
            return Err(Problem { remedy: Some(remedy), ..wrong_field(problem, &first.cells) });
        }
        (Some(row), Some(wide)) if row.bytes.start == wide.bytes.start => return Ok(wide),
        (Some(_), Some(wide)) => (wide, "a line above it names the column too"),
        // Above a single column, a title cannot be told from a header with another name.
        (Some(row), None) if row.bytes.start <= rows[0].bytes.start => return Ok(row),
        (Some(row), None) => (row, "the first row does not name the column to read"),
    };
    let before = String::from_utf8_lossy(&start[..doubtful.bytes.start]);
    let line = before.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
    let problem = format!("if line {line} is the header, remove the title above it; {cause}");
    Err(wrong_field(problem, &first.cells))
}

/// Fails unless each column that the job needs is there exactly once.
fn check_columns(header: &Reading, setup: &Setup) -> Result<(), Problem> {
    let read = header.columns_read(setup).unwrap_or_default();
    for name in read.into_iter().chain(setup.options.keep.iter().map(String::as_str)) {
        match header.cells.iter().filter(|found| *found == name).count() {
            0 => return Err(nothing_to_keep(name, &header.cells)),
            1 => {}
            _ => return Err(format!("the header has {name:?} twice; rename one").into()),
        }
    }
    Ok(())
}

/// The first rows of `start` that are not empty. The last counts only if `start` is the whole file.
fn first_rows(start: &[u8], is_whole: bool, dialect: CsvStyle) -> Vec<Reading> {
    let (mut scanner, mut cells) = (RowScanner::new(dialect), CsvCells::new(dialect));
    let (mut rows, mut at) = (Vec::new(), 0);
    while at < start.len() && rows.len() < SEARCHED_ROWS {
        let end = match scanner.scan(&start[at..]) {
            Some(len) => at + len,
            None if is_whole && !scanner.is_in_quotes() => start.len(),
            None => break,
        };
        cells.parse(&start[at..end]);
        let texts = (0..cells.len()).map(|index| String::from_utf8_lossy(cells.get(index)).into());
        let row = Reading { dialect, bytes: at..end, cells: texts.collect() };
        rows.extend((row.filled_cells() > 0).then_some(row));
        at = end + 1;
    }
    rows
}
