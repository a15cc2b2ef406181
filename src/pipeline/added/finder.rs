//! Searches a text for one set of added tokens. Where tokens overlap, a [`TokenSearch`] says
//! which of them count.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::search::Search;
use crate::definition::{AddedToken, TokenSearch};
use crate::error::{Error, Result};
use crate::pipeline::gate::Gate;
use crate::pipeline::policy::Action;
use crate::pipeline::unicode::{class_of, is_word_character};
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

pub(super) struct TokenFinder {
    /// Sorted by text.
    pub tokens: Vec<Sought>,
    /// For each token, the index of the longest other token that is a prefix of it.
    prefixes: Vec<Option<usize>>,
    pub are_all_special: bool,
    /// Whether a space in the text stands for a mark, which is not white space.
    are_spaces_marked: bool,
    /// The first byte of all the tokens, if they have the same, as they often have `<`.
    first_byte: Option<u8>,
    search: OnceBox<Search>,
}

impl TokenFinder {
    pub fn new(mut tokens: Vec<Sought>, are_spaces_marked: bool) -> Self {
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
        let [first, last] =
            [tokens.first(), tokens.last()].map(|sought| sought?.text.bytes().next());
        let (first_byte, search) = (first.filter(|_| first == last), OnceBox::new());
        Self { tokens, prefixes, are_all_special, are_spaces_marked, first_byte, search }
    }

    /// If this is false, `text` has no token. On a short text it is much quicker than a search.
    #[inline]
    pub fn may_occur_in(&self, text: &str) -> bool {
        const SHORT: usize = 1 << 10;
        let occurs = |byte| text.len() > SHORT || memchr::memchr(byte, text.as_bytes()).is_some();
        !self.tokens.is_empty() && self.first_byte.is_none_or(occurs)
    }

    pub fn get(&self, text: &str) -> Option<&AddedToken> {
        let at = self.tokens.binary_search_by(|sought| sought.text.as_str().cmp(text)).ok()?;
        Some(&self.tokens[at].token)
    }

    fn search(&self) -> Result<&Search> {
        let texts = || Vec::from_iter(self.tokens.iter().map(|sought| sought.text.as_bytes()));
        self.search.get_or_try_init(|| Search::new(&texts()).map(Box::new))
    }

    /// Token `index`, then each token that is a prefix of it, longest first.
    fn with_prefixes(&self, index: usize) -> impl Iterator<Item = &Sought> {
        std::iter::successors(Some(index), |&index| self.prefixes[index]).map(|i| &self.tokens[i])
    }

    pub fn for_each_part<E: From<Error>>(
        &self,
        search: TokenSearch,
        splits_special: bool,
        text: &str,
        gate: &impl Gate,
        visit: &mut dyn FnMut(Part, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let texts = self.search()?;
        let skips_stripped = search == TokenSearch::AfterStripped;
        let (mut from, mut done) = (0, 0);
        while let Some(found) = texts.find(text, from) {
            let (candidates, next) = match search {
                TokenSearch::Overlapping => (usize::MAX, found.start() + 1),
                TokenSearch::AfterMatch | TokenSearch::AfterStripped => (1, found.end()),
            };
            interrupt::poll(next - std::mem::replace(&mut from, next))?;
            let mut chosen = None;
            for Sought { token, text: spelled } in
                self.with_prefixes(found.pattern().as_usize()).take(candidates)
            {
                let range = found.start()..found.start() + spelled.len();
                match gate.action(token, || Ok(range.clone()))? {
                    Action::AsText => {}
                    _ if splits_special && token.special && !gate.names(token) => {}
                    _ if token.single_word && touches_word(text, &range) => {
                        from = if skips_stripped { range.start + 1 } else { from };
                    }
                    Action::Refuse => Err(Error::RefusedSpecial { token: token.text.clone() })?,
                    Action::Allow if search == TokenSearch::AfterMatch || range.start >= done => {
                        chosen.get_or_insert((token, range));
                    }
                    Action::Allow => {}
                }
            }
            if let Some((token, range)) = chosen {
                let range = self.with_white_space(token, text, range, done);
                from = if skips_stripped { range.end } else { from };
                // The previous token may have stripped all of this one.
                if range.is_empty() {
                    continue;
                }
                if done < range.start {
                    visit(Part::Text, done..range.start)?;
                }
                done = range.end;
                visit(Part::Token(token.id), range)?;
            }
        }
        visit(Part::Text, done..text.len())
    }

    /// Widens `range` over the white space that `token` strips on either side. The text before `done`
    /// has already been consumed.
    fn with_white_space(
        &self,
        token: &AddedToken,
        text: &str,
        range: Range<usize>,
        done: usize,
    ) -> Range<usize> {
        let is_white_space =
            |c| class_of(c).is_white_space() && !(self.are_spaces_marked && c == ' ');
        let Range { mut start, mut end } = range;
        if token.lstrip {
            start = done + text[done..start.max(done)].trim_end_matches(is_white_space).len();
        }
        if token.rstrip {
            // Skip the white space that the previous token consumed. Scanning it again would make a run
            // of such tokens quadratic.
            end = text.len() - text[end.max(done)..].trim_start_matches(is_white_space).len();
        }
        start..end
    }
}

fn touches_word(text: &str, range: &Range<usize>) -> bool {
    text[..range.start].ends_with(is_word_character)
        || text[range.end..].starts_with(is_word_character)
}
