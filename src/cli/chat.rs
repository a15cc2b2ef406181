//! The arguments for conversations.

use std::collections::BTreeMap;
use std::path::Path;

use clap::Args;
use clap::builder::TypedValueParser;

use super::arguments::{amount, as_usize};
use crate::chat::{ChatOptions, Data};
use crate::formats::configuration::templates::template_text;
use crate::{Error, Result};

/// Most flags are the fields of [`ChatOptions`]. Only what is different about a flag is said here.
#[derive(Args)]
#[command(next_help_heading = "Chats", about = None, long_about = None)]
#[command(mut_group("ChatOptions", |all| all.requires("chat")))]
#[command(mut_arg("chat_template", |flag| flag.help("A Jinja file, or the name of one of the model's templates")))]
#[command(mut_arg("split_turns", |flag| flag.help("Keep each conversation in one row, even if the template rewrites earlier turns")))]
#[command(mut_arg("max_length", |flag| flag.value_parser(amount.map(as_usize))))]
#[command(mut_arg("overflow", |flag| flag.requires("max_length")))]
pub(super) struct ChatFlags {
    /// Read each record as a conversation, and label it with the model's chat template
    #[arg(long)]
    chat: bool,
    /// A variable for the template, as in enable_thinking=false; VALUE is JSON, or else text
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "chat")]
    variable: Vec<(String, String)>,
    /// The fields that have other names, as in instruction=ask,output=reply
    #[arg(long, alias = "column", value_name = "USUAL=YOURS,...", value_parser = column, value_delimiter = ',', requires = "chat")]
    columns: Vec<(String, String)>,
    #[command(flatten)]
    options: ChatOptions,
}

impl ChatFlags {
    /// `None` unless the records are conversations.
    pub fn options(&self) -> Result<Option<ChatOptions>> {
        let chat_template = self.options.chat_template.clone().map(template).transpose()?;
        let variables = self.variable.iter().cloned().collect();
        let columns = BTreeMap::from_iter(self.columns.iter().cloned());
        if columns.len() < self.columns.len() {
            return Err(Error::InvalidArgument(
                "--columns has one usual name twice; keep one".into(),
            ));
        }
        Ok(self.chat.then(|| ChatOptions {
            chat_template,
            variables,
            columns,
            ..self.options.clone()
        }))
    }
}

/// The text of the file `given`. A word that names no file is the name of a template.
fn template(given: String) -> Result<String> {
    let path = Path::new(&given);
    if !path.is_file() && !given.contains(['.', '/']) {
        return Ok(given);
    }
    let text = std::fs::read(path).map_err(Error::Io).and_then(|file| template_text(&file));
    text.map_err(|cause| cause.in_file(path))
}

fn column(text: &str) -> Result<(String, String), String> {
    let (usual, name) =
        text.split_once('=').ok_or("expected USUAL=YOURS, as in instruction=ask")?;
    Ok((usual.trim().into(), name.into()))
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

#[derive(Args)]
pub(super) struct WrittenFlag {
    /// Read rows that have their input_ids and labels already; a folder of shards needs no flag
    #[arg(long, requires = "encoding", conflicts_with = "chat", help_heading = "Chats")]
    written: bool,
}

impl WrittenFlag {
    /// The options for such rows, or else those of `chat`.
    pub fn or(&self, chat: &ChatFlags) -> Result<Option<ChatOptions>> {
        let written = ChatOptions { is_written: true, ..ChatOptions::default() };
        if self.written { Ok(Some(written)) } else { chat.options() }
    }
}
