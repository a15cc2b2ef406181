//! Decides whether a document is for training or for validation, from a hash of its text alone.
//! `docs/formats.md` gives the rule, and a manifest must say so if that ever changes.

use std::hash::Hasher;

use twox_hash::XxHash64;

use crate::chat::message::{Message, Role};

/// Only this much of a text is hashed, so that a large file can be placed as soon as its first part
/// has been read.
pub(super) const HASHED_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Split {
    #[default]
    Training,
    Validation,
}

impl Split {
    pub const BOTH: [Self; 2] = [Self::Training, Self::Validation];

    /// `share` is the share of all hashes that are for validation.
    pub fn of(hash: u64, share: f64) -> Self {
        let threshold = (share * 2f64.powi(64)) as u64;
        if hash < threshold { Self::Validation } else { Self::Training }
    }
}

pub(super) fn hash_of_text(text: &str) -> u64 {
    XxHash64::oneshot(0, &text.as_bytes()[..text.len().min(HASHED_BYTES)])
}

/// Hashes the first question, so that all the answers to one prompt fall on one side. Neither the layout
/// of a row nor the model's template has a say. If nothing is asked, every message counts.
pub(super) fn hash_of_conversation(messages: &[Message<'_>]) -> u64 {
    let has_words =
        |message: &Message<'_>| message.content.texts().any(|text| !text.trim_ascii().is_empty());
    let question = messages.iter().find(|message| message.role == Role::User && has_words(message));
    let hashed = question.map_or(messages, std::slice::from_ref);
    let mut hasher = XxHash64::with_seed(0);
    for text in hashed.iter().flat_map(|message| message.content.texts()) {
        hasher.write(text.trim_ascii().as_bytes());
        hasher.write(&[0]);
    }
    hasher.finish()
}
