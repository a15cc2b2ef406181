//! Takes the text, the conversation or the kept fields out of one row of CSV. Every value is a string.

use super::cells::CsvCells;
use super::header::CsvHeader;
use super::scanner::RowScanner;
use crate::chat::Data;
use crate::corpus::choices::InputFormat;
use crate::corpus::options::Options;
use crate::corpus::problems::{Problem, Remedy, as_utf8, check_for_hole};
use crate::corpus::read::nesting::{InCell, columns_for};

pub(crate) struct RowParser<'a> {
    header: &'a CsvHeader,
    cells: CsvCells,
    text_column: usize,
    pub in_cell: InCell,
    kept_columns: Vec<usize>,
    /// Whether the file may be one that never quotes, as many with tabs or bars are.
    may_never_quote: bool,
}

impl<'a> RowParser<'a> {
    pub fn new(header: &'a CsvHeader, options: &'a Options) -> Self {
        let index = |wanted: &str| header.names.iter().position(|name| name == wanted);
        let mut columns = columns_for(options.field());
        let (text_column, field_in_cell) =
            columns.find_map(|(name, rest)| Some((index(name)?, rest))).unwrap_or_default();
        let kept_columns = options.keep.iter().filter_map(|name| index(name)).collect();
        let in_cell = field_in_cell.map_or(InCell::Whole, |field| InCell::JsonField(field.into()));
        let may_never_quote = b"\t|".contains(&header.dialect.separator)
            && options.input_format != Some(InputFormat::Csv);
        let cells = CsvCells::new(header.dialect);
        Self { header, cells, text_column, in_cell, kept_columns, may_never_quote }
    }

    /// Makes `row` the current row.
    pub fn parse(&mut self, row: &[u8]) -> Result<(), Problem> {
        let CsvHeader { dialect, names, .. } = self.header;
        // One stray quote can swallow many rows, and the user must learn that they are gone.
        let extent = || {
            let breaks =
                [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, row.trim_ascii_end()).count());
            match breaks[0].max(breaks[1]) {
                0 => String::new(),
                breaks => format!("the row takes {} lines; ", breaks + 1),
            }
        };
        check_for_hole(row)?;
        if let Some(fault) = RowScanner::fault_in(row, *dialect) {
            return Err(Remedy::IgnoreQuotes.mends(extent() + fault));
        }
        if self.may_never_quote && self.is_several_rows_without_quoting(row) {
            let problem =
                "the first and the last would be whole rows if their quotes were just text";
            return Err(Remedy::SettleQuotes.mends(extent() + problem));
        }
        as_utf8(row)?;
        self.cells.parse(row);
        let (found, wanted) = (self.cells.len(), names.len());
        if found == wanted && self.header.is_reordered_in(&self.cells) {
            let problem = "this is a second header, and the rows after it have their columns in \
                           another order; give those a file of their own";
            return Err(problem.to_owned().into());
        } else if found == wanted {
            return Ok(());
        }
        let (separator, plural) =
            (char::from(dialect.separator), if found == 1 { "" } else { "s" });
        Err(format!(
            "{}the row has {found} field{plural}, and the header has {wanted}; put quotes around each \
             field that has {separator:?} or a line break, and leave out none",
            extent()
        )
        .into())
    }

    fn is_several_rows_without_quoting(&self, row: &[u8]) -> bool {
        let CsvHeader { dialect, names, .. } = self.header;
        let is_row =
            |line: &[u8]| memchr::memchr_iter(dialect.separator, line).count() + 1 == names.len();
        let (first, last) =
            (memchr::memchr2(b'\n', b'\r', row), memchr::memrchr2(b'\n', b'\r', row));
        first.zip(last).is_some_and(|(first, last)| is_row(&row[..first]) && is_row(&row[last..]))
    }

    pub fn text(&self) -> &[u8] {
        self.cells.get(self.text_column)
    }

    /// Appends `"name":"value",` for each kept field.
    pub fn kept(&self, kept: &mut String) -> Result<(), Problem> {
        for &column in &self.kept_columns {
            let pair = [&*self.header.names[column], as_utf8(self.cells.get(column))?];
            let [name, value] = pair.map(serde_json::Value::from);
            *kept += &format!("{name}:{value},");
        }
        Ok(())
    }

    /// The whole row. CSV has no null but the empty cell, so those are left out.
    pub fn row(&self) -> Result<Data<'_>, Problem> {
        let cells = (0..self.cells.len()).map(|index| self.cells.get(index));
        let fields = self.header.names.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
        let fields = fields.map(|(name, cell)| Ok((name.into(), as_utf8(cell)?.into())));
        fields.collect::<Result<_, _>>().map(Data::Object)
    }
}
