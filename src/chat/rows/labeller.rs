//! Labels one row of a data set.

use super::layouts::{COLUMNS, DEFAULT_COLUMN, Sample};
use super::messages;
use super::misfit::{Advice, Misfit};
use super::variants::Variants;
use crate::chat::choices::{Layout, NoLabels, Overflow, TrainOn};
use crate::chat::data::Data;
use crate::chat::labels::IGNORED;
use crate::chat::request::{Chat, Example, Labelled};
use crate::chat::traced::Traced;
use crate::error::{Error, Result, excerpt, refused};

/// The methods of [`ChatMapper`](crate::chat::ChatMapper) describe these fields.
#[derive(Clone, Debug)]
pub(crate) struct Labeller {
    pub chat: Chat,
    pub column: String,
    pub tools_column: Option<String>,
    pub layout: Option<Layout>,
    pub parse_arguments: bool,
    pub train_on: TrainOn,
    pub max_length: Option<usize>,
    pub overflow: Overflow,
    pub no_labels: NoLabels,
    pub pack: bool,
}

/// What labelling reuses from row to row.
#[derive(Default)]
pub(crate) struct Buffers {
    rendered: Traced,
    labelled: [Labelled; 2],
    variants: Variants,
}

impl Labeller {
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

    /// Fails if these options cannot work on any data.
    pub fn check(&self, is_paired: bool) -> Result<()> {
        let [max_length, pack] = ["max_length", "pack"].map(|name| self.chat.naming().option(name));
        Err(refused(match self.max_length {
            Some(0) => format!("{max_length} is 0; it must be 1 or more"),
            None if self.pack => format!("{pack} needs {max_length}; give one"),
            _ if self.pack && is_paired => {
                "preference pairs cannot be packed; to train on one side, name its column".into()
            }
            _ => return self.chat.check(self.train_on),
        }))
    }

    /// Those of a table's columns that may be read. The first is sure to have text or messages.
    #[cfg_attr(not(feature = "corpus"), allow(dead_code))]
    pub fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        let has = |name: &str| names.contains(&name);
        let absent = match self.layout_of(has) {
            Some(_) => self.tools_column.as_ref().filter(|name| !has(name)),
            None => Some(&self.column),
        };
        if let Some(absent) = absent {
            return Err(no_column(absent, names.iter().copied()));
        }
        let others = COLUMNS.into_iter().chain([self.tools_name()]);
        let wanted = [&*self.column].into_iter().chain(others.filter(|name| *name != self.column));
        Ok(wanted.filter_map(|name| names.iter().find(|n| **n == name).copied()).collect())
    }

    /// The columns whose names the user may have chosen.
    #[cfg(feature = "corpus")]
    pub fn named_columns(&self) -> impl Iterator<Item = &str> {
        [&*self.column, self.tools_name()].into_iter()
    }

    /// Whether rows with the columns that pass `has` are preference pairs.
    pub fn is_paired(&self, has: impl Fn(&str) -> bool) -> bool {
        self.layout_of(has) == Some(Layout::Preference)
    }

    fn layout_of(&self, has: impl Fn(&str) -> bool) -> Option<Layout> {
        self.layout.or_else(|| Layout::detect(&self.column, has))
    }

    /// The conversation in `row`, or both if it is a pair. `row` must have no null field. `see` gets
    /// the messages of each.
    pub fn label<'a>(
        &self,
        mut row: Data<'_>,
        is_paired: bool,
        Buffers { rendered, labelled, variants }: &'a mut Buffers,
        mut see: impl FnMut(&[Data<'_>]),
    ) -> Result<Result<&'a [Labelled], Misfit>> {
        let layout = match self.layout_of(|name| row.get(name).is_some()) {
            _ if is_paired => Layout::Preference,
            Some(Layout::Preference) => {
                let cause = "this row is a preference pair, which needs other columns".into();
                return Ok(Err(Misfit { cause, advice: Advice::ReadPairs, is_dropped: false }));
            }
            Some(layout) => layout,
            None => return Err(no_column(&self.column, row.names())),
        };
        let chat = variants.for_row(&self.chat, &mut row)?;
        let own_tools = self.take_tools(&mut row)?;
        let tools = if own_tools.is_null() { &chat.tools } else { &own_tools };
        let (first, second) = layout.read(&self.column, &mut row)?;
        for (sample, out) in [first].into_iter().chain(second).zip(&mut *labelled) {
            let Sample { mut messages, prompt_len } = sample;
            if self.parse_arguments {
                messages.iter_mut().try_for_each(messages::parse_arguments)?;
            }
            see(&messages);
            let example = Example { messages: &messages, tools, prompt_len };
            chat.label_into(example, self.train_on, rendered, out)?;
            if let Err(misfit) = self.fit(out) {
                return Ok(Err(misfit));
            }
        }
        Ok(Ok(&labelled[..1 + usize::from(is_paired)]))
    }

    fn tools_name(&self) -> &str {
        self.tools_column.as_deref().unwrap_or("tools")
    }

    /// Null if the row has no tools. The whole list may be JSON text, and so may each tool in it.
    fn take_tools<'a>(&self, row: &mut Data<'a>) -> Result<Data<'a>> {
        let name = self.tools_name();
        let Some(tools) = row.take(name) else { return Ok(Data::Null) };
        match messages::parsed_or(Data::Null, tools, &format!("`{name}`"))? {
            Data::List(tools) => {
                let tools = tools.into_iter().map(|tool| messages::parsed(tool, "a tool"));
                tools.collect::<Result<_>>().map(Data::List)
            }
            other => Ok(other),
        }
    }

    /// Cuts a conversation to the limit.
    fn fit(&self, Labelled { ids, labels }: &mut Labelled) -> Result<(), Misfit> {
        let (len, limit) = (ids.len(), self.max_length.unwrap_or(usize::MAX));
        if len > limit && self.overflow != Overflow::Cut {
            return Err(Misfit {
                cause: format!("the conversation has {len} tokens, and the limit is {limit}"),
                advice: Advice::LengthenOrCut,
                is_dropped: self.overflow == Overflow::Drop,
            });
        }
        // A model is never asked to predict a first token.
        let first_label = (1..len).find(|&at| labels[at] != IGNORED);
        ids.truncate(limit);
        labels.truncate(limit);
        let (reason, advice) = match first_label {
            Some(at) if at < limit => return Ok(()),
            Some(at) => (
                format!("its first label is token {at}, and it is cut to {limit} tokens"),
                Advice::LengthenOrDrop,
            ),
            None => ("it has no turn of the assistant to train on".into(), Advice::MendOrDrop),
        };
        let cause = format!("the conversation is left with no label, since {reason}");
        Err(Misfit { cause, advice, is_dropped: self.no_labels == NoLabels::Drop })
    }
}

fn no_column<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Error {
    const MOST_NAMES: usize = 40;
    let names = Vec::from_iter(names.take(MOST_NAMES).map(|name| excerpt(name.as_bytes())));
    let names = names.join(", ");
    refused(format!("`{wanted}` is missing or null; drop such rows, or name one of [{names}]"))
}
