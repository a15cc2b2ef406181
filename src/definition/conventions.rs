//! The behaviours in which tokenizer libraries differ, each under its own name. Code that encodes or
//! decodes asks for the behaviour, and never for the library.

use super::steps::{Behavior, Delimiter, Regex, SplitStep, Syntax};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Conventions {
    /// The syntax of a [`SplitStep::Pattern`].
    pub pattern_syntax: Syntax,
    /// Whether the text between the matches of such a pattern is dropped. If not, it makes pieces.
    pub drops_unmatched_text: bool,
    /// The version of Unicode that says what a digit is, and what lower case is.
    pub edition: Edition,
    /// Whether an atom that has no token is an error. If not, it is dropped before the model sees
    /// the piece. Neither happens if there is an unknown token.
    pub fails_on_unknown_atoms: bool,
    pub token_search: TokenSearch,
    /// Whether a normalized added token is written as it appears in the normalized text. If not, its
    /// own text is normalized first.
    pub writes_tokens_normalized: bool,
    /// Whether an added token decodes as byte-level letters where it can, so that `Ġ` is a space.
    pub decodes_added_as_letters: bool,
    /// Whether an added token that has the id of an ordinary one must also have its bytes.
    pub checks_shared_ids: bool,
    /// Whether one invalid byte token makes U+FFFD of the whole run of byte tokens that it is in.
    pub spoils_byte_runs: bool,
    /// Whether a space that a chat template writes after a token is the prefix of the next text.
    pub template_space_is_prefix: bool,
    /// Whether a file may leave its start and end tokens to be guessed. If not, it names them, or is
    /// known by its contents.
    pub leaves_roles_open: bool,
    /// Whether a character map replaces a short grapheme cluster whole, by the shortest key that it
    /// starts with. If not, the longest key at each place is replaced.
    pub maps_graphemes: bool,
    /// Whether a Unigram model sums its scores as `f32`. If not, it sums them as `f64`.
    pub rounds_scores: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Edition {
    Unicode17,
    Unicode18,
}

impl Edition {
    /// The version of Unicode that tokenizers normalizes by, in its release that has this edition.
    pub fn of_normal_forms(self) -> u8 {
        if self == Self::Unicode17 { 9 } else { 17 }
    }
}

/// Where the search for added tokens goes on after a match.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum TokenSearch {
    /// One byte into the match. So every token is considered, even inside another.
    Overlapping,
    /// After the longest match, even if that is rejected. The next token may start in white space
    /// that this one stripped.
    AfterMatch,
    /// Like `AfterMatch`, but also after the white space that the token stripped. Of a match that is
    /// rejected for touching a word, only one byte is skipped.
    AfterStripped,
}

impl Conventions {
    pub const TIKTOKEN: Self = Self {
        pattern_syntax: Syntax::Fancy,
        drops_unmatched_text: true,
        edition: Edition::Unicode17,
        fails_on_unknown_atoms: true,
        token_search: TokenSearch::Overlapping,
        writes_tokens_normalized: false,
        decodes_added_as_letters: false,
        checks_shared_ids: false,
        spoils_byte_runs: true,
        template_space_is_prefix: false,
        leaves_roles_open: false,
        maps_graphemes: true,
        rounds_scores: false,
    };

    pub const TOKENIZERS: Self = Self {
        pattern_syntax: Syntax::Oniguruma,
        drops_unmatched_text: false,
        fails_on_unknown_atoms: false,
        token_search: TokenSearch::AfterMatch,
        decodes_added_as_letters: true,
        checks_shared_ids: true,
        leaves_roles_open: true,
        ..Self::TIKTOKEN
    };

    pub const TOKENIZERS_1: Self = Self {
        edition: Edition::Unicode18,
        token_search: TokenSearch::AfterStripped,
        decodes_added_as_letters: false,
        checks_shared_ids: false,
        ..Self::TOKENIZERS
    };

    pub const SENTENCEPIECE: Self = Self {
        edition: Edition::Unicode17,
        writes_tokens_normalized: true,
        spoils_byte_runs: false,
        template_space_is_prefix: true,
        leaves_roles_open: false,
        maps_graphemes: false,
        rounds_scores: true,
        ..Self::TOKENIZERS_1
    };

    /// What `step` does, if it is a split by a regex.
    pub fn delimiter_of(&self, step: &SplitStep) -> Option<Delimiter> {
        let digit = || {
            let of_17 = r"\p{N}\x{11de0}-\x{11de9}\x{16ff4}-\x{16ff6}";
            let newer = match self.edition {
                Edition::Unicode17 => "",
                Edition::Unicode18 => r"\x{1246f}\x{12475}-\x{1247f}\x{12550}-\x{12686}",
            };
            Regex::fancy(&format!("[{of_17}{newer}]"))
        };
        let (regex, invert, behavior) = match step {
            SplitStep::Delimiter(delimiter) => return Some(delimiter.clone()),
            SplitStep::Pattern(text) => {
                let regex = Regex { text: text.clone(), syntax: self.pattern_syntax };
                match self.drops_unmatched_text {
                    true => (regex, true, Behavior::Removed),
                    false => (regex, false, Behavior::Isolated),
                }
            }
            SplitStep::Digits { individually: true } => (digit(), false, Behavior::Isolated),
            SplitStep::Digits { .. } => (digit(), false, Behavior::Contiguous),
            _ => return None,
        };
        Some(Delimiter { regex, invert, behavior })
    }
}
