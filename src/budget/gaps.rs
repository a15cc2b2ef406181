//! Rates a position in a text as a place to cut between two chunks. The rating depends only on the
//! text, not on the tokenizer.

use unicode_segmentation::GraphemeCursor;

use crate::pipeline::unicode::{Class, class_of};

/// The kinds of position between two characters, from the worst place for a cut to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    /// Inside a grapheme cluster, such as a letter with its accent, or a flag emoji.
    InCluster,
    InWord,
    /// Beside a symbol, or a letter of a script that has no spaces.
    Plausible,
    BetweenWords,
}

impl Gap {
    pub const BEST_FIRST: [Self; 4] =
        [Self::BetweenWords, Self::Plausible, Self::InWord, Self::InCluster];

    pub fn at(text: &str, at: usize) -> Self {
        let (Some(before), Some(after)) = neighbours(text, at) else { return Self::BetweenWords };
        let is_beside_space = class_of(before).is_white_space() || class_of(after).is_white_space();
        if is_beside_space
            || GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0) == Ok(true)
        {
            Self::between(before, after)
        } else {
            Self::InCluster
        }
    }

    /// Whether [`Self::at`] returns `self` for this position. That function may scan far back, as
    /// in a long run of flag emoji. So this first checks the two neighbouring characters, which
    /// rules out most positions.
    pub fn is_at(self, text: &str, at: usize) -> bool {
        match neighbours(text, at) {
            (Some(before), Some(after))
                if self != Self::InCluster && self != Self::between(before, after) =>
            {
                false
            }
            _ => self == Self::at(text, at),
        }
    }

    fn between(before: char, after: char) -> Self {
        let is_in_word = |c| matches!(class_of(c), Class::Upper | Class::Lower | Class::Number);
        match (before, after) {
            ('\r', '\n') => Self::Plausible,
            _ if class_of(before).is_white_space() || class_of(after).is_white_space() => {
                Self::BetweenWords
            }
            ('。' | '、' | '，' | '；' | '：' | '！' | '？', _) => Self::BetweenWords,
            _ if is_in_word(before) && is_in_word(after) => Self::InWord,
            _ => Self::Plausible,
        }
    }
}

fn neighbours(text: &str, at: usize) -> (Option<char>, Option<char>) {
    (text[..at].chars().next_back(), text[at..].chars().next())
}
