//! [`ChatMapper`], which labels many rows on many threads.

use super::columns::{Column, PAIRED, PLAIN, TrainingRows};
use super::layouts::{COLUMNS, DEFAULT_COLUMN, Layout, Sample, missing};
use super::messages;
use crate::chat::data::Data;
use crate::chat::labels::IGNORED;
use crate::chat::request::{Chat, Example, Labelled, TrainOn};
use crate::chat::traced::Traced;
use crate::error::{Result, excerpt, refused};
use crate::sys::assembly::Assembly;
use crate::sys::memory;
use crate::sys::threads::{pool, tasks};

/// A thread takes this many rows at a time.
const ROWS_PER_TASK: usize = 16;

/// What becomes of a conversation that is longer than the limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// Its first tokens are kept.
    #[default]
    Cut,
    /// Its row is left out.
    Drop,
    /// It is an error.
    Error,
}

/// What becomes of a row that has no token to train on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoLabels {
    /// It is an error.
    #[default]
    Error,
    /// It is left out.
    Drop,
}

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
    chat: Chat,
    column: String,
    tools_column: Option<String>,
    layout: Option<Layout>,
    parse_arguments: bool,
    train_on: TrainOn,
    max_length: Option<usize>,
    overflow: Overflow,
    no_labels: NoLabels,
    pack: bool,
}

/// The rows that one task has made, and the buffers that it reuses.
#[derive(Default)]
struct Part {
    /// The values of each column, and the length of each row in it.
    columns: [(Vec<i32>, Vec<usize>); PAIRED.len()],
    kept: Vec<usize>,
    rendered: Traced,
    labelled: [Labelled; 2],
}

impl ChatMapper {
    /// A mapper that labels with `chat`.
    pub fn new(chat: Chat) -> Self {
        Self {
            chat,
            column: DEFAULT_COLUMN.into(),
            tools_column: None,
            layout: None,
            parse_arguments: false,
            train_on: TrainOn::default(),
            max_length: None,
            overflow: Overflow::default(),
            no_labels: NoLabels::default(),
            pack: false,
        }
    }

    /// The column of messages. By default it is `messages`, and a row without one may have any
    /// [`Layout`].
    pub fn column(self, name: impl Into<String>) -> Self {
        Self { column: name.into(), ..self }
    }

    /// The column with each row's tools, as a list or as JSON text. By default it is `tools`. A row
    /// without tools gets those of the [`Chat`].
    pub fn tools_column(self, name: impl Into<String>) -> Self {
        Self { tools_column: Some(name.into()), ..self }
    }

    /// Reads every row in this layout. By default, a row's columns decide.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Whether the arguments of a tool call are parsed where they are JSON text.
    pub fn parse_arguments(self, parse_arguments: bool) -> Self {
        Self { parse_arguments, ..self }
    }

    /// Which tokens get a label.
    pub fn train_on(self, train_on: TrainOn) -> Self {
        Self { train_on, ..self }
    }

    /// The most tokens that a row may have.
    pub fn max_length(self, max_length: usize) -> Self {
        Self { max_length: Some(max_length), ..self }
    }

    /// What becomes of a conversation over [`Self::max_length`].
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// What becomes of a row with no token to train on.
    pub fn no_labels(self, no_labels: NoLabels) -> Self {
        Self { no_labels, ..self }
    }

    /// Whether to fill rows of [`Self::max_length`] with whole conversations.
    pub fn pack(self, pack: bool) -> Self {
        Self { pack, ..self }
    }

    /// Maps rows, each an object of columns. A field that is null counts as absent, at any depth.
    /// An error about one row is an [`Error::InItem`](crate::Error::InItem).
    pub fn map(&self, rows: &[Data<'_>]) -> Result<TrainingRows> {
        let is_paired =
            self.is_paired(|name| rows.first().is_some_and(|row| row.get(name).is_some()));
        self.map_rows(rows.len(), is_paired, self.chat.threads, &|index| {
            Ok(rows[index].without_nulls())
        })
    }

    /// Fails if these options cannot work on any data.
    pub(crate) fn check(&self) -> Result<()> {
        match self.max_length {
            Some(0) => Err(refused("`max_length` is 0; it must be 1 or more")),
            None if self.pack => Err(refused("packing needs a `max_length`; give one")),
            _ => self.chat.check(self.train_on),
        }
    }

    /// Those of a table's columns that may be read. The first is sure to have text or messages.
    pub(crate) fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        let has = |name: &str| names.contains(&name);
        let has_layout = self.layout.or_else(|| Layout::detect(&self.column, has)).is_some();
        let absent = if has_layout {
            self.tools_column.as_ref().filter(|name| !has(name))
        } else {
            Some(&self.column)
        };
        if let Some(absent) = absent {
            let names =
                Vec::from_iter(names.iter().map(|name| excerpt(name.as_bytes()))).join(", ");
            return Err(refused(format!("there is no column {absent:?}; name one of [{names}]")));
        }
        let wanted =
            COLUMNS.into_iter().chain([self.tools_name()]).filter(|name| *name != self.column);
        Ok([&*self.column]
            .into_iter()
            .chain(wanted)
            .filter_map(|name| names.iter().find(|n| **n == name).copied())
            .collect())
    }

    /// Whether rows with the columns that pass `has` are preference pairs.
    pub(crate) fn is_paired(&self, has: impl Fn(&str) -> bool) -> bool {
        self.layout.or_else(|| Layout::detect(&self.column, has)) == Some(Layout::Preference)
    }

