//! The arguments for conversations.

use std::path::Path;

use clap::Args;

use super::arguments::amount;
use crate::chat::{Data, Layout, NoLabels, Overflow, TrainOn};
use crate::corpus::ChatOptions;
use crate::internal::template_text;
use crate::{Error, Result};

#[derive(Args, Default)]
#[command(next_help_heading = "Chats")]
pub(super) struct ChatFlags {
    /// Read each record as a conversation, and label it with the model's chat template
    #[arg(long)]
    chat: bool,
    /// A Jinja file, or the name of one of the model's templates
    #[arg(long, value_name = "FILE|NAME", requires = "chat")]
    chat_template: Option<String>,
    /// A variable for the template, as in enable_thinking=false; VALUE is JSON, or else text
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "chat")]
    variable: Vec<(String, String)>,
    /// How a record holds its conversation [default: detected, except for preference]
    #[arg(long, requires = "chat")]
    layout: Option<Layout>,
    /// The field with each record's tools [default: tools]
    #[arg(long, value_name = "NAME", requires = "chat")]
    tools_field: Option<String>,
    /// Parse the arguments of tool calls where they are JSON text [default: as the template needs]
    #[arg(long, requires = "chat")]
    parse_arguments: bool,
    /// Leave the arguments of tool calls as they are
    #[arg(long, requires = "chat", conflicts_with = "parse_arguments")]
    no_parse_arguments: bool,
    /// Keep each conversation in one row, even if the template rewrites earlier turns
    #[arg(long, requires = "chat")]
    no_split_turns: bool,
    /// Which tokens get a label [default: assistant]
    #[arg(long, value_name = "TURNS", requires = "chat")]
    train_on: Option<TrainOn>,
    /// The most tokens that a row may have
    #[arg(long, value_name = "N", value_parser = amount, requires = "chat")]
    max_length: Option<u64>,
    /// What becomes of a longer conversation [default: cut]
    #[arg(long, value_name = "ACTION", requires = "max_length")]
    overflow: Option<Overflow>,
    /// What becomes of a conversation with nothing to train on [default: error]
    #[arg(long, value_name = "ACTION", requires = "chat")]
    no_labels: Option<NoLabels>,
}

impl ChatFlags {
    /// `None` unless the records are conversations.
    pub fn options(self) -> Result<Option<ChatOptions>> {
        let mut options = ChatOptions::default();
        options.chat_template = self.chat_template.map(template).transpose()?;
        options.variables = self.variable.into_iter().collect();
        options.layout = self.layout;
        options.tools_field = self.tools_field;
        options.parse_arguments = self.parse_arguments;
        options.no_parse_arguments = self.no_parse_arguments;
        options.split_turns = !self.no_split_turns;
        options.train_on = self.train_on.unwrap_or_default();
        options.max_length = self.max_length.map(|len| len.try_into().unwrap_or(usize::MAX));
        options.overflow = self.overflow.unwrap_or_default();
        options.no_labels = self.no_labels.unwrap_or_default();
        Ok(self.chat.then_some(options))
    }
}

/// The text of the file `given`. A word that names no file is the name of a template.
fn template(given: String) -> Result<String> {
    let path = Path::new(&given);
    if !path.is_file() && !given.contains(['.', '/']) {
        return Ok(given);
    }
    let text = std::fs::read(path).map_err(Error::Io).and_then(|file| template_text(&file));
    text.map_err(|cause| Error::InFile { path: path.into(), cause: cause.into() })
}

/// Parses `NAME=VALUE` into a name and JSON text.
fn variable(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    match Data::from_json(value) {
        Ok(_) => Ok((name.into(), value.into())),
        // As text, Python's `False` would count as true.
        Err(_) if ["True", "False", "None"].contains(&value) => {
            Err("JSON spells these true, false and null".into())
        }
        Err(cause) if value.starts_with(['[', '{']) => Err(cause.to_string()),
        Err(_) => Ok((name.into(), serde_json::Value::from(value).to_string())),
    }
}
