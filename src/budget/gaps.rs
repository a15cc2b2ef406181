//! How good a place is for a cut between two chunks.

use unicode_segmentation::GraphemeCursor;

use crate::pipeline::unicode::{Class, class_of};

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    /// Within what is seen as one character, such as a letter and its accent, or a flag.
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

    /// Whether [`Self::at`] would give this. That may read far back, as in a long row of flags, so
    /// most places are ruled out by their two neighbours first.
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
