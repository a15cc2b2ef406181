//! Where the messages stand in a rendered conversation.

use std::ops::Range;

use crate::chat::data::Data;
use crate::chat::roles::{has_calls, is_system, role};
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

/// The first question or answer that has text, none of which the template wrote. System prompts and
/// tools do not count, since a model that has no use for them never sees them.
pub(crate) fn first_lost(rendered: &Traced, messages: &[Data<'_>]) -> Option<usize> {
    let mut is_written = vec![false; messages.len()];
    for run in &rendered.runs {
        match run.source {
            Source::Message(index) => is_written[index as usize] = true,
            Source::Unknown => return None,
            _ => {}
        }
    }
    let has_text = |part: &Data<'_>| {
        part.text().or_else(|| part.get("text")?.text()).is_some_and(|text| !text.trim().is_empty())
    };
    let must_be_written = |message: &Data<'_>| match message.get("content") {
        _ if is_system(message) || role(message) == "tool" || has_calls(message) => false,
        Some(Data::List(parts)) => parts.iter().any(has_text),
        content => content.is_some_and(has_text),
    };
    (0..messages.len()).find(|&index| !is_written[index] && must_be_written(&messages[index]))
}
