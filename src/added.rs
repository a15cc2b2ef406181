//! Finds special and other added tokens, which are cut out of a text before it is split.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use once_cell::race::OnceBox;

use crate::encode::Flow;
use crate::error::{Error, Result, invalid};
use crate::interrupt;
use crate::policy::{Action, SpecialPolicy};
use crate::unicode::{Class, class_of, is_word_character};
use crate::vocab::{AddedToken, Dialect, Rules, byte_level};

/// Some tokens are looked for in the text as given, and the others once it is normalized.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Raw,
    Normalized,
}

pub(crate) enum Part {
    Text,
    Token(u32),
}

pub(crate) struct AddedTokens {
    dialect: Dialect,
    stages: [Finder; 2],
    /// What each id decodes to, by rising id. Of two tokens with one id, the first by name counts.
    decoded: Vec<(u32, Vec<u8>)>,
}

struct Finder {
    /// Each token and the text that it is found by, in the order of those texts.
    tokens: Vec<(AddedToken, String)>,
    /// For each token, the longest other one that it starts with.
    prefixes: Vec<Option<usize>>,
    are_all_special: bool,
    automaton: OnceBox<AhoCorasick>,
}

impl AddedTokens {
    pub fn new(rules: &Rules) -> Result<Self> {
        let with_pattern = |token: &AddedToken| match token.normalized {
            true => Ok((token.clone(), rules.normalize(&token.text)?.into_owned())),
            false => Ok((token.clone(), token.text.clone())),
        };
        let tokens = rules.added.iter().map(with_pattern).collect::<Result<Vec<_>>>()?;
        let stages = [false, true].map(|normalized| {
            let tokens = tokens.iter().filter(|(token, _)| token.normalized == normalized);
            Finder::new(tokens.cloned().collect())
        });

        let spelled = tokens.into_iter().map(|(token, pattern)| (token.id, pattern));
        let mut decoded: Vec<_> = spelled
            .chain(rules.decode_only.iter().cloned())
            .map(|(id, text)| match rules.dialect {
                // tokenizers reads even an added token as byte-level letters, if it can.
                Dialect::Tokenizers => (id, byte_level::decode(&text).unwrap_or(text.into_bytes())),
                Dialect::Tiktoken => (id, text.into_bytes()),
            })
            .collect();
        decoded.sort_by_key(|&(id, _)| id);
        decoded.dedup_by_key(|&mut (id, _)| id);
        Ok(Self { dialect: rules.dialect, stages, decoded })
    }

    pub fn decoded(&self, id: u32) -> Option<&[u8]> {
        let at = self.decoded.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(&self.decoded[at].1)
    }

    pub fn largest_id(&self) -> Option<u32> {
        self.decoded.last().map(|&(id, _)| id)
    }

    /// Each token, and the text that it is found by.
    pub fn patterns(&self) -> impl Iterator<Item = &(AddedToken, String)> {
        self.stages.iter().flat_map(|finder| &finder.tokens)
    }

    pub fn get(&self, text: &str) -> Option<&AddedToken> {
        let [raw, normalized] = &self.stages;
        let mut normalized = normalized.tokens.iter().map(|(token, _)| token);
        raw.get(text).or_else(|| normalized.find(|token| token.text == text))
    }

    /// Fails if `policy` names a token that is not special, which is most likely a typing slip.
    pub fn check(&self, policy: &SpecialPolicy) -> Result<()> {
        let is_special = |name: &&str| self.get(name).is_some_and(|token| token.special);
        match policy.named_tokens().find(|name| !is_special(name)) {
            None => Ok(()),
            Some(name) => Err(Error::InvalidArgument(format!(
                "{name:?} is not a special token of this tokenizer; check its spelling"
            ))),
        }
    }

    /// Visits the tokens of `stage` in `text`, and the text between them, in order.
    #[inline]
    pub fn for_each_part(
        &self,
        stage: Stage,
        text: &str,
        policy: &SpecialPolicy,
        visit: &mut impl FnMut(Part, Range<usize>) -> Flow,
    ) -> Flow {
        let finder = &self.stages[stage as usize];
        if finder.tokens.is_empty() || finder.are_all_special && policy.is_all_text() {
            return visit(Part::Text, 0..text.len());
        }
        finder.for_each_part(self.dialect, text, policy, visit)
    }
}

