//! The options for reading and encoding a job's inputs.

use serde::{Deserialize, Serialize};

use super::choices::{InputFormat, OnError};
use crate::chat::ChatOptions;
use crate::chat::rows::columns::RowKind;
use crate::error::naming::Naming;
use crate::error::{Result, refused};
use crate::{Marker, SpecialPolicy};

/// How files become documents, and documents become ids. Start from the default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The format of the input files. By default, it is detected from each file's name and first
    /// bytes.
    pub input_format: Option<InputFormat>,
    /// Whether each line of plain text is a document. By default, each file is one document.
    pub lines: bool,
    /// The string that separates documents in plain text. A `\n` in it matches LF, CRLF or CR.
    pub separator: Option<String>,
    /// The field of a record that holds its text; by default, `text`. For conversations, the default
    /// is `messages`. A name such as `page.body` reaches into a nested record.
    pub field: Option<String>,
    /// Whether a quote in CSV is text like any other. By default, a field may be put in quotes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_quoting: bool,
    /// The split to read from a data set that has several, such as `train`. `all` reads every split.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<String>,
    /// The configuration to read, among those in a data set's card. By default, it is the card's own
    /// default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    /// Globs for the files to read from a folder. By default, all are read. A glob is matched against
    /// the end of a path, and one that matches a folder applies to everything in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Globs for the files to leave out, even if they are included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Other fields to copy into the shards, which must be Parquet or JSON Lines.
    pub keep: Vec<String>,
    /// What to do about a record that cannot be read.
    pub on_error: OnError,
    /// The size limit of a record. A longer one is a bad record. The default is 16 MiB.
    pub max_record_bytes: usize,
    /// Whether the text of a special token becomes its id. By default it is ordinary text.
    pub allow_special: bool,
    /// The token to put before each document. By default, it is what the
    /// [model adds](crate::CoreBPE::template). A document that starts with it gets no second one.
    pub bos: Option<Marker>,
    /// The token to put after each document, in the same way.
    pub eos: Option<Marker>,
    /// If this is set, each record is a conversation, and gets labels as well as ids. One that is
    /// dropped is reported and listed as skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            input_format: None,
            lines: false,
            separator: None,
            field: None,
            no_quoting: false,
            split: None,
            config: None,
            include: Vec::new(),
            exclude: Vec::new(),
            keep: Vec::new(),
            on_error: OnError::Stop,
            max_record_bytes: 16 << 20,
            allow_special: false,
            bos: None,
            eos: None,
            chat: None,
        }
    }
}

impl Options {
    pub(super) fn field(&self) -> &str {
        self.field.as_deref().unwrap_or("text")
    }

    /// Whether the caller has said that every input is plain text, whatever it looks like.
    pub(super) fn is_all_text(&self) -> bool {
        self.input_format == Some(InputFormat::Text)
    }

    pub(super) fn divides_text(&self) -> bool {
        self.lines || self.separator.is_some()
    }

    /// Whether a document cannot be made of plain text.
    pub(super) fn needs_fields(&self) -> bool {
        !self.keep.is_empty() || self.chat.is_some()
    }

    pub(crate) fn policy(&self) -> SpecialPolicy {
        if self.allow_special { SpecialPolicy::ALLOW } else { SpecialPolicy::AS_TEXT }
    }

    /// The names of the columns of numbers that the job makes.
    pub(super) fn lists(&self) -> &'static [&'static str] {
        let Some(chat) = &self.chat else { return &["input_ids"] };
        let kind = if chat.pack { RowKind::Packed } else { RowKind::of(chat.layout) };
        kind.column_names(chat.attention_mask)
    }

    /// The length to which rows are packed, if they are.
    pub(super) fn packed_length(&self) -> Option<usize> {
        self.chat.as_ref().filter(|chat| chat.pack)?.max_length
    }

    pub(super) fn check(&self, naming: Naming) -> Result<()> {
        let [keep, lines, separator, chat, bos, eos] =
            ["keep", "lines", "separator", "chat", "bos", "eos"].map(|name| naming.option(name));
        let divides_text = self.divides_text();
        let is_taken = |(index, name): &(usize, &String)| {
            self.lists().contains(&name.as_str()) || self.keep[..*index].contains(name)
        };
        Err(refused(match self.keep.iter().enumerate().find(is_taken) {
            Some((_, name)) => format!("the output would have {name:?} twice; drop it from {keep}"),
            _ if self.separator.as_deref() == Some("") => format!("{separator} must not be empty"),
            _ if self.lines && self.separator.is_some() => {
                format!("{lines} and {separator} both divide the text; give one")
            }
            _ if divides_text && (self.field.is_some() || !self.keep.is_empty()) => {
                format!(
                    "{lines} and {separator} are for plain text, which has no fields; drop them"
                )
            }
            _ if self.chat.is_none() => return Ok(()),
            _ if divides_text || self.is_all_text() => {
                format!("{chat} cannot read plain text; give it JSON, CSV, Parquet or Arrow")
            }
            _ if self.bos.is_some() || self.eos.is_some() => {
                format!("a chat template adds its own tokens; drop {bos} and {eos}")
            }
            _ if self.packed_length().is_some() && !self.keep.is_empty() => {
                format!("a packed row comes from several records; drop {keep}")
            }
            _ => return Ok(()),
        }))
    }
}