    /// Maps `count` rows. `row` gives each of them, without its null fields.
    pub(crate) fn map_rows<'a>(
        &self,
        count: usize,
        is_paired: bool,
        threads: usize,
        row: &(dyn Fn(usize) -> Result<Data<'a>> + Sync),
    ) -> Result<TrainingRows> {
        self.check()?;
        if is_paired && self.pack {
            return Err(refused(
                "preference pairs cannot be packed; to train on one side, name its column",
            ));
        }
        let names = if is_paired { &PAIRED[..] } else { &PLAIN };
        let mut made = TrainingRows {
            columns: names.iter().map(|name| Column::new(name)).collect(),
            kept: Vec::new(),
        };
        let values = Vec::from_iter(names.iter().map(|_| Assembly::new(Vec::new())));
        tasks::run(
            count.div_ceil(ROWS_PER_TASK),
            pool::thread_count(threads)?,
            |task, part: &mut Part| {
                (task * ROWS_PER_TASK..count).take(ROWS_PER_TASK).try_for_each(|index| {
                    let added = row(index).and_then(|row| self.add_row(row, is_paired, part));
                    added
                        .map(|is_kept| part.kept.extend(is_kept.then_some(index)))
                        .map_err(|error| error.in_item(index))
                })
            },
            |part| {
                made.kept.append(&mut part.kept);
                for (Column { offsets, .. }, (_, lengths)) in
                    made.columns.iter_mut().zip(&mut part.columns)
                {
                    lengths
                        .drain(..)
                        .for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
                }
                values
                    .iter()
                    .zip(&part.columns)
                    .map(|(all, (own, _))| all.claim(own.len()))
                    .collect::<Result<Vec<_>>>()
            },
            |part, places| {
                for (place, (own, _)) in places.into_iter().zip(&mut part.columns) {
                    place.fill(own);
                    own.clear();
                }
            },
        )?;
        made.columns.iter_mut().zip(values).for_each(|(column, all)| column.values = all.finish());
        match self.max_length {
            Some(max_length) if self.pack => made.packed(max_length),
            _ => Ok(made),
        }
    }

    /// Adds a row to `part`, and returns whether it was kept.
    fn add_row(&self, mut row: Data<'_>, is_paired: bool, part: &mut Part) -> Result<bool> {
        let is_present = |name: &str| row.get(name).is_some();
        let layout = match self.layout.or_else(|| Layout::detect(&self.column, is_present)) {
            _ if is_paired => Layout::Preference,
            Some(Layout::Preference) => {
                return Err(refused(
                    "this is a preference pair, but the first row is not; map the two kinds apart",
                ));
            }
            layout => layout.ok_or_else(|| missing(&self.column))?,
        };
        let tools = row.take(self.tools_name()).filter(|tools| tools.text() != Some(""));
        let tools =
            tools.map(|tools| self.tools_in(tools)).transpose()?.filter(|tools| !tools.is_null());
        let (first, second) = layout.read(&self.column, &mut row)?;
        let sides = 1 + usize::from(is_paired);
        for (sample, labelled) in [first].into_iter().chain(second).zip(&mut part.labelled) {
            if !self.label(
                sample,
                tools.as_ref().unwrap_or(&self.chat.tools),
                &mut part.rendered,
                labelled,
            )? {
                return Ok(false);
            }
        }
        let columns = part.labelled[..sides]
            .iter()
            .flat_map(|side| [bytemuck::cast_slice(&side.ids), &side.labels[..]]);
        for (new, (values, lengths)) in columns.zip(&mut part.columns) {
            memory::extend(values, new)?;
            lengths.push(new.len());
        }
        Ok(true)
    }

    fn tools_name(&self) -> &str {
        self.tools_column.as_deref().unwrap_or("tools")
    }

    /// The whole list may be JSON text, and so may each tool in it.
    fn tools_in<'a>(&self, tools: Data<'a>) -> Result<Data<'a>> {
        match messages::parsed(tools, &format!("`{}`", self.tools_name()))? {
            Data::List(tools) => tools
                .into_iter()
                .map(|tool| messages::parsed(tool, "a tool"))
                .collect::<Result<_>>()
                .map(Data::List),
            other => Ok(other),
        }
    }

    /// Labels one conversation within the limit, and returns whether its row is kept.
    fn label(
        &self,
        mut sample: Sample<'_>,
        tools: &Data<'_>,
        rendered: &mut Traced,
        out: &mut Labelled,
    ) -> Result<bool> {
        if self.parse_arguments {
            sample.messages.iter_mut().try_for_each(messages::parse_arguments)?;
        }
        let example = Example { messages: &sample.messages, tools, prompt_len: sample.prompt_len };
        self.chat.label_into(example, self.train_on, rendered, out)?;
        let (len, limit) = (out.ids.len(), self.max_length.unwrap_or(usize::MAX));
        match self.overflow {
            Overflow::Drop if len > limit => return Ok(false),
            Overflow::Error if len > limit => {
                return Err(refused(format!(
                    "the conversation has {len} tokens, and `max_length` is {limit}; raise that, \
                     or set `overflow` to cut or drop"
                )));
            }
            _ => {}
        }
        // A model is never asked to predict a first token.
        let first_label =
            out.labels.iter().skip(1).position(|&label| label != IGNORED).map(|at| at + 1);
        out.ids.truncate(limit);
        out.labels.truncate(limit);
        let cause = match first_label {
            Some(at) if at < limit => return Ok(true),
            _ if self.no_labels == NoLabels::Drop => return Ok(false),
            Some(at) => format!(
                "its first label is token {at}, and it is cut to {limit} tokens; raise `max_length`"
            ),
            None => "it has no turn of the assistant to train on; check its roles".to_owned(),
        };
        Err(refused(format!(
            "the conversation is left with no label, since {cause}, or set `no_labels` to drop"
        )))
    }
}
