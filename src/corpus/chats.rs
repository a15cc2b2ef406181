//! The options of a job whose records are conversations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::chat::labelling::Recipe;
use crate::chat::read::columns::{DEFAULT_COLUMN, Names};
use crate::chat::rows::columns::column_names;
use crate::chat::rows::labeller::Labeller;
use crate::chat::shape::Arguments;
use crate::chat::{Chat, Data, Layout, NoLabels, Overflow, TrainOn};
use crate::error::{Result, refused};

/// How records become rows for training. Start from the default. The methods of
/// [`ChatMapper`](crate::chat::ChatMapper) and [`Chat`](crate::chat::Chat) say more about each field.
///
/// A record that is dropped is reported and listed as skipped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ChatOptions {
    /// A Jinja template, or the name of one of the model's.
    pub chat_template: Option<String>,
    /// Variables for the template, each as JSON text. `tools` is one of them.
    pub variables: BTreeMap<String, String>,
    /// How each record holds its conversation. By default its fields decide, but preference pairs
    /// must be named here.
    pub layout: Option<Layout>,
    /// The field with each record's tools; by default, `tools`. It is an error if no record has it.
    pub tools_field: Option<String>,
    /// Whether the arguments of a tool call are parsed where they are JSON text. By default they get
    /// the form that the template takes.
    pub parse_arguments: bool,
    /// Whether the arguments of a tool call stay as they are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_parse_arguments: bool,
    /// Whether a conversation becomes several rows where the template rewrites earlier turns. By
    /// default it does.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub split_turns: bool,
    /// Which tokens get a label.
    pub train_on: TrainOn,
    /// The most tokens that a row may have.
    pub max_length: Option<usize>,
    /// What becomes of a longer conversation.
    pub overflow: Overflow,
    /// What becomes of a record with no token to train on.
    pub no_labels: NoLabels,
    /// Whether to fill rows of `max_length` with whole conversations.
    pub pack: bool,
}

impl Default for ChatOptions {
    fn default() -> Self {
        Self {
            chat_template: None,
            variables: BTreeMap::new(),
            layout: None,
            tools_field: None,
            parse_arguments: false,
            no_parse_arguments: false,
            split_turns: true,
            train_on: TrainOn::default(),
            max_length: None,
            overflow: Overflow::default(),
            no_labels: NoLabels::default(),
            pack: false,
        }
    }
}

impl ChatOptions {
    pub(super) fn is_paired(&self) -> bool {
        self.layout == Some(Layout::Preference)
    }

    /// The names of the columns that the job adds.
    pub(super) fn columns(&self) -> &'static [&'static str] {
        column_names(self.is_paired(), self.pack)
    }

    /// A labeller whose options have been checked.
    pub(super) fn labeller(&self, chat: Chat, field: Option<&str>) -> Result<Labeller> {
        let mut chat = self.chat_template.iter().fold(chat, Chat::chat_template);
        for (name, json) in &self.variables {
            let value = Data::from_json(json)
                .map_err(|cause| refused(format!("the variable {name:?}: {cause}")))?;
            chat = chat.variable(name, value);
        }
        let arguments = match (self.parse_arguments, self.no_parse_arguments) {
            (false, false) => Arguments::Automatic,
            (true, false) => Arguments::Parsed,
            (false, true) => Arguments::AsGiven,
            (true, true) => {
                return Err(refused("arguments cannot both be parsed and not; choose one"));
            }
        };
        let Self { layout, split_turns, train_on, max_length, overflow, no_labels, pack, .. } =
            *self;
        let recipe = Recipe { train_on, arguments, keeps_one_row: !split_turns, max_length };
        let names = Names {
            column: field.unwrap_or(DEFAULT_COLUMN).into(),
            tools: self.tools_field.clone(),
        };
        let labeller = Labeller { chat, names, layout, recipe, overflow, no_labels, pack };
        labeller.check(self.is_paired()).map(|()| labeller)
    }
}
