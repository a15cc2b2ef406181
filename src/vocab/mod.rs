//! What a tokenizer is, its stored form, and a reader for each format that describes one.

pub(crate) mod byte_level;
pub(crate) mod formats;
pub(crate) mod known;
pub(crate) mod merges;
pub(crate) mod patterns;
mod rules;
pub(crate) mod stored;
pub(crate) mod tokens;

pub(crate) use merges::Merges;
pub(crate) use rules::{AddedToken, Behavior, Dialect, Rules, SplitStep};
pub use stored::Fingerprint;
pub(crate) use tokens::{Tokens, TokensBuilder};

use crate::error::Result;

/// All that decides a tokenizer's ids, and nothing else. Equal tokenizers have equal definitions.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Definition {
    pub tokens: Tokens,
    pub merges: Merges,
    pub rules: Rules,
}

impl Definition {
    pub fn new(tokens: Tokens, merges: Merges, rules: Rules) -> Result<Self> {
        Ok(Self { tokens, merges, rules: rules.canonical()? })
    }
}
