//! Where the messages stand in a rendered conversation.

use std::ops::Range;

use crate::chat::data::Data;
use crate::chat::traced::{Source, Traced};

/// Some bytes that the model must generate, and the index of the message that they belong to.
pub(crate) struct Turn {
    pub message: usize,
    pub bytes: Range<usize>,
}

/// A stretch from the first to the last byte of one message, with no other message in between.
#[derive(Clone)]
pub(super) struct Anchor {
    /// `None` stands for a tool's result that has no message of its own.
    pub message: Option<usize>,
    pub bytes: Range<usize>,
}

/// The anchors of `rendered`, in order.
pub(super) fn anchors(rendered: &Traced) -> Vec<Anchor> {
    let mut anchors: Vec<Anchor> = Vec::new();
    for (bytes, run) in rendered.view().runs_in(0..rendered.text.len()) {
        let message = match run.source {
            Source::Message(index) => Some(index as usize),
            Source::ToolResult => None,
            _ => continue,
        };
        match anchors.last_mut() {
            Some(last) if last.message == message => last.bytes.end = bytes.end,
            _ => anchors.push(Anchor { message, bytes }),
        }
    }
    anchors
}

pub(super) fn role<'a>(message: &'a Data<'_>) -> &'a str {
    message.get("role").and_then(Data::text).unwrap_or_default()
}

pub(crate) fn is_assistant(message: &Data<'_>) -> bool {
    matches!(role(message), "assistant" | "model")
}
