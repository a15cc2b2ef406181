//! Labels one row of a data set.

use super::changes::Changes;
use super::misfit::{Advice, Misfit};
use super::variants::Variants;
use crate::chat::chat::Chat;
use crate::chat::choices::{Layout, NoLabels, Overflow};
use crate::chat::data::Data;
use crate::chat::labelling::Rows;
use crate::chat::labels::{IGNORED, Labelled};
use crate::chat::message::Message;
use crate::chat::options::ChatOptions;
use crate::chat::read::columns::{DEFAULT_COLUMN, Holds, Names, RowCells, Sureness};
use crate::chat::read::{tools, why_masked};
use crate::error::{Error, Result, excerpt, refused};

#[derive(Clone, Debug)]
pub(crate) struct Labeller {
    /// It has the template and the variables of `options`.
    pub chat: Chat,
    pub names: Names,
    pub options: ChatOptions,
}

/// What labelling reuses from row to row.
#[derive(Default)]
pub(crate) struct Buffers {
    sides: [Rows; 2],
    variants: Variants,
}

/// What one row of a data set has become.
pub(crate) struct Made<'a> {
    /// The conversation's rows. For a preference pair, they are the two sides of one row.
    pub labelled: &'a [Labelled],
    pub changes: Changes,
}

impl Labeller {
    pub fn new(chat: Chat) -> Self {
        let names = Names { column: DEFAULT_COLUMN.into(), tools: None };
        Self { chat, names, options: ChatOptions::default() }
    }

    /// A labeller whose options have been checked. `column` is the one with the messages.
    pub fn with_options(chat: Chat, column: Option<&str>, options: ChatOptions) -> Result<Self> {
        let mut chat = options.chat_template.iter().fold(chat, Chat::chat_template);
        for (name, json) in &options.variables {
            let value = Data::from_json(json)
                .map_err(|cause| refused(format!("the variable {name:?}: {cause}")))?;
            chat = chat.variable(name, value);
        }
        let column = column.unwrap_or(DEFAULT_COLUMN).into();
        let names = Names { column, tools: options.tools_field.clone() };
        let labeller = Self { chat, names, options };
        labeller.check(labeller.is_paired(&[])).map(|()| labeller)
    }

    /// Fails if these options cannot work on any data.
    pub fn check(&self, is_paired: bool) -> Result<()> {
        let [max_length, pack] = ["max_length", "pack"].map(|name| self.chat.naming().option(name));
        Err(refused(match self.options.max_length {
            Some(0) => format!("{max_length} is 0; it must be 1 or more"),
            None if self.options.pack => format!("{pack} needs {max_length}; give one"),
            _ if self.options.pack && is_paired => {
                "preference pairs cannot be packed; to train on one side, name its column".into()
            }
            _ if self.options.parse_arguments && self.options.no_parse_arguments => {
                "arguments cannot both be parsed and not; choose one".into()
            }
            _ => return self.chat.check(self.options.train_on),
        }))
    }

