//! Finds the leftmost of some strings in a text, and there the longest.

use aho_corasick::{AhoCorasick, Input, Match, MatchKind, packed};

use crate::error::{Result, invalid};

/// The most bytes of a string that make its head.
const HEAD: usize = 4;

pub(super) struct Search {
    automaton: AhoCorasick,
    /// The automaton skips ahead by first bytes. Outside ASCII those say little: DeepSeek's `｜DSML｜`
    /// has that of every Chinese comma. This then finds the strings' heads, if they are few.
    heads: Option<packed::Searcher>,
}

impl Search {
    /// `strings` must be sorted.
    pub fn new(strings: &[&[u8]]) -> Result<Self> {
        let automaton =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(strings);
        let automaton =
            automaton.map_err(|cause| invalid(format!("too many added tokens: {cause}")))?;
        let mut heads =
            Vec::from_iter(strings.iter().map(|string| &string[..string.len().min(HEAD)]));
        heads.dedup();
        let is_needed = heads.iter().any(|head| head.first().is_some_and(|byte| !byte.is_ascii()));
        Ok(Self { automaton, heads: is_needed.then(|| packed::Searcher::new(heads)).flatten() })
    }

    /// The first match that starts at `from` or later.
    #[inline]
    pub fn find(&self, text: &str, mut from: usize) -> Option<Match> {
        if let Some(heads) = &self.heads {
            // Every match starts with a head, so none starts before the first head.
            from += heads.find(text.as_bytes().get(from..)?)?.start();
        }
        self.automaton.find(Input::new(text).range(from..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::text_of;

    #[test]
    fn it_finds_what_trying_each_place_finds() {
        let (mut random, alphabet) = (fastrand::Rng::with_seed(1), ['<', 'a', 'é', '｜', '，']);
        for _ in 0..500 {
            let count = random.usize(1..6);
            let mut strings =
                Vec::from_iter((0..count).map(|_| text_of(&mut random, &alphabet, 3) + "｜"));
            strings.sort();
            let search =
                Search::new(&Vec::from_iter(strings.iter().map(String::as_bytes))).unwrap();
            let text = text_of(&mut random, &alphabet, 60);
            for from in 0..=text.len() {
                let expected = (from..text.len()).find_map(|at| {
                    let here = strings
                        .iter()
                        .filter(|string| text.as_bytes()[at..].starts_with(string.as_bytes()));
                    Some(at..at + here.map(String::len).max()?)
                });
                assert_eq!(search.find(&text, from).map(|found| found.range()), expected);
            }
        }
    }
}
