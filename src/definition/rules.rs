//! Everything in a definition except its tokens and merges.

use super::alphabet::{Alphabet, Unknown};
use super::chat_templates::ChatTemplates;
use super::decoding::Decoding;
use super::description::Description;
use super::roles::{Markers, Roles, may_end_a_text};
use super::steps::{Behavior, Delimiter, NormalStep, Regex, SplitStep, Syntax};
use crate::error::{Result, excerpt, invalid};

/// The largest id allowed. Ids must fit in the signed 32-bit integers that Arrow and PyTorch use.
pub(crate) const MAX_ID: u32 = i32::MAX as u32;

/// Whose behaviour to follow where the libraries differ:
///
/// |                            | tiktoken           | tokenizers               |
/// |----------------------------|--------------------|--------------------------|
/// | Regex syntax               | fancy-regex        | Oniguruma                |
/// | Text that no match covers  | dropped            | a piece                  |
/// | An atom with no token      | an error           | dropped, or unknown      |
/// | Overlapping added tokens   | each is considered | the longest hides others |
/// | An added token decodes as  | UTF-8              | byte-level letters       |
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Dialect {
    #[default]
    Tiktoken,
    Tokenizers,
    /// tokenizers from version 1.0. An added token decodes as UTF-8. The search for the next one
    /// starts after any white space that the last one stripped.
    Tokenizers1,
    /// Like `Tokenizers1`, with two differences. A normalized token is written as it appears in the
    /// normalized text. Among byte tokens, only the invalid ones decode as U+FFFD.
    SentencePiece,
}

impl Dialect {
    /// Every dialect. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 4] =
        [Self::Tiktoken, Self::Tokenizers, Self::Tokenizers1, Self::SentencePiece];

    pub fn syntax(self) -> Syntax {
        if self == Self::Tiktoken { Syntax::Fancy } else { Syntax::Oniguruma }
    }

    /// Whether a file of this library may leave its start and end tokens to be guessed. The others
    /// name them, or are known by their contents.
    pub fn leaves_roles_open(self) -> bool {
        matches!(self, Self::Tokenizers | Self::Tokenizers1)
    }

