//! Grows a tokenizer by the tokens that are learned from a census. The new tokens take the ids after
//! the last old one, and their merges run after all the old merges.
//!
//! Merging reaches every new token. The token arose within some piece, where no merge crossed its
//! edges. So its bytes alone go through the same merges.

use std::cell::Cell;

use super::cells::{Cells, Pair};
use super::census::Census;
use super::learner::Learner;
use crate::definition::merges::Merges;
use crate::definition::tokens::{ID_LIMIT, MAX_TOKEN_BYTES, TokensBuilder};
use crate::definition::{Alphabet, Definition, Model, byte_level};
use crate::engine::Engine;
use crate::error::{Error, Result, refused};
use crate::model::ModelTables;
use crate::model::bpe::tables::BpeTables;
use crate::model::bpe::tables::MAX_MERGES;
use crate::sys::memory;

/// What to learn.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub new_tokens: usize,
    pub min_frequency: u64,
    pub max_token_bytes: usize,
}

impl Goal {
    /// Fails at once if `base` cannot grow by so many tokens.
    pub fn new(base: &Engine, new_tokens: usize) -> Result<Self> {
        let merges = &bpe_of(base)?.merges;
        let kind = match base.definition.rules.alphabet {
            Alphabet::Bytes => None,
            Alphabet::EndOfWord(_) => Some("marks the ends of words"),
            Alphabet::Characters { .. } => Some("merges characters, as SentencePiece does"),
        };
        if let Some(kind) = kind {
            return Err(Error::Unsupported(format!(
                "only a plain byte-level vocabulary can be extended, and this one {kind}; add \
                 whole tokens to it, or train a new one"
            )));
        }
        let merges = match merges {
            Merges::Listed { pairs, .. } => pairs.len(),
            _ => base.tokens().iter().filter(|(_, token)| token.len() > 1).count(),
        };
        let free_ids = (ID_LIMIT - 1).saturating_sub(base.max_token_id()) as usize;
        let room = free_ids.min(MAX_MERGES - merges);
        if new_tokens > room {
            return Err(refused(format!(
                "{new_tokens} new tokens are too many; there is room for {room}"
            )));
        }
        Ok(Self { new_tokens, min_frequency: 1, max_token_bytes: MAX_TOKEN_BYTES })
    }

    /// What to tell the user, if `grown` has only `learned` of the new tokens.
    pub fn shortfall(self, learned: usize, grown: &Engine) -> Option<String> {
        let remedies = [
            (true, "train on more text"),
            (self.min_frequency > 1, "lower the smallest frequency"),
            (self.max_token_bytes < MAX_TOKEN_BYTES, "allow longer tokens"),
        ];
        let remedies = remedies.into_iter().filter_map(|(helps, remedy)| helps.then_some(remedy));
        (learned < self.new_tokens).then(|| {
            format!(
                "the text gave only {learned} of the {} tokens to learn, so the vocabulary has {} \
                 ids; {}",
                self.new_tokens,
                grown.max_token_id() + 1,
                Vec::from_iter(remedies).join(", or ")
            )
        })
    }
}

/// Returns `base` with the new tokens. `learned` counts them as they come.
pub(crate) fn grow(
    base: &Engine,
    census: Census,
    goal: Goal,
    learned: &Cell<usize>,
) -> Result<Definition> {
    let cells = Cells::new(base, census.finish()?)?;
    let mut learner = Learner::new(cells, goal.min_frequency, goal.new_tokens)?;
    let mut new = NewTokens { base, tokens: Vec::new(), pairs: Vec::new() };
    while new.tokens.len() < goal.new_tokens
        && let Some(best) = learner.take_best()?
    {
        let Pair { left, right } = best.pair();
        let halves = [left, right].map(|id| new.bytes(id));
        if halves[0].len() + halves[1].len() > goal.max_token_bytes.min(MAX_TOKEN_BYTES) {
            continue;
        }
        let token = halves.concat();
        if !is_taken(base, &token) {
            memory::push(&mut new.tokens, token)?;
            memory::push(&mut new.pairs, [left, right])?;
            learner.merge(best)?;
            learned.set(new.tokens.len());
        }
    }
    drop(learner);
    new.into_definition()
}

/// Whether `base` has this token already. An added token counts too if it has the text that a
/// `tokenizer.json` would write for this one, because that file has one id for each text.
fn is_taken(base: &Engine, token: &[u8]) -> bool {
    base.token_id(token).is_some() || base.pipeline.added.get(&byte_level::encode(token)).is_some()
}

struct NewTokens<'a> {
    base: &'a Engine,
    tokens: Vec<Vec<u8>>,
    /// The merge that makes each token.
    pairs: Vec<[u32; 2]>,
}

impl NewTokens<'_> {
    fn first_id(&self) -> u32 {
        self.base.max_token_id() + 1
    }

    fn bytes(&self, id: u32) -> &[u8] {
        match id.checked_sub(self.first_id()) {
            Some(index) => &self.tokens[index as usize],
            None => self.base.tokens().get(id).unwrap_or_default(),
        }
    }

    fn into_definition(self) -> Result<Definition> {
        let (old, bpe) = (&self.base.definition, bpe_of(self.base)?);
        let mut tokens = TokensBuilder::default();
        let new = (self.first_id()..).zip(self.tokens.iter().map(Vec::as_slice));
        for (id, token) in old.tokens.iter().chain(new) {
            tokens.push(token, id.into(), 0)?;
        }
        let listed = |old_pairs: &[[u32; 2]]| Merges::Listed {
            pairs: [old_pairs, &self.pairs].concat().into(),
            whole_pieces_first: bpe.merges.whole_pieces_first(),
        };
        let merges = match &bpe.merges {
            Merges::Listed { pairs, .. } => listed(pairs),
            // By rank, any two tokens merge if they spell a third. A new token could then become a
            // half of an old one that merging did not reach before.
            _ if bpe.longest_unreachable > 0 => {
                let pairs = bpe.merge_list(&self.base.tables.lexicon, &old.rules.alphabet)?;
                listed(&pairs.ok_or_else(lacks_bytes)?)
            }
            by_rank => by_rank.clone(),
        };
        Definition { tokens: tokens.finish()?, model: Model::Bpe(merges), ..old.clone() }
            .canonical()
    }
}

fn lacks_bytes() -> Error {
    Error::Unsupported(
        "this vocabulary merges bytes that have no token, so it cannot be extended; give every \
         single byte a rank"
            .into(),
    )
}

fn bpe_of(engine: &Engine) -> Result<&BpeTables> {
    match &engine.tables.model {
        ModelTables::Bpe(bpe) => Ok(bpe),
        ModelTables::WordPiece(_) | ModelTables::Unigram(_) => Err(Error::Unsupported(format!(
            "only a BPE can be extended, and this is a {} model; add whole tokens to it instead",
            engine.definition.model.name()
        ))),
    }
}
