//! [`ChatMapper`], which labels many rows on many threads.

use super::changes::Changes;
use super::columns::{Column, TrainingRows, add_plain, column_names, empty_columns};
use super::labeller::{Buffers, Labeller, Made};
use crate::chat::chat::Chat;
use crate::chat::choices::{Layout, NoLabels, Overflow, TrainOn};
use crate::chat::data::Data;
use crate::chat::options::ChatOptions;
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
struct TaskRows {
    columns: Vec<Column>,
    kept: Vec<usize>,
    changes: Changes,
    buffers: Buffers,
}

impl ChatMapper {
    /// A mapper that labels with `chat`.
    pub fn new(chat: Chat) -> Self {
        Self(Labeller::new(chat))
    }

    /// A mapper with all its options at once. It fails if they cannot work on any data.
    pub fn with_options(chat: Chat, options: ChatOptions) -> Result<Self> {
        Labeller::with_options(chat, None, options).map(Self)
    }

    /// The column of messages. By default it is `messages`, and a row without one may have any
    /// [`Layout`].
    pub fn column(mut self, name: impl Into<String>) -> Self {
        self.0.names.column = name.into();
        self
    }

    /// The column with each row's tools, as a list or as JSON text. By default it is `tools`. A row
    /// without tools gets those of the [`Chat`]. A column that is named here must be in at least one
    /// row of each batch, though it may be null.
    pub fn tools_column(mut self, name: impl Into<String>) -> Self {
        self.0.names.tools = Some(name.into());
        self
    }

    /// Reads every row in this layout. By default, a row's columns decide.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.0.options.layout = Some(layout);
        self
    }

    /// Whether the arguments of a tool call are parsed where they are JSON text, or stay as they are.
    /// By default they get the form that the template takes.
    pub fn parse_arguments(mut self, parse_arguments: bool) -> Self {
        self.0.options.parse_arguments = parse_arguments;
        self.0.options.no_parse_arguments = !parse_arguments;
        self
    }

    /// Whether a conversation becomes several rows where the template rewrites earlier turns, so
    /// that each turn is trained after the prompt that inference gives it. By default it does.
    pub fn split_turns(mut self, split_turns: bool) -> Self {
        self.0.options.split_turns = split_turns;
        self
    }

    /// Which tokens get a label.
    pub fn train_on(mut self, train_on: TrainOn) -> Self {
        self.0.options.train_on = train_on;
        self
    }

    /// The most tokens that a row may have.
    pub fn max_length(mut self, max_length: usize) -> Self {
        self.0.options.max_length = Some(max_length);
        self
    }

    /// What becomes of a conversation over [`Self::max_length`].
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.0.options.overflow = overflow;
        self
    }

    /// What becomes of a row with no token to train on.
    pub fn no_labels(mut self, no_labels: NoLabels) -> Self {
        self.0.options.no_labels = no_labels;
        self
    }

    /// Whether to fill rows of [`Self::max_length`] with whole conversations.
    pub fn pack(mut self, pack: bool) -> Self {
        self.0.options.pack = pack;
        self
    }

    /// Maps rows, each an object of columns. A null counts as absent, except inside arguments,
    /// results, tools and variables. An error about one row is an [`Error::InItem`](crate::Error::InItem).
    pub fn map(&self, rows: &[Data<'_>]) -> Result<TrainingRows> {
        self.0.require_tools_in(rows)?;
        let filled = |row| Data::names(row).filter(move |name| row.get(name).is_some());
        let is_paired = self.0.is_paired(&Vec::from_iter(rows.iter().take(1).flat_map(filled)));
        self.map_rows(rows.len(), is_paired, self.0.chat.threads, &|index| {
            Ok(rows[index].borrowed())
        })
    }

    /// The template's variables that were given and that it never reads. They may be misspelt.
    pub fn unused_variables(&self) -> Result<Vec<&str>> {
        self.0.chat.renderer.unused_variables()
    }

    /// Whether some usual conversation becomes several rows.
    pub fn may_split(&self) -> Result<bool> {
        self.0.chat.may_split(self.0.options.recipe())
    }

    /// Those of a table's columns that the mapper may read. The first has text or messages.
    pub fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        self.0.columns_read(names)
    }

    /// Maps `count` rows. `row` gives each of them.
    pub(crate) fn map_rows<'a>(
        &self,
        count: usize,
        is_paired: bool,
        threads: usize,
        row: &(dyn Fn(usize) -> Result<Data<'a>> + Sync),
    ) -> Result<TrainingRows> {
        let (labeller, names) = (&self.0, column_names(is_paired, false));
        labeller.check(is_paired)?;
        let add_row = |index, TaskRows { columns, kept, changes, buffers }: &mut TaskRows| {
            match labeller.label(row(index)?, is_paired, buffers, |_| ())? {
                Ok(Made { labelled, changes: own }) => {
                    *changes += own;
                    for sides in labelled.chunks(1 + usize::from(is_paired)) {
                        add_plain(columns, sides)?;
                        kept.push(index);
                    }
                }
                Err(misfit) if misfit.is_dropped => changes.dropped += 1,
                Err(misfit) => return Err(misfit.into_error(labeller.chat.naming())),
            }
            Result::Ok(())
        };
        let mut made = TrainingRows {
            columns: empty_columns(names),
            kept: Vec::new(),
            changes: Changes::default(),
        };
        let values = Vec::from_iter(names.iter().map(|_| Assembly::new(Vec::new())));
        tasks::run(
            count.div_ceil(ROWS_PER_TASK),
            pool::thread_count(threads)?,
            |task, part: &mut TaskRows| {
                if part.columns.is_empty() {
                    part.columns = empty_columns(names);
                }
                let mut indexes = (task * ROWS_PER_TASK..count).take(ROWS_PER_TASK);
                indexes.try_for_each(|at| add_row(at, part).map_err(|error| error.in_item(at)))
            },
            |part| {
                made.kept.append(&mut part.kept);
                made.changes += std::mem::take(&mut part.changes);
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
        match labeller.options.max_length {
            Some(max_length) if labeller.options.pack => made.packed(max_length),
            _ => Ok(made),
        }
    }
}