impl Finder {
    fn new(mut tokens: Vec<(AddedToken, String)>) -> Self {
        tokens.sort_by(|a, b| a.1.cmp(&b.1));
        // In this order, each prefix of a token is the token before it or a prefix of that one.
        let mut prefixes: Vec<Option<usize>> = Vec::with_capacity(tokens.len());
        for (index, (_, text)) in tokens.iter().enumerate() {
            let mut candidates = std::iter::successors(index.checked_sub(1), |&i| prefixes[i]);
            let prefix = candidates.find(|&i| text.starts_with(&tokens[i].1));
            prefixes.push(prefix);
        }
        let are_all_special = tokens.iter().all(|(token, _)| token.special);
        Self { tokens, prefixes, are_all_special, automaton: OnceBox::new() }
    }

    fn get(&self, pattern: &str) -> Option<&AddedToken> {
        let at = self.tokens.binary_search_by(|(_, text)| text.as_str().cmp(pattern)).ok()?;
        Some(&self.tokens[at].0)
    }

    fn automaton(&self) -> Result<&AhoCorasick> {
        self.automaton.get_or_try_init(|| {
            let patterns = self.tokens.iter().map(|(_, text)| text);
            let built =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns);
            built.map(Box::new).map_err(|cause| invalid(format!("too many added tokens: {cause}")))
        })
    }

    /// Token `index`, then each token that is a prefix of it, longest first.
    fn with_prefixes(&self, index: usize) -> impl Iterator<Item = &(AddedToken, String)> {
        std::iter::successors(Some(index), |&index| self.prefixes[index]).map(|i| &self.tokens[i])
    }

    fn for_each_part(
        &self,
        dialect: Dialect,
        text: &str,
        policy: &SpecialPolicy,
        visit: &mut dyn FnMut(Part, Range<usize>) -> Flow,
    ) -> Flow {
        let automaton = self.automaton()?;
        let (mut from, mut done) = (0, 0);
        while let Some(found) = automaton.find(Input::new(text).range(from..)) {
            // tiktoken sees each token that is allowed or refused, even inside another. tokenizers
            // sees only the longest, and passes over the whole of one that it does not take.
            let (candidates, next) = match dialect {
                Dialect::Tiktoken => (usize::MAX, found.start() + 1),
                Dialect::Tokenizers => (1, found.end()),
            };
            interrupt::poll(next - std::mem::replace(&mut from, next))?;
            let mut chosen = None;
            for (token, pattern) in self.with_prefixes(found.pattern().as_usize()).take(candidates)
            {
                let range = found.start()..found.start() + pattern.len();
                match if token.special { policy.action(&token.text) } else { Action::Allow } {
                    _ if token.single_word && touches_word(text, &range) => {}
                    Action::Refuse => Err(Error::RefusedSpecial { token: token.text.clone() })?,
                    Action::Allow if dialect == Dialect::Tokenizers || range.start >= done => {
                        chosen.get_or_insert((token, range));
                    }
                    Action::Allow | Action::AsText => {}
                }
            }
            if let Some((token, range)) = chosen {
                let range = with_white_space(token, text, range, done);
                if done < range.start {
                    visit(Part::Text, done..range.start)?;
                }
                done = range.end;
                visit(Part::Token(token.id), range)?;
            }
        }
        visit(Part::Text, done..text.len())
    }
}

fn touches_word(text: &str, range: &Range<usize>) -> bool {
    text[..range.start].ends_with(is_word_character)
        || text[range.end..].starts_with(is_word_character)
}

/// `range`, and the white space that `token` takes with it. Text before `done` is taken already.
fn with_white_space(
    token: &AddedToken,
    text: &str,
    range: Range<usize>,
    done: usize,
) -> Range<usize> {
    let is_white_space = |character| Class::is_white_space(class_of(character));
    let Range { mut start, mut end } = range;
    if token.lstrip && done < start {
        start = done + text[done..start].trim_end_matches(is_white_space).len();
    }
    if token.rstrip {
        // Skipping what the last token took keeps a run of such tokens linear.
        end = text.len() - text[end.max(done)..].trim_start_matches(is_white_space).len();
    }
    start..end
}
