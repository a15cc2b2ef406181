//! Labels one row of a data set.

use super::changes::Changes;
use super::columns::RowKind;
use super::misfit::{Advice, Misfit};
use super::variants::Variants;
use super::written;
use crate::chat::chat::Chat;
use crate::chat::choices::{Layout, NoLabels, Overflow};
use crate::chat::data::Data;
use crate::chat::labelling::{Recipe, Rows};
use crate::chat::labels::{IGNORED, Labelled};
use crate::chat::options::ChatOptions;
use crate::chat::read::columns::{Holds, Names, RowCells, Sureness};
use crate::chat::read::layouts::Sample;
use crate::chat::read::{is_verdict, tools, verdict, why_masked};
use crate::error::{Error, Result, excerpt, refused};

#[derive(Clone, Debug)]
pub(crate) struct Labeller {
    /// It has the template and the variables of `options`.
    pub chat: Chat,
    pub names: Names,
    pub options: ChatOptions,
    /// Whether each row also gets the voice of each token, for a review.
    pub finds_voices: bool,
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
    /// Whether the answer of a KTO row is good.
    pub verdict: Option<bool>,
    pub changes: Changes,
}

impl Labeller {
    pub fn new(chat: Chat) -> Self {
        Self { chat, names: Names::new(None), options: ChatOptions::default(), finds_voices: false }
    }

    /// A labeller whose options have been checked. `column` is the one with the messages.
    pub fn with_options(chat: Chat, column: Option<&str>, options: ChatOptions) -> Result<Self> {
        let mut chat = options.chat_template.iter().fold(chat, Chat::chat_template);
        for (name, json) in &options.variables {
            let value = Data::from_json(json)
                .map_err(|cause| refused(format!("the variable {name:?}: {cause}")))?;
            chat = chat.variable(name, value);
        }
        let mut names = Names::new(column);
        options.tools_field.iter().for_each(|name| names.set(Holds::Tools, name.clone()));
        for (usual, name) in &options.columns {
            names.rename(usual, name, chat.naming())?;
        }
        let labeller = Self { chat, names, options, finds_voices: false };
        labeller.check(labeller.kind(&[])).map(|()| labeller)
    }

    /// Fails if these options cannot work on any data.
    pub fn check(&self, kind: RowKind) -> Result<()> {
        let [max_length, pack, attention_mask] =
            ["max_length", "pack", "attention_mask"].map(|name| self.chat.naming().option(name));
        let options = &self.options;
        Err(refused(match options.max_length {
            _ if options.is_written => return Ok(()),
            Some(0) => format!("{max_length} is 0; it must be 1 or more"),
            None if options.pack => format!("{pack} needs {max_length}; give one"),
            _ if options.pack && kind == RowKind::Pair => {
                "preference pairs cannot be packed; to train on one side, name its column".into()
            }
            _ if options.pack && kind == RowKind::Judged => {
                format!("KTO rows cannot be packed, since each has its own label; drop {pack}")
            }
            _ if options.pack && options.attention_mask => format!(
                "a mask of ones would let packed conversations attend to each other; drop \
                 {attention_mask}, or drop {pack} and let the trainer pack"
            ),
            _ if options.parse_arguments && options.no_parse_arguments => {
                "arguments cannot both be parsed and not; choose one".into()
            }
            _ if options.no_chat_template => return self.chat.check_joining(),
            _ => return self.chat.check(options.train_on),
        }))
    }