    /// What `step` does in this dialect, if it is a split by a regex.
    pub fn delimiter_of(self, step: &SplitStep) -> Option<Delimiter> {
        // tokenizers' digits are the `\p{N}` of Unicode 17, and of Unicode 18 from its version 1.0.
        let digit = || {
            let of_17 = r"\p{N}\x{11de0}-\x{11de9}\x{16ff4}-\x{16ff6}";
            let of_18 = r"\x{1246f}\x{12475}-\x{1247f}\x{12550}-\x{12686}";
            Regex::fancy(&format!(
                "[{of_17}{}]",
                if self == Self::Tokenizers1 { of_18 } else { "" }
            ))
        };
        let (regex, invert, behavior) = match step {
            SplitStep::Delimiter(delimiter) => return Some(delimiter.clone()),
            SplitStep::Pattern(pattern) if self == Self::Tiktoken => {
                (Regex::fancy(pattern), true, Behavior::Removed)
            }
            SplitStep::Pattern(text) => {
                (Regex { text: text.clone(), syntax: self.syntax() }, false, Behavior::Isolated)
            }
            SplitStep::Digits { individually: true } => (digit(), false, Behavior::Isolated),
            SplitStep::Digits { .. } => (digit(), false, Behavior::Contiguous),
            _ => return None,
        };
        Some(Delimiter { regex, invert, behavior })
    }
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
    /// Whether it decodes to its own text, although the dialect would read that as byte-level letters.
    pub verbatim: bool,
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Rules {
    pub dialect: Dialect,
    pub normalize: Vec<NormalStep>,
    pub split: Vec<SplitStep>,
    /// Sorted by id, then by text.
    pub added: Vec<AddedToken>,
    /// Ids that can be decoded but that merging never produces, each with its text. Sorted by id.
    pub decode_only: Vec<(u32, String)>,
    pub markers: Markers,
    /// The roles that the model names, where they are not the usual ones.
    pub roles: Roles,
    pub alphabet: Alphabet,
    pub unknown: Option<Unknown>,
    /// The *byte tokens*, such as `<0x0A>`, each with its byte. Sorted by id. Those that a
    /// character can fall back to are ordinary tokens too.
    pub byte_tokens: Vec<(u32, u8)>,
    pub decoding: Decoding,
    pub chat: ChatTemplates,
    /// Whether a special token in a text stays text, unless a call allows it by name. transformers
    /// calls this `split_special_tokens`.
    pub splits_special: bool,
    pub description: Description,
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
        for (steps, kind) in [(self.split.len(), "split"), (self.normalize.len(), "normalizer")] {
            if steps > MAX_STEPS {
                let problem = format!("there are {steps} {kind} steps; the limit is {MAX_STEPS}");
                return Err(invalid(problem));
            }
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
        self.byte_tokens.sort_unstable();
        if let Some(AddedToken { id, .. }) = self.added.iter().find(|token| token.text.is_empty()) {
            return Err(invalid(format!("the special token with id {id} is empty; remove it")));
        }
        for (id, text) in self.other_tokens() {
            if id > MAX_ID {
                let text = excerpt(text.as_bytes());
                return Err(invalid(format!(
                    "the id {id} of {text} is above the limit of {MAX_ID}"
                )));
            }
        }
        self.roles = self.roles.unusual(&self.markers, |name| self.special_id(name));
        let of_roles = self.completed_roles().by_name().into_iter();
        let named = |(name, id): (&str, Option<u32>)| {
            Some((name.to_owned(), self.added_token(id?)?.text.clone()))
        };
        let of_roles = of_roles.filter_map(named).collect();
        self.chat = self.chat.canonical(&of_roles);
        if self.description.pair == self.markers.for_each_of_two() {
            self.description.pair.clear();
        }
        Ok(self)
    }

    fn special_id(&self, text: &str) -> Option<u32> {
        self.added.iter().find(|token| token.special && token.text == text).map(|token| token.id)
    }

    /// The roles, with a guess for each that is not named.
    pub fn completed_roles(&self) -> Roles {
        self.roles.completed(&self.markers, |name| self.special_id(name))
    }

    /// Whether the role `name`, such as `bos_token`, stands in for a named token that is missing. A chat
    /// template always gets the start and end tokens, if the model has them. But a configuration that
    /// names an end token would also name a start token, so a mere guess at that does not count.
    pub fn lends_role(&self, name: &str) -> bool {
        let named = &self.chat.named_tokens;
        let is_guess = self.dialect.leaves_roles_open() && self.markers.prefix.is_empty();
        match name {
            _ if named.contains_key(name) => false,
            "bos_token" => !(is_guess && named.contains_key("eos_token")),
            "eos_token" => true,
            _ => named.is_empty(),
        }
    }

    /// The added token that has this id. The rules must be in canonical order.
    pub fn added_token(&self, id: u32) -> Option<&AddedToken> {
        self.added.get(self.added.partition_point(|token| token.id < id)).filter(|t| t.id == id)
    }

    /// The special tokens whose names suggest that they end a text.
    pub fn possible_ends(&self) -> impl Iterator<Item = &AddedToken> {
        self.added.iter().filter(|token| token.special && may_end_a_text(&token.text))
    }

    /// Notes whether the end token could only be guessed. A reader calls it once it has set the
    /// roles that its files name.
    pub fn note_doubt_about_end(&mut self) {
        let is_named = self.roles.eos.is_some() || !self.markers.suffix.is_empty();
        self.description.is_end_in_doubt = !is_named && self.possible_ends().count() > 1;
    }

    /// The id and text of each token that need not be an ordinary one. A byte token has no text.
    pub fn other_tokens(&self) -> impl Iterator<Item = (u32, &str)> {
        let added = self.added.iter().map(|token| (token.id, &*token.text));
        let decode_only = self.decode_only.iter().map(|(id, text)| (*id, &**text));
        added.chain(decode_only).chain(self.byte_tokens.iter().map(|&(id, _)| (id, "")))
    }

    /// The byte that `id` stands for, if it is a byte token.
    pub fn byte_of(&self, id: u32) -> Option<u8> {
        let at = self.byte_tokens.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(self.byte_tokens[at].1)
    }
}
