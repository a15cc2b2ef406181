//! Searches a text for one set of added tokens. Where tokens overlap, it picks the same ones as the
//! dialect's own library, tiktoken or tokenizers.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use once_cell::race::OnceBox;

use crate::definition::{AddedToken, Dialect};
use crate::error::{Error, Result, invalid};
use crate::pipeline::policy::{Action, SpecialPolicy};
use crate::pipeline::unicode::{Class, class_of, is_word_character};
use crate::sys::interrupt;

/// What a range of the text holds: ordinary text, or the added token with this id.
pub(crate) enum Part {
    Text,
    Token(u32),
}

/// An added token, and the text to search for. That is the token's own text, normalized if the
/// token asks for it.
#[derive(Clone)]
pub(super) struct Sought {
    pub token: AddedToken,
    pub text: String,
}

pub(super) struct Finder {
    /// Sorted by text.
    pub tokens: Vec<Sought>,
    /// For each token, the index of the longest other token that is a prefix of it.
    prefixes: Vec<Option<usize>>,
    pub are_all_special: bool,
    automaton: OnceBox<AhoCorasick>,
}

impl Finder {
    pub fn new(mut tokens: Vec<Sought>) -> Self {
        tokens.sort_by(|a, b| a.text.cmp(&b.text));
        // The tokens are sorted. So if one token is a prefix of this one, it is either the previous
        // token or a prefix of the previous token.
        let mut prefixes: Vec<Option<usize>> = Vec::with_capacity(tokens.len());
        for (index, Sought { text, .. }) in tokens.iter().enumerate() {
            let mut candidates = std::iter::successors(index.checked_sub(1), |&i| prefixes[i]);
            let prefix = candidates.find(|&i| text.starts_with(&tokens[i].text));
            prefixes.push(prefix);
        }
        let are_all_special = tokens.iter().all(|sought| sought.token.special);
        Self { tokens, prefixes, are_all_special, automaton: OnceBox::new() }
    }

    pub fn get(&self, text: &str) -> Option<&AddedToken> {
        let at = self.tokens.binary_search_by(|sought| sought.text.as_str().cmp(text)).ok()?;
        Some(&self.tokens[at].token)
    }

    fn automaton(&self) -> Result<&AhoCorasick> {
        self.automaton.get_or_try_init(|| {
            let patterns = self.tokens.iter().map(|sought| &sought.text);
            let built =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns);
            built.map(Box::new).map_err(|cause| invalid(format!("too many added tokens: {cause}")))
        })
    }

    /// Token `index`, then each token that is a prefix of it, longest first.
    fn with_prefixes(&self, index: usize) -> impl Iterator<Item = &Sought> {
        std::iter::successors(Some(index), |&index| self.prefixes[index]).map(|i| &self.tokens[i])
    }

    pub fn for_each_part<E: From<Error>>(
        &self,
        dialect: Dialect,
        text: &str,
        policy: &SpecialPolicy,
        visit: &mut dyn FnMut(Part, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let automaton = self.automaton()?;
        let (mut from, mut done) = (0, 0);
        while let Some(found) = automaton.find(Input::new(text).range(from..)) {
            // tiktoken finds every token that is allowed or refused, even inside another token.
            // tokenizers considers only the longest match. If it rejects that match, it skips all
            // of it.
            let (candidates, next) = match dialect {
                Dialect::Tiktoken => (usize::MAX, found.start() + 1),
                Dialect::Tokenizers => (1, found.end()),
            };
            interrupt::poll(next - std::mem::replace(&mut from, next))?;
            let mut chosen = None;
            for Sought { token, text: spelled } in
                self.with_prefixes(found.pattern().as_usize()).take(candidates)
            {
                let range = found.start()..found.start() + spelled.len();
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

/// Widens `range` over the white space that `token` strips on either side. The text before `done`
/// has already been consumed.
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
        // Skip the white space that the previous token consumed. Scanning it again would make a run
        // of such tokens quadratic.
        end = text.len() - text[end.max(done)..].trim_start_matches(is_white_space).len();
    }
    start..end
}
