//! A complete definition: the tokens, the merges and the rules.

use super::merges::Merges;
use super::rules::Rules;
use super::tokens::Tokens;
use crate::error::Result;

/// Everything that determines a tokenizer's ids, and nothing else. The rules are kept in canonical
/// order, so equal tokenizers have equal definitions.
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
