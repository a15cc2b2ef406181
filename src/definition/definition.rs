//! A complete definition, and the checks that its parts suit each other.

use super::alphabet::Alphabet;
use super::description::Description;
use super::merges::Merges;
use super::model::{Model, Score, Unigram};
use super::ranks::Ranks;
use super::rules::Rules;
use super::tokens::{ID_LIMIT, Tokens};
use crate::error::{Result, invalid};

/// A tokenizer as plain data. The tokens, the model and the rules decide its ids, and the description
/// does not. It is kept in canonical form, so equal tokenizers have equal definitions.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Definition {
    pub tokens: Tokens,
    pub model: Model,
    pub rules: Rules,
    pub description: Description,
}

impl Definition {
    /// A definition that has no description.
    pub fn new(tokens: Tokens, model: Model, rules: Rules) -> Result<Self> {
        Self { tokens, model, rules, description: Description::default() }.canonical()
    }

    pub fn of_ranks(Ranks { tokens, empty }: Ranks, mut rules: Rules) -> Result<Self> {
        rules.decode_only.extend(empty.map(|id| (id, String::new())));
        Self::new(tokens, Model::Bpe(Merges::ByRank), rules)
    }

    /// Validates the parts, and puts them in canonical form. Whoever sets a part must call this.
    pub fn canonical(self) -> Result<Self> {
        let Self { tokens, model, rules, description } = self;
        match &model {
            Model::Bpe(merges) => check_merges(merges, &tokens, &rules.alphabet)?,
            Model::WordPiece(_) => check_word_piece(&rules)?,
            Model::Unigram(unigram) => check_unigram(unigram, &tokens, &rules)?,
        }
        if let Some(id) = rules.unknown.map(|unknown| unknown.id)
            && tokens.get(id).is_none()
            && !rules.other_tokens().any(|(other, _)| other == id)
        {
            return Err(invalid(format!("the unknown token has the id {id}, which no token has")));
        }
        let rules = rules.canonical()?;
        Ok(Self { description: description.canonical(&rules), tokens, model, rules })
    }
}

fn check_merges(merges: &Merges, tokens: &Tokens, alphabet: &Alphabet) -> Result<()> {
    match (merges, alphabet) {
        (Merges::ByScore(priorities), Alphabet::Characters { .. })
            if priorities.len() == tokens.id_limit() as usize =>
        {
            Ok(())
        }
        (Merges::Listed { .. }, _) | (Merges::ByRank, Alphabet::Bytes) => Ok(()),
        _ => Err(invalid("the kind of merges does not suit the tokens")),
    }
}

fn check_word_piece(rules: &Rules) -> Result<()> {
    match (&rules.alphabet, rules.unknown) {
        (Alphabet::Characters { mark: None }, Some(_)) if rules.byte_tokens.is_empty() => Ok(()),
        _ => Err(invalid("a WordPiece model needs plain characters and an unknown token")),
    }
}

fn check_unigram(unigram: &Unigram, tokens: &Tokens, rules: &Rules) -> Result<()> {
    let Unigram { scores, unknown_score } = unigram;
    let ids = rules.byte_tokens.iter().map(|&(id, _)| id).chain([tokens.id_limit() - 1]);
    if !matches!(rules.alphabet, Alphabet::Characters { .. })
        || scores.len() > ID_LIMIT as usize
        || ids.max() >= Some(scores.len() as u32)
    {
        return Err(invalid("a Unigram model needs plain characters, and a score for each token"));
    }
    let mut all = scores.iter().chain([unknown_score]).map(|score| score.get()).enumerate();
    match all.find(|(_, score)| !(-Score::LIMIT..=Score::LIMIT).contains(score)) {
        Some((id, score)) => {
            Err(invalid(format!("the id {id} has the score {score:e}; download the model again")))
        }
        None => Ok(()),
    }
}
