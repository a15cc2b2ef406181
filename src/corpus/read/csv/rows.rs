//! Takes the text, the conversation or the kept fields out of one row of CSV. Every value is a string.

use super::cells::Cells;
use super::header::Header;
use super::scanner::RowScanner;
use crate::chat::Data;
use crate::corpus::options::Options;
use crate::corpus::problems::{Problem, Remedy, as_utf8};
use crate::corpus::read::nesting::columns_for;

pub(crate) struct RowParser<'a> {
    header: &'a Header,
    cells: Cells,
    text_column: usize,
    /// Set if the text is this field of the JSON in its column.
    pub field_in_cell: Option<&'a str>,
    kept_columns: Vec<usize>,
}

impl<'a> RowParser<'a> {
    pub fn new(header: &'a Header, options: &'a Options) -> Self {
        let index = |wanted: &str| header.names.iter().position(|name| name == wanted);
        let mut columns = columns_for(options.field());
        let (text_column, field_in_cell) =
            columns.find_map(|(name, rest)| Some((index(name)?, rest))).unwrap_or_default();
        let kept_columns = options.keep.iter().filter_map(|name| index(name)).collect();
        Self { header, cells: Cells::new(header.dialect), text_column, field_in_cell, kept_columns }
    }

    /// Makes `row` the current row.
    pub fn parse(&mut self, row: &[u8]) -> Result<(), Problem> {
        let Header { dialect, names, .. } = self.header;
        // One stray quote can swallow many rows, and the user must learn that they are gone.
        let extent = || {
            let breaks =
                [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, row.trim_ascii_end()).count());
            match breaks[0].max(breaks[1]) {
                0 => String::new(),
                breaks => format!("the row takes {} lines; ", breaks + 1),
            }
        };
        if let Some(fault) = RowScanner::fault_in(row, *dialect) {
            return Err(Remedy::IgnoreQuotes.mends(extent() + fault));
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
