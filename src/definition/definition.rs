//! A complete definition: the tokens, the merges and the rules.

use super::alphabet::Alphabet;
use super::merges::Merges;
use super::ranks::Ranks;
use super::rules::Rules;
use super::tokens::Tokens;
use crate::error::{Result, invalid};

/// Everything that determines a tokenizer's ids, and nothing else. The rules are kept in canonical
/// order, so equal tokenizers have equal definitions.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Definition {
    pub tokens: Tokens,
    pub merges: Merges,
    pub rules: Rules,
}

impl Definition {
    pub fn of_ranks(Ranks { tokens, empty }: Ranks, mut rules: Rules) -> Result<Self> {
        rules.decode_only.extend(empty.map(|id| (id, String::new())));
        Self::new(tokens, Merges::ByRank, rules)
    }

    pub fn new(tokens: Tokens, merges: Merges, rules: Rules) -> Result<Self> {
        let merges_suit_alphabet = match (&merges, &rules.alphabet) {
            (Merges::ByScore(priorities), Alphabet::Characters { .. }) => {
                priorities.len() == tokens.id_limit() as usize
            }
            (Merges::Listed { .. }, _) | (Merges::ByRank, Alphabet::Bytes) => true,
            _ => false,
        };
        if !merges_suit_alphabet {
            return Err(invalid("the kind of merges does not suit the tokens"));
        }
        if let Some(id) = rules.unknown.map(|unknown| unknown.id)
            && tokens.get(id).is_none()
            && !rules.other_tokens().any(|(other, _)| other == id)
        {
            return Err(invalid(format!("the unknown token has the id {id}, which no token has")));
        }
        Ok(Self { tokens, merges, rules: rules.canonical()? })
    }
}
