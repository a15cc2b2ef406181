//! Watches a growing text for stop strings. It holds back the longest end of the text that may begin
//! one, so no part of a stop string is ever given out.

use std::collections::VecDeque;

use crate::error::{Result, refused};

#[derive(Clone, Debug, Default)]
pub(super) struct Stops {
    matchers: Vec<StopMatcher>,
    held: VecDeque<char>,
    /// The index of the matcher whose string was found.
    found: Option<usize>,
}

impl Stops {
    pub fn new(strings: impl IntoIterator<Item = String>) -> Result<Self> {
        let matchers = strings.into_iter().enumerate().map(|(index, string)| match &*string {
            "" => Err(refused(format!("the stop string at index {index} is empty; remove it"))),
            _ => Ok(StopMatcher::new(string)),
        });
        Ok(Self { matchers: matchers.collect::<Result<_>>()?, ..Self::default() })
    }

    pub fn found(&self) -> Option<&str> {
        self.found.map(|index| &*self.matchers[index].string)
    }

    /// Takes the next part of the text, and returns what can be given out now. If the part completes
    /// several stop strings, the one that starts first wins, and then the shortest.
    pub fn pass(&mut self, part: String) -> String {
        if self.matchers.is_empty() {
            return part;
        }
        let mut first: Option<(usize, usize)> = None;
        for character in part.chars() {
            self.held.push_back(character);
            for (index, matcher) in self.matchers.iter_mut().enumerate() {
                let is_whole = matcher.advance(character);
                let start = self.held.len() - matcher.matched;
                if is_whole && first.is_none_or(|(earliest, _)| start < earliest) {
                    first = Some((start, index));
                }
            }
        }
        if let Some((start, index)) = first {
            self.found = Some(index);
            return self.held.drain(..).take(start).collect();
        }
        let unsure = self.matchers.iter().map(|matcher| matcher.matched).max().unwrap_or(0);
        self.held.drain(..self.held.len() - unsure).collect()
    }

    /// Ends the text, and returns what was held back.
    pub fn release(&mut self) -> impl Iterator<Item = char> {
        self.matchers.iter_mut().for_each(|matcher| matcher.matched = 0);
        self.held.drain(..)
    }
}

/// Finds one string with the Knuth-Morris-Pratt algorithm, so no character is read twice.
#[derive(Clone, Debug)]
struct StopMatcher {
    string: String,
    characters: Vec<char>,
    /// For the first `n` characters, the length of the longest shorter prefix that they end with.
    fallbacks: Vec<usize>,
    /// How many of the string's first characters the text ends with.
    matched: usize,
}

impl StopMatcher {
    fn new(string: String) -> Self {
        let characters = string.chars().collect();
        let mut matcher = Self { string, characters, fallbacks: vec![0, 0], matched: 0 };
        for index in 1..matcher.characters.len() {
            matcher.advance(matcher.characters[index]);
            matcher.fallbacks.push(matcher.matched);
        }
        Self { matched: 0, ..matcher }
    }

    /// Reads one more character, and returns whether the text now ends with the whole string.
    fn advance(&mut self, character: char) -> bool {
        let continues = |matched| self.characters.get(matched) == Some(&character);
        while self.matched > 0 && !continues(self.matched) {
            self.matched = self.fallbacks[self.matched];
        }
        self.matched += usize::from(continues(self.matched));
        self.matched == self.characters.len()
    }
}
