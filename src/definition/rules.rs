//! Everything in a definition except its tokens and merges.

use crate::error::{Result, excerpt, invalid};

/// The largest id allowed. Ids must fit in the signed 32-bit integers that Arrow and PyTorch use.
pub(crate) const MAX_ID: u32 = i32::MAX as u32;

/// Whose behaviour to follow where tiktoken and Hugging Face's tokenizers differ:
///
/// |                            | tiktoken           | tokenizers               |
/// |----------------------------|--------------------|--------------------------|
/// | Regex syntax               | fancy-regex        | Oniguruma                |
/// | Text that no match covers  | dropped            | a piece                  |
/// | A byte with no token       | an error           | dropped                  |
/// | Overlapping added tokens   | each is considered | the longest hides others |
/// | An added token decodes as  | UTF-8              | byte-level letters       |
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Dialect {
    #[default]
    Tiktoken,
    Tokenizers,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Form {
    Nfc,
    Nfkc,
}

/// The Unicode normalization that a text gets before it is split.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Normalization {
    pub form: Form,
    /// The major version of Unicode, within [`Normalization::VERSIONS`].
    pub unicode: u8,
}

impl Normalization {
    pub const VERSIONS: std::ops::RangeInclusive<u8> = 9..=16;
}

/// One step of splitting. It is applied to each piece that the earlier steps produced.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum SplitStep {
    Pattern(String),
    /// Splits digits off from other text. Each run of digits becomes a piece, or each single digit
    /// if `individually` is set.
    Digits {
        individually: bool,
    },
    /// Puts a space before a piece that does not start with one.
    PrefixSpace,
    /// Splits at delimiters. The delimiters are the matches of `pattern`, or the text between the
    /// matches if `invert` is set.
    Delimiter {
        pattern: String,
        invert: bool,
        behavior: Behavior,
    },
}

/// What happens to a delimiter after a split. The names are those of Hugging Face's tokenizers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Behavior {
    Removed,
    /// Each run of adjacent delimiters becomes one piece.
    Contiguous,
    MergedWithPrevious,
    MergedWithNext,
}

impl Behavior {
    /// Every behavior. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 4] =
        [Self::Removed, Self::Contiguous, Self::MergedWithPrevious, Self::MergedWithNext];
}

/// A token that is found by searching the text before it is split. Merging plays no part in this.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct AddedToken {
    pub id: u32,
    pub text: String,
    /// Whether each call's `SpecialPolicy` decides how to treat this token. A token that is not
    /// special is always recognized.
    pub special: bool,
    /// Whether it is searched for in the normalized text, instead of the original text.
    pub normalized: bool,
    /// Whether it matches only if there is no word character directly before or after it.
    pub single_word: bool,
    /// Whether a match also consumes the white space before it.
    pub lstrip: bool,
    /// Whether a match also consumes the white space after it.
    pub rstrip: bool,
}

/// The ids that a model expects around each sequence.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Template {
    pub prefix: Vec<u32>,
    pub suffix: Vec<u32>,
}

impl Template {
    pub fn starting_with(bos: Option<u32>) -> Self {
        Self { prefix: bos.into_iter().collect(), suffix: Vec::new() }
    }
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Rules {
    pub dialect: Dialect,
    pub normalization: Option<Normalization>,
    pub split: Vec<SplitStep>,
    /// Sorted by id, then by text.
    pub added: Vec<AddedToken>,
    /// Ids that can be decoded but that encoding never produces, each with its text. Sorted by id.
    pub decode_only: Vec<(u32, String)>,
    pub template: Template,
}

impl Rules {
    /// The rules of a tiktoken encoding.
    pub fn tiktoken(pattern: &str, specials: impl IntoIterator<Item = (String, u32)>) -> Self {
        let special = |(text, id)| AddedToken { id, text, special: true, ..AddedToken::default() };
        Self {
            split: vec![SplitStep::Pattern(pattern.to_owned())],
            added: specials.into_iter().map(special).collect(),
            ..Self::default()
        }
    }

    /// Sorts the lists into their canonical order, and validates them.
    pub(super) fn canonical(mut self) -> Result<Self> {
        /// Splitting recurses once for each step, so this limit bounds the depth of the stack.
        const MAX_STEPS: usize = 64;
        if self.split.len() > MAX_STEPS {
            let steps = self.split.len();
            return Err(invalid(format!(
                "there are {steps} split steps; the limit is {MAX_STEPS}"
            )));
        }
        self.added.sort_by(|a, b| a.text.cmp(&b.text));
        if let Some([token, _]) = self.added.array_windows().find(|[a, b]| a.text == b.text) {
            let text = excerpt(token.text.as_bytes());
            return Err(invalid(format!(
                "duplicate special token {text}; each may appear only once"
            )));
        }
        self.added.sort_by_key(|token| token.id);
        self.decode_only.sort();
        let added = self.added.iter().map(|token| (token.id, &token.text));
        for (id, text) in added.chain(self.decode_only.iter().map(|(id, text)| (*id, text))) {
            if text.is_empty() {
                return Err(invalid(format!("the special token with id {id} is empty; remove it")));
            }
            if id > MAX_ID {
                let text = excerpt(text.as_bytes());
                return Err(invalid(format!(
                    "the id {id} of {text} is above the limit of {MAX_ID}"
                )));
            }
        }
        Ok(self)
    }
}
