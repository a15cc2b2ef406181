//! [`ChatMapper`], which labels many rows on many threads.

use super::changes::Changes;
use super::columns::{Column, RowKind, TrainingRows, add_plain, empty_columns};
use super::labeller::{Buffers, Labeller, Made};
use crate::chat::chat::Chat;
use crate::chat::choices::{Layout, NoLabels, Overflow, TrainOn};
use crate::chat::data::Data;
use crate::chat::options::ChatOptions;
use crate::chat::read::columns::Holds;
use crate::error::{Error, Result};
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
pub struct ChatMapper {
    pub(crate) labeller: Labeller,
    skips_bad_rows: bool,
}

/// The rows that one task has made, and the buffers that it reuses.
#[derive(Default)]
struct TaskRows {
    columns: Vec<Column>,
    kept: Vec<usize>,
    changes: Changes,
    skipped: Vec<(usize, String)>,
    buffers: Buffers,
}

impl ChatMapper {
    /// A mapper that labels with `chat`.
    pub fn new(chat: Chat) -> Self {
        Self { labeller: Labeller::new(chat), skips_bad_rows: false }
    }

    /// A mapper with all its options at once. It fails if they cannot work on any data.
    pub fn with_options(chat: Chat, options: ChatOptions) -> Result<Self> {
        Ok(Self { labeller: Labeller::with_options(chat, None, options)?, skips_bad_rows: false })
    }

    /// The column of messages. By default it is `messages`, and a row without one may have any
    /// [`Layout`].
    pub fn column(mut self, name: impl Into<String>) -> Self {
        self.labeller.names.column = name.into();
        self
    }

    /// The column with each row's tools, as a list or as JSON text. By default it is `tools`. A row
    /// without tools gets those of the [`Chat`]. A column that is named here must be in at least one
    /// row of each batch, though it may be null.
    pub fn tools_column(mut self, name: impl Into<String>) -> Self {
        self.labeller.names.set(Holds::Tools, name.into());
        self
    }

    /// Reads every row in this layout. By default, a row's columns decide.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.labeller.options.layout = Some(layout);
        self
    }

    /// Whether the arguments of a tool call are parsed where they are JSON text, or stay as they are.
    /// By default they get the form that the template takes.
    pub fn parse_arguments(mut self, parse_arguments: bool) -> Self {
        self.labeller.options.parse_arguments = parse_arguments;
        self.labeller.options.no_parse_arguments = !parse_arguments;
        self
    }

    /// Whether a conversation becomes several rows where the template rewrites earlier turns, so
    /// that each turn is trained after the prompt that inference gives it. By default it does.
    pub fn split_turns(mut self, split_turns: bool) -> Self {
        self.labeller.options.split_turns = split_turns;
        self
    }

    /// Which tokens get a label.
    pub fn train_on(mut self, train_on: TrainOn) -> Self {
        self.labeller.options.train_on = train_on;
        self
    }

    /// The most tokens that a row may have.
    pub fn max_length(mut self, max_length: usize) -> Self {
        self.labeller.options.max_length = Some(max_length);
        self
    }

    /// What becomes of a conversation over [`Self::max_length`].
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.labeller.options.overflow = overflow;
        self
    }

    /// What becomes of a row with no token to train on.
    pub fn no_labels(mut self, no_labels: NoLabels) -> Self {
        self.labeller.options.no_labels = no_labels;
        self
    }

    /// Whether to fill rows of [`Self::max_length`] with whole conversations.
    pub fn pack(mut self, pack: bool) -> Self {
        self.labeller.options.pack = pack;
        self
    }

    /// Whether each row gets an `attention_mask` of ones.
    pub fn attention_mask(mut self, attention_mask: bool) -> Self {
        self.labeller.options.attention_mask = attention_mask;
        self
    }

    /// Whether a bad row is left out, and listed in [`TrainingRows::skipped`]. By default it is an
    /// error.
    pub fn skip_bad_rows(self, skips_bad_rows: bool) -> Self {
        Self { skips_bad_rows, ..self }
    }

    /// Maps rows, each an object of columns. A null counts as absent, except inside arguments,
    /// results, tools and variables. An error about one row is an [`Error::InItem`](crate::Error::InItem).
    pub fn map(&self, rows: &[Data<'_>]) -> Result<TrainingRows> {
        self.labeller.require_named_in(rows)?;
        let filled = |row| Data::names(row).filter(move |name| row.get(name).is_some());
        let kind = self.labeller.kind(&Vec::from_iter(rows.iter().take(1).flat_map(filled)));
        self.map_rows(rows.len(), kind, self.labeller.chat.threads, &|index| {
            Ok(rows[index].borrowed())
        })
    }

    /// The template's variables that were given and that it never reads. They may be misspelt.
    pub fn unused_variables(&self) -> Result<Vec<&str>> {
        self.labeller.chat.renderer.unused_variables()
    }

    /// Whether some usual conversation becomes several rows.
    pub fn may_split(&self) -> Result<bool> {
        let Labeller { chat, options, .. } = &self.labeller;
        Ok(!options.no_chat_template && chat.may_split(options.recipe())?)
    }

    /// Those of a table's columns that the mapper may read. The first has text or messages.
    pub fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        self.labeller.columns_read(names)
    }

    /// Maps `count` rows. `row` gives each of them.
    pub(crate) fn map_rows<'a>(
        &self,
        count: usize,
        kind: RowKind,
        threads: usize,
        row: &(dyn Fn(usize) -> Result<Data<'a>> + Sync),
    ) -> Result<TrainingRows> {
        let labeller = &self.labeller;
        labeller.check(kind)?;
        let names = kind.column_names(labeller.options.attention_mask);
        let add_row =
            |index, TaskRows { columns, kept, changes, skipped, buffers }: &mut TaskRows| {
                let cause =
                    match row(index).and_then(|row| labeller.label(row, kind, buffers, |_| ())) {
                        Ok(Ok(Made { labelled, verdict, changes: own })) => {
                            *changes += own;
                            return labelled.chunks(kind.sides()).try_for_each(|sides| {
                                kept.push(index);
                                add_plain(columns, sides, verdict)
                            });
                        }
                        Ok(Err(misfit)) if misfit.is_dropped => {
                            changes.dropped += 1;
                            return Ok(());
                        }
                        Ok(Err(misfit)) => misfit.into_error(labeller.chat.naming()),
                        Err(cause) => cause,
                    };
                if !self.skips_bad_rows || matches!(cause, Error::Interrupted | Error::OutOfMemory)
                {
                    return Err(cause);
                }
                skipped.push((index, cause.to_string()));
                Ok(())
            };
        let mut made = TrainingRows {
            columns: empty_columns(names),
            kept: Vec::new(),
            changes: Changes::default(),
            skipped: Vec::new(),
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
                made.skipped.append(&mut part.skipped);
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
