//! Where the messages stand in a rendered conversation.

use std::ops::Range;

use crate::chat::traced::{Author, Traced};
use crate::error::{Error, refused};

/// Some bytes that the model must generate, and the index of the message that they belong to.
pub(crate) struct Turn {
    pub message: usize,
    pub bytes: Range<usize>,
}

/// A stretch from the first to the last byte of one message, with no other message in between.
#[derive(Clone)]
pub(super) struct Anchor {
    pub message: usize,
    pub bytes: Range<usize>,
}

/// The anchors of `rendered`, in order.
pub(super) fn anchors(rendered: &Traced) -> Vec<Anchor> {
    let mut anchors: Vec<Anchor> = Vec::new();
    for (bytes, run) in rendered.view().runs_in(0..rendered.text.len()) {
        let Author::Message(message) = run.source else { continue };
        let message = message as usize;
        match anchors.last_mut() {
            Some(last) if last.message == message => last.bytes.end = bytes.end,
            _ => anchors.push(Anchor { message, bytes }),
        }
    }
    anchors
}

pub(super) fn not_found(edge: &str, index: usize) -> Error {
    refused(format!(
        "the {edge} of the assistant's turn in message {index} cannot be found for certain; check \
         the order of the roles, and that the chat template writes such a turn after its generation \
         prompt and ends it"
    ))
}