    /// Those of a table's columns that may be read. The first is sure to have text or messages.
    pub fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        if self.options.is_written {
            return written::columns_read(names);
        }
        let (layout, all) = (self.layout_of_table(names), || names.iter().copied());
        if let Some(absent) = self.names.first_missing(self.names.found_in(all())) {
            return Err(no_column(absent, all()));
        } else if layout.is_none() {
            return Err(self.no_conversation(names));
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

    /// Fails if a column has been named, and none of `rows` has it.
    pub fn require_named_in(&self, rows: &[Data<'_>]) -> Result<()> {
        let found = self.names.found_in(rows.iter().flat_map(Data::names));
        match self.names.first_missing(found).zip(rows.first()) {
            Some((name, first)) => Err(no_column(name, first.names())),
            None => Ok(()),
        }
    }

    /// The columns whose names the user has chosen.
    #[cfg(feature = "corpus")]
    pub fn named_columns(&self) -> impl Iterator<Item = &str> {
        [&*self.names.column].into_iter().chain(self.names.renamed())
    }

    /// What rows with the columns `names` become, before any packing.
    pub fn kind(&self, names: &[&str]) -> RowKind {
        RowKind::of(self.layout_of_table(names))
    }

    /// The error for a row with the columns `names`, none of which has a conversation.
    fn no_conversation(&self, names: &[&str]) -> Error {
        if written::columns_read(names).is_ok() {
            return refused(format!(
                "these rows have ids and labels, but no conversation; the commands `show` and `stats` \
                 read them with {}, and Python's `audit` does if it is given no option",
                self.chat.naming().option("written")
            ));
        }
        let columns = self.chat.naming().option("columns");
        no_column(&self.names.column, names.iter().copied())
            .reworded(|cause| format!("{cause}; {columns} names a question and an answer"))
    }

    fn layout_of_table(&self, names: &[&str]) -> Option<Layout> {
        let held =
            Vec::from_iter(names.iter().filter_map(|name| Some(self.names.meaning(name)?.0)));
        self.options.layout.or_else(|| Layout::detect(&self.names, |holds| held.contains(&holds)))
    }

    /// The rows of the conversation in `given`, or both sides if it is a pair. `see` gets
    /// each conversation as it was read.
    pub fn label<'a>(
        &self,
        mut given: Data<'_>,
        kind: RowKind,
        Buffers { sides, variants }: &'a mut Buffers,
        mut see: impl FnMut(&Sample<'_>),
    ) -> Result<Result<Made<'a>, Misfit>> {
        let mut row = RowCells::taken_from(&mut given, &self.names);
        let layout = match self
            .options
            .layout
            .or_else(|| Layout::detect(&self.names, |holds| row.has(holds)))
        {
            _ if kind == RowKind::Pair => Layout::Preference,
            Some(Layout::Preference) => {
                let cause = "this row is a preference pair, which needs other columns".into();
                return Ok(Err(Misfit { cause, advice: Advice::ReadPairs, is_dropped: false }));
            }
            Some(layout) => layout,
            None => return Err(self.no_conversation(&Vec::from_iter(given.names()))),
        };
        // A pair has its verdict in the names of its sides, and a KTO row passes its own on.
        let flags = row.flags().filter(|(name, _)| kind == RowKind::Plain || !is_verdict(name));
        for (name, value) in flags {
            if let Some(reason) = why_masked(name, value)? {
                let advice =
                    if is_verdict(name) { Advice::DropOrJudge } else { Advice::RemoveOrDrop };
                return Ok(Err(self.without_labels(&reason, advice)));
            }
        }
        let verdict = (kind == RowKind::Judged).then(|| verdict(row.flags())).transpose()?;
        let chat = variants.for_row(&self.chat, row.take_optional(Holds::Variables)?)?;
        let tools = match row.take_optional(Holds::Tools)? {
            Some(cell) => tools::read(cell.value, &format!("`{}`", cell.name))?,
            None => Vec::new(),
        };

        let mut changes = Changes::default();
        let recipe = Recipe { finds_voices: self.finds_voices, ..self.options.recipe() };
        for (sample, out) in layout.read(&self.names, &mut row)?.into_iter().zip(&mut *sides) {
            see(&sample);
            match self.options.no_chat_template {
                true => chat.join_into(&sample, &tools, recipe, &mut out.labelled)?,
                false => chat.label_into(sample, &tools, recipe, out)?,
            }
            if kind != RowKind::Plain && out.labelled.len() > 1 {
                let what =
                    if kind == RowKind::Pair { "a side of this pair" } else { "this completion" };
                let cause = format!(
                    "{what} needs several rows, since the chat template rewrites earlier turns"
                );
                return Ok(Err(Misfit { cause, advice: Advice::KeepOneRow, is_dropped: false }));
            }
            match self.fit(&mut out.labelled) {
                Ok(is_cut) => changes.cut |= u64::from(is_cut),
                Err(misfit) => return Ok(Err(misfit)),
            }
            changes.split |= u64::from(out.labelled.len() > 1);
        }
        let [first, second] = sides;
        first.labelled.extend(second.labelled.pop());
        Ok(Ok(Made { labelled: &first.labelled, verdict, changes }))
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
                rows.iter_mut().for_each(|row| row.truncate(limit));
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
