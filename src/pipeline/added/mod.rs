//! Finds special tokens and other added tokens. They are cut out of a text before it is split, so
//! they never take part in a merge.

mod finder;
mod reach;
mod search;

use std::ops::Range;

use once_cell::race::OnceBox;

use super::gate::Gate;
use super::normalizer::Normalizer;
use super::policy::SpecialPolicy;
use super::stretch::Origin;
use crate::definition::{
    AddedToken, Alphabet, Definition, Model, NormalStep, Rules, TokenSearch, byte_level,
};
use crate::error::{Error, Result, excerpt, invalid, refused};
use finder::{Sought, TokenFinder};
use reach::Reach;

pub(crate) use finder::Part;

/// When a token is searched for: in the raw text, or after normalization.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Raw,
    Normalized,
}

pub(crate) struct AddedTokens {
    search: TokenSearch,
    splits_special: bool,
    /// One for each [`Phase`].
    finders: [TokenFinder; 2],
    /// The bytes that each id decodes to, sorted by id. If two tokens share an id, the one whose
    /// text sorts first is kept.
    decoded: Vec<(u32, Vec<u8>)>,
    adds_prefix: bool,
    reach: OnceBox<Reach>,
}

impl AddedTokens {
    /// `splitter_adds_spaces` says whether the text after a token may get a space when it is split.
    pub fn new(
        definition: &Definition,
        normalizer: &Normalizer,
        splitter_adds_spaces: bool,
    ) -> Result<Self> {
        let (rules, conventions) = (&definition.rules, definition.rules.conventions());
        let sought = |token: &AddedToken| {
            let text = match token.normalized {
                false => token.text.as_str().into(),
                true if conventions.writes_tokens_normalized => {
                    rules.alphabet.unmarked(&token.text)
                }
                true => normalizer.normalize(&token.text, Origin::Start)?,
            };
            if text.is_empty() {
                let text = excerpt(token.text.as_bytes());
                return Err(invalid(format!("the normalizer erases the token {text}; remove it")));
            }
            Ok(Sought { token: token.clone(), text: text.into_owned() })
        };
        let tokens = rules.added.iter().map(sought).collect::<Result<Vec<_>>>()?;
        if conventions.checks_shared_ids {
            tokens.iter().try_for_each(|sought| check_id(sought, definition))?;
        }
        let finders = [false, true].map(|normalized| {
            let tokens = tokens.iter().filter(|sought| sought.token.normalized == normalized);
            let are_spaces_marked = normalized && rules.normalize.contains(&NormalStep::MarkSpaces);
            TokenFinder::new(tokens.cloned().collect(), are_spaces_marked)
        });

        let bytes = |Sought { token, text }: &Sought| match token.verbatim {
            true => (token.id, text.as_bytes().to_vec()),
            false => (token.id, bytes_of(text, rules)),
        };
        let mut decoded: Vec<_> = (tokens.iter().map(bytes))
            .chain(rules.decode_only.iter().map(|(id, text)| (*id, bytes_of(text, rules))))
            .chain(rules.byte_tokens.iter().map(|&(id, byte)| (id, vec![byte])))
            .collect();
        decoded.sort_by_key(|&(id, _)| id);
        decoded.dedup_by_key(|&mut (id, _)| id);
        let adds_prefix = splitter_adds_spaces || normalizer.prepends();
        let (search, splits_special) = (conventions.token_search, rules.splits_special);
        Ok(Self { search, splits_special, finders, decoded, adds_prefix, reach: OnceBox::new() })
    }

    pub fn decoded(&self, id: u32) -> Option<&[u8]> {
        let at = self.decoded.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(&self.decoded[at].1)
    }

    pub fn largest_id(&self) -> Option<u32> {
        self.decoded.last().map(|&(id, _)| id)
    }

    /// Whether cutting a text between these characters could change which added tokens are found.
    pub fn reach_across(&self, before: char, after: char) -> bool {
        let tokens = self.finders.iter().flat_map(|finder| &finder.tokens);
        self.reach
            .get_or_init(|| Box::new(Reach::of(tokens, self.adds_prefix)))
            .crosses(before, after)
    }

    pub fn get(&self, text: &str) -> Option<&AddedToken> {
        let [raw, normalized] = &self.finders;
        let mut normalized = normalized.tokens.iter().map(|sought| &sought.token);
        raw.get(text).or_else(|| normalized.find(|token| token.text == text))
    }

    pub fn special_id(&self, text: &str) -> Option<u32> {
        self.get(text).filter(|token| token.special).map(|token| token.id)
    }

    /// Fails if `policy` names a token that is not special. Such a name is most likely a typo.
    pub fn check(&self, policy: &SpecialPolicy) -> Result<()> {
        match policy.named_tokens().find(|name| self.special_id(name).is_none()) {
            None => Ok(()),
            Some(name) => Err(refused(format!(
                "{name:?} is not a special token of this tokenizer; check its spelling"
            ))),
        }
    }

    /// Like [`Self::check`], but accepts any added token.
    #[cfg(feature = "chat")]
    pub fn check_added(&self, policy: &SpecialPolicy) -> Result<()> {
        if policy.named_tokens().all(|name| self.get(name).is_some()) {
            Ok(())
        } else {
            self.check(policy)
        }
    }

    /// Visits the tokens of `phase` in `text`, and the text between them, in order.
    #[inline]
    pub fn for_each_part<E: From<Error>>(
        &self,
        phase: Phase,
        text: &str,
        gate: &impl Gate,
        visit: &mut impl FnMut(Part, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let finder = &self.finders[phase as usize];
        if finder.are_all_special && gate.hides_special_tokens() || !finder.may_occur_in(text) {
            return visit(Part::Text, 0..text.len());
        }
        finder.for_each_part(self.search, self.splits_special, text, gate, visit)
    }
}

/// What an added token decodes to.
fn bytes_of(text: &str, rules: &Rules) -> Vec<u8> {
    match rules.alphabet {
        Alphabet::Characters { .. } => rules.alphabet.unmarked(text).as_bytes().to_vec(),
        _ if rules.conventions().decodes_added_as_letters => {
            byte_level::decode(text).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    }
}

/// An added token may share its id with an ordinary token only if both decode to the same bytes.
fn check_id(Sought { token, text }: &Sought, definition: &Definition) -> Result<()> {
    match definition.tokens.get(token.id) {
        // WordPiece and Unigram list their added tokens as they are written.
        Some(bytes)
            if !matches!(definition.model, Model::Bpe(_)) && bytes == token.text.as_bytes() =>
        {
            Ok(())
        }
        Some(bytes) if bytes != bytes_of(text, &definition.rules) => Err(invalid(format!(
            "`added_tokens` gives {} the id {}, which in the vocabulary is another text; \
             number the vocabulary without gaps, and write added tokens normalized",
            excerpt(token.text.as_bytes()),
            token.id,
        ))),
        _ => Ok(()),
    }
}
