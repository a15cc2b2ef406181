//! Records where a cut could change how an added token matches. That is inside the token, or at an
//! edge where the token looks at its neighbour. A text is never cut at such a place.

use rustc_hash::FxHashSet;

use super::finder::Sought;
use crate::pipeline::unicode::class_of;

#[derive(Default)]
pub(super) struct Reach {
    /// Every pair of adjacent characters inside a token.
    between: FxHashSet<[char; 2]>,
    /// The first character of each token that looks at the text before it.
    before: FxHashSet<char>,
    /// The last character of each token that looks at the text after it, or changes it.
    after: FxHashSet<char>,
    /// Whether some token takes the white space beside it.
    strips: bool,
}

impl Reach {
    /// `adds_prefix` says whether the text after a token gets a prefix, such as a space.
    pub fn of<'a>(tokens: impl Iterator<Item = &'a Sought>, adds_prefix: bool) -> Self {
        let mut reach = Self::default();
        for Sought { token, text } in tokens {
            let pairs = text.chars().zip(text.chars().skip(1));
            reach.between.extend(pairs.map(<[char; 2]>::from));
            if token.lstrip || token.single_word {
                reach.before.extend(text.chars().next());
            }
            reach.strips |= token.lstrip || token.rstrip;
            if token.rstrip || token.single_word || adds_prefix {
                reach.after.extend(text.chars().next_back());
            }
        }
        reach
    }

    pub fn crosses(&self, before: char, after: char) -> bool {
        self.between.contains(&[before, after])
            || self.before.contains(&after)
            || self.after.contains(&before)
            || self.strips && class_of(before).is_white_space()
    }
}
