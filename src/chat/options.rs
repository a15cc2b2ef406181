//! [`ChatOptions`], the one list of the options for labelling a data set. The mapper, the corpus job,
//! the command's flags and the Python binding all take their names and defaults from it.

use std::collections::BTreeMap;

use super::choices::{Layout, NoLabels, Overflow, TrainOn};
use super::labelling::Recipe;
use super::shape::Arguments;

/// How the rows of a data set become rows for training. Start from the default. The methods of
/// [`ChatMapper`](super::ChatMapper) and [`Chat`](super::Chat) say more about each field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "corpus", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "corpus", serde(default, deny_unknown_fields))]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct ChatOptions {
    /// A Jinja template, or the name of one of the model's.
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE|NAME"))]
    pub chat_template: Option<String>,
    /// Join a prompt and its completion as plain text, with the end token after them.
    #[cfg_attr(feature = "corpus", serde(skip_serializing_if = "std::ops::Not::not"))]
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "chat_template"))]
    pub no_chat_template: bool,
    /// Variables for the template, each as JSON text. `tools` is one of them.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub variables: BTreeMap<String, String>,
    /// How each record holds its conversation. By default its fields decide, but a job must be told
    /// of preference pairs and of KTO rows.
    #[cfg_attr(feature = "cli", arg(long))]
    pub layout: Option<Layout>,
    /// The fields that have other names, each under its usual name, such as `instruction`.
    #[cfg_attr(feature = "corpus", serde(skip_serializing_if = "BTreeMap::is_empty"))]
    #[cfg_attr(feature = "cli", arg(skip))]
    pub columns: BTreeMap<String, String>,
    /// The field with each record's tools; by default, `tools`. It is an error if no record has it.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub tools_field: Option<String>,
    /// Parse the arguments of a tool call where they are JSON text. By default they get the form
    /// that the template takes.
    #[cfg_attr(feature = "cli", arg(long))]
    pub parse_arguments: bool,
    /// Leave the arguments of a tool call as they are.
    #[cfg_attr(feature = "corpus", serde(skip_serializing_if = "std::ops::Not::not"))]
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "parse_arguments"))]
    pub no_parse_arguments: bool,
    /// Whether a conversation becomes several rows where the template rewrites earlier turns. By
    /// default it does.
    #[cfg_attr(feature = "corpus", serde(skip_serializing_if = "Clone::clone"))]
    #[cfg_attr(feature = "cli", arg(long = "no-split-turns", action = clap::ArgAction::SetFalse))]
    pub split_turns: bool,
    /// Which tokens get a label.
    #[cfg_attr(feature = "cli", arg(long, value_name = "TURNS", value_enum, default_value_t))]
    pub train_on: TrainOn,
    /// The most tokens that a row may have.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub max_length: Option<usize>,
    /// What becomes of a longer conversation.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ACTION", value_enum, default_value_t))]
    pub overflow: Overflow,
    /// What becomes of a record with no token to train on.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ACTION", value_enum, default_value_t))]
    pub no_labels: NoLabels,
    /// Whether to fill rows of `max_length` with whole conversations.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub pack: bool,
    /// Give each row an `attention_mask` of ones, which some trainers need.
    #[cfg_attr(feature = "corpus", serde(skip_serializing_if = "std::ops::Not::not"))]
    #[cfg_attr(feature = "cli", arg(long))]
    pub attention_mask: bool,
    /// Whether the records have their ids and labels already. Such records can only be reviewed.
    #[cfg_attr(feature = "corpus", serde(skip))]
    #[cfg_attr(feature = "cli", arg(skip))]
    pub(crate) is_written: bool,
}

impl Default for ChatOptions {
    fn default() -> Self {
        Self {
            chat_template: None,
            no_chat_template: false,
            variables: BTreeMap::new(),
            layout: None,
            columns: BTreeMap::new(),
            tools_field: None,
            parse_arguments: false,
            no_parse_arguments: false,
            split_turns: true,
            train_on: TrainOn::default(),
            max_length: None,
            overflow: Overflow::default(),
            no_labels: NoLabels::default(),
            pack: false,
            attention_mask: false,
            is_written: false,
        }
    }
}

impl ChatOptions {
    /// The options that labelling one conversation needs.
    pub(crate) fn recipe(&self) -> Recipe {
        let arguments = match (self.parse_arguments, self.no_parse_arguments) {
            (true, _) => Arguments::Parsed,
            (_, true) => Arguments::AsGiven,
            _ => Arguments::Automatic,
        };
        let Self { train_on, max_length, split_turns, .. } = *self;
        Recipe { train_on, arguments, keeps_one_row: !split_turns, max_length, finds_voices: false }
    }
}
