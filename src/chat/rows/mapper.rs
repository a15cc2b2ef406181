//! [`ChatMapper`], which labels many rows on many threads.

use super::columns::{Column, TrainingRows, add_plain, column_names, empty_columns};
use super::labeller::{Buffers, Labeller};
use crate::chat::choices::{Layout, NoLabels, Overflow, TrainOn};
use crate::chat::data::Data;
use crate::chat::request::Chat;
use crate::error::Result;
use crate::sys::assembly::Assembly;
use crate::sys::threads::{pool, tasks};

/// A thread takes this many rows at a time.
const ROWS_PER_TASK: usize = 16;

/// Turns the rows of a data set into ids and labels.
///
/// ```
/// use corebpe::CoreBPE;
/// use corebpe::chat::{ChatMapper, Data};
///
/// let mapper = ChatMapper::new(CoreBPE::from_name("qwen")?.chat()).max_length(4096).pack(true);
/// let row = Data::from_json(r#"{"instruction": "Say hi", "output": "Hi"}"#)?;
/// let packed = mapper.map(&[row.clone(), row])?;
/// assert_eq!(packed.column("seq_lengths").unwrap().values, [13, 13]);
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ChatMapper(pub(crate) Labeller);

/// The rows that one task has made, and the buffers that it reuses.
#[derive(Default)]
struct Part {
    columns: Vec<Column>,
    kept: Vec<usize>,
    buffers: Buffers,
}

impl ChatMapper {
    /// A mapper that labels with `chat`.
    pub fn new(chat: Chat) -> Self {
        Self(Labeller::new(chat))
    }

    /// The column of messages. By default it is `messages`, and a row without one may have any
    /// [`Layout`].
    pub fn column(self, name: impl Into<String>) -> Self {
        Self(Labeller { column: name.into(), ..self.0 })
    }

    /// The column with each row's tools, as a list or as JSON text. By default it is `tools`. A row
    /// without tools gets those of the [`Chat`].
    pub fn tools_column(self, name: impl Into<String>) -> Self {
        Self(Labeller { tools_column: Some(name.into()), ..self.0 })
    }

    /// Reads every row in this layout. By default, a row's columns decide.
    pub fn layout(self, layout: Layout) -> Self {
        Self(Labeller { layout: Some(layout), ..self.0 })
    }

    /// Whether the arguments of a tool call are parsed where they are JSON text.
    pub fn parse_arguments(self, parse_arguments: bool) -> Self {
        Self(Labeller { parse_arguments, ..self.0 })
    }

    /// Which tokens get a label.
    pub fn train_on(self, train_on: TrainOn) -> Self {
        Self(Labeller { train_on, ..self.0 })
    }

    /// The most tokens that a row may have.
    pub fn max_length(self, max_length: usize) -> Self {
        Self(Labeller { max_length: Some(max_length), ..self.0 })
    }

    /// What becomes of a conversation over [`Self::max_length`].
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self(Labeller { overflow, ..self.0 })
    }

    /// What becomes of a row with no token to train on.
    pub fn no_labels(self, no_labels: NoLabels) -> Self {
        Self(Labeller { no_labels, ..self.0 })
    }

    /// Whether to fill rows of [`Self::max_length`] with whole conversations.
    pub fn pack(self, pack: bool) -> Self {
        Self(Labeller { pack, ..self.0 })
    }

    /// Maps rows, each an object of columns. A field that is null counts as absent, at any depth.
    /// An error about one row is an [`Error::InItem`](crate::Error::InItem).
    pub fn map(&self, rows: &[Data<'_>]) -> Result<TrainingRows> {
        let first_has = |name: &str| rows.first().is_some_and(|row| row.get(name).is_some());
        let row = |index: usize| Ok(rows[index].without_nulls());
        self.map_rows(rows.len(), self.0.is_paired(first_has), self.0.chat.threads, &row)
    }

    /// Maps `count` rows. `row` gives each of them, without its null fields.
    pub(crate) fn map_rows<'a>(
        &self,
        count: usize,
        is_paired: bool,
        threads: usize,
        row: &(dyn Fn(usize) -> Result<Data<'a>> + Sync),
    ) -> Result<TrainingRows> {
        let (labeller, names) = (&self.0, column_names(is_paired, false));
        labeller.check(is_paired)?;
        let add_row = |index, part: &mut Part| match labeller.label(
            row(index)?,
            is_paired,
            &mut part.buffers,
            |_| (),
        )? {
            Ok(sides) => add_plain(&mut part.columns, sides).map(|()| part.kept.push(index)),
            Err(misfit) if misfit.is_dropped => Ok(()),
            Err(misfit) => Err(misfit.into_error(labeller.chat.naming())),
        };
        let mut made = TrainingRows { columns: empty_columns(names), kept: Vec::new() };
        let values = Vec::from_iter(names.iter().map(|_| Assembly::new(Vec::new())));
        tasks::run(
            count.div_ceil(ROWS_PER_TASK),
            pool::thread_count(threads)?,
            |task, part: &mut Part| {
                if part.columns.is_empty() {
                    part.columns = empty_columns(names);
                }
                let mut indexes = (task * ROWS_PER_TASK..count).take(ROWS_PER_TASK);
                indexes.try_for_each(|at| add_row(at, part).map_err(|error| error.in_item(at)))
            },
            |part| {
                made.kept.append(&mut part.kept);
                for (Column { offsets, .. }, own) in made.columns.iter_mut().zip(&part.columns) {
                    let start = offsets[offsets.len() - 1];
                    offsets.extend(own.offsets[1..].iter().map(|end| start + end));
                }
                let columns = values.iter().zip(&part.columns);
                columns.map(|(all, own)| all.claim(own.values.len())).collect::<Result<Vec<_>>>()
            },
            |part, places| {
                for (place, own) in places.into_iter().zip(&mut part.columns) {
                    place.fill(&own.values);
                    own.clear();
                }
            },
        )?;
        made.columns.iter_mut().zip(values).for_each(|(column, all)| column.values = all.finish());
        match labeller.max_length {
            Some(max_length) if labeller.pack => made.packed(max_length),
            _ => Ok(made),
        }
    }
}
