//! The tokens of a tiktoken encoding, in which an id is also a merge priority.

use super::tokens::{ID_LIMIT, Tokens, TokensBuilder};
use crate::error::{Result, invalid};

pub(crate) struct Ranks {
    pub tokens: Tokens,
    /// Whisper has a token with no bytes. No text gives it, and it decodes to nothing.
    pub empty: Option<u32>,
}

#[derive(Default)]
pub(crate) struct RanksBuilder {
    tokens: TokensBuilder,
    empty: Option<u32>,
}

impl RanksBuilder {
    /// Like [`TokensBuilder::push`], but one token may be empty.
    pub fn push(&mut self, token: &[u8], rank: u64, line: usize) -> Result<()> {
        if token.is_empty() && self.empty.is_none() && rank < ID_LIMIT.into() {
            self.empty = Some(rank as u32);
            return Ok(());
        }
        self.tokens.push(token, rank, line)
    }

    pub fn finish(self) -> Result<Ranks> {
        let (tokens, empty) = (self.tokens.finish()?, self.empty);
        match empty.filter(|&rank| tokens.get(rank).is_some()) {
            Some(rank) => Err(invalid(format!("duplicate rank {rank}; each may appear only once"))),
            None => Ok(Ranks { tokens, empty }),
        }
    }
}

impl Ranks {
    /// Every rank with its token, in order.
    pub fn listed(&self) -> Vec<(u32, &[u8])> {
        let mut all = Vec::from_iter(self.tokens.iter());
        if let Some(empty) = self.empty {
            all.insert(all.partition_point(|&(rank, _)| rank < empty), (empty, &[]));
        }
        all
    }
}