    /// Those of a table's columns that may be read. The first is sure to have text or messages.
    pub fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        let (layout, all) = (self.layout_of_table(names), || names.iter().copied());
        let absent = match layout {
            Some(_) => self.names.tools.as_ref().filter(|_| !self.names.have_tools(all())),
            None => Some(&self.names.column),
        };
        if let Some(absent) = absent {
            return Err(no_column(absent, all()));
        }
        let mut read =
            Vec::from_iter(all().filter_map(|name| Some((self.names.meaning(name)?, name))));
        // Beside messages, a column such as `context` or `question` only describes them.
        read.retain(|&((holds, sureness), _)| {
            let is_aside = matches!(holds, Holds::Reasoning | Holds::Calls)
                || matches!(holds, Holds::Prompt | Holds::Input) && sureness == Sureness::Other;
            !(is_aside && layout == Some(Layout::Messages))
        });
        if read.is_empty() {
            let names = listed(all());
            return Err(refused(format!(
                "no column suits this layout; check it, or rename one of [{names}]"
            )));
        }
        read.sort_by_key(|&((holds, _), _)| (holds != self.names.chosen(), holds));
        Ok(read.into_iter().map(|(_, name)| name).collect())
    }

    /// Fails if the column of tools has been named, and none of `rows` has it.
    pub fn require_tools_in(&self, rows: &[Data<'_>]) -> Result<()> {
        match self.names.tools.as_ref().zip(rows.first()) {
            Some((name, first)) if !self.names.have_tools(rows.iter().flat_map(Data::names)) => {
                Err(no_column(name, first.names()))
            }
            _ => Ok(()),
        }
    }

    /// The columns whose names the user has chosen.
    #[cfg(feature = "corpus")]
    pub fn named_columns(&self) -> impl Iterator<Item = &str> {
        [&*self.names.column].into_iter().chain(self.names.tools.as_deref())
    }

    /// Whether rows with the columns `names` are preference pairs.
    pub fn is_paired(&self, names: &[&str]) -> bool {
        self.layout_of_table(names) == Some(Layout::Preference)
    }

    fn layout_of_table(&self, names: &[&str]) -> Option<Layout> {
        let held =
            Vec::from_iter(names.iter().filter_map(|name| Some(self.names.meaning(name)?.0)));
        self.options.layout.or_else(|| Layout::detect(&self.names, |holds| held.contains(&holds)))
    }

    /// The rows of the conversation in `given`, or both sides if it is a pair. `see` gets the
    /// messages of each conversation.
    pub fn label<'a>(
        &self,
        mut given: Data<'_>,
        is_paired: bool,
        Buffers { sides, variants }: &'a mut Buffers,
        mut see: impl FnMut(&[Message<'_>]),
    ) -> Result<Result<Made<'a>, Misfit>> {
        let mut row = RowCells::taken_from(&mut given, &self.names);
        let layout = match self
            .options
            .layout
            .or_else(|| Layout::detect(&self.names, |holds| row.has(holds)))
        {
            _ if is_paired => Layout::Preference,
            Some(Layout::Preference) => {
                let cause = "this row is a preference pair, which needs other columns".into();
                return Ok(Err(Misfit { cause, advice: Advice::ReadPairs, is_dropped: false }));
            }
            Some(layout) => layout,
            None => return Err(no_column(&self.names.column, given.names())),
        };
        for (name, value) in row.flags() {
            if let Some(reason) = why_masked(name, value, is_paired)? {
                return Ok(Err(self.without_labels(&reason, Advice::RemoveOrDrop)));
            }
        }
        let chat = variants.for_row(&self.chat, row.take_optional(Holds::Variables)?)?;
        let tools = match row.take_optional(Holds::Tools)? {
            Some(cell) => tools::read(cell.value, &format!("`{}`", cell.name))?,
            None => Vec::new(),
        };

        let mut changes = Changes::default();
        for (sample, out) in layout.read(&self.names, &mut row)?.into_iter().zip(&mut *sides) {
            see(&sample.messages);
            chat.label_into(sample, &tools, self.options.recipe(), out)?;
            if is_paired && out.labelled.len() > 1 {
                let cause = "a side of this pair needs several rows, since the chat template \
                             rewrites earlier turns";
                return Ok(Err(Misfit {
                    cause: cause.into(),
                    advice: Advice::KeepOneRow,
                    is_dropped: false,
                }));
            }
            match self.fit(&mut out.labelled) {
                Ok(is_cut) => changes.cut |= u64::from(is_cut),
                Err(misfit) => return Ok(Err(misfit)),
            }
            changes.split |= u64::from(out.labelled.len() > 1);
        }
        let [first, second] = sides;
        first.labelled.extend(second.labelled.pop());
        Ok(Ok(Made { labelled: &first.labelled, changes }))
    }

    /// Cuts a conversation's rows to the limit, and returns whether that took anything. It removes
    /// those that are left with no label, unless all are.
    fn fit(&self, rows: &mut Vec<Labelled>) -> Result<bool, Misfit> {
        let limit = self.options.max_length.unwrap_or(usize::MAX);
        let len = rows.iter().map(|row| row.ids.len()).max().unwrap_or(0);
        if len > limit && self.options.overflow != Overflow::Cut {
            return Err(Misfit {
                cause: format!("the conversation has {len} tokens, and the limit is {limit}"),
                advice: Advice::LengthenOrCut,
                is_dropped: self.options.overflow == Overflow::Drop,
            });
        }
        // A model is never asked to predict a first token.
        let first_label =
            |row: &Labelled| (1..row.labels.len()).find(|&at| row.labels[at] != IGNORED);
        match rows.iter().filter_map(first_label).min() {
            Some(at) if at < limit => {
                for Labelled { ids, labels } in &mut *rows {
                    ids.truncate(limit);
                    labels.truncate(limit);
                }
                rows.retain(|row| first_label(row).is_some());
                Ok(len > limit)
            }
            Some(at) => {
                let reason =
                    format!("its first label is token {at}, and it is cut to {limit} tokens");
                Err(self.without_labels(&reason, Advice::LengthenOrDrop))
            }
            None => Err(self
                .without_labels("it has no turn of the assistant to train on", Advice::MendOrDrop)),
        }
    }

    fn without_labels(&self, reason: &str, advice: Advice) -> Misfit {
        let cause = format!("the conversation is left with no label, since {reason}");
        Misfit { cause, advice, is_dropped: self.options.no_labels == NoLabels::Drop }
    }
}

fn no_column<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Error {
    let names = listed(names);
    refused(format!("`{wanted}` is missing or null; drop such rows, or name one of [{names}]"))
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const MOST_NAMES: usize = 40;
    Vec::from_iter(names.take(MOST_NAMES).map(|name| excerpt(name.as_bytes()))).join(", ")
}
