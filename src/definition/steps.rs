//! The steps that normalize a text, and the steps that split it.

use super::character_map::CharacterMap;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum UnicodeForm {
    Nfc,
    Nfkc,
    Nfd,
    Nfkd,
}

impl UnicodeForm {
    pub fn is_composed(self) -> bool {
        matches!(self, Self::Nfc | Self::Nfkc)
    }

    /// The one form that does what this one and then `later` do.
    pub fn then(self, later: Self) -> Self {
        let replaces_variants = [self, later].iter().any(|f| matches!(f, Self::Nfkc | Self::Nfkd));
        match (replaces_variants, later.is_composed()) {
            (false, _) => later,
            (true, true) => Self::Nfkc,
            (true, false) => Self::Nfkd,
        }
    }
}

/// A Unicode normalization form, as one version of Unicode defines it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Normalization {
    pub form: UnicodeForm,
    /// The major version of Unicode, within [`Normalization::VERSIONS`].
    pub unicode: u8,
}

impl Normalization {
    pub const VERSIONS: std::ops::RangeInclusive<u8> = 9..=17;
}

/// The library in whose syntax a regex is written.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Syntax {
    /// fancy-regex, which tiktoken uses.
    Fancy,
    /// Oniguruma, which tokenizers uses before version 1.0.
    Oniguruma,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Regex {
    pub text: String,
    pub syntax: Syntax,
}

impl Regex {
    pub fn fancy(text: &str) -> Self {
        Self { text: text.to_owned(), syntax: Syntax::Fancy }
    }
}

/// One step of normalizing. It is applied to each stretch of text between added tokens.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum NormalStep {
    Unicode(Normalization),
    /// Lowercases each character by itself, with no regard to its neighbours.
    Lowercase,
    /// Puts this before a text that is not empty.
    Prepend(String),
    Replace {
        text: String,
        with: String,
    },
    ReplaceMatches {
        regex: Regex,
        with: String,
    },
    /// Makes a space and the [mark](super::Alphabet::Characters) the same character. From here on,
    /// added tokens and split steps see both as the mark.
    MarkSpaces,
    Bert(BertSteps),
    CharacterMap(CharacterMap),
}

/// The parts of BERT's normalizer. Those that are on run in this order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct BertSteps {
    /// Removes control characters, and makes a space of all other white space.
    pub cleans: bool,
    /// Puts a space on each side of each Chinese character.
    pub spaces_ideographs: bool,
    pub strips_accents: bool,
    pub lowercases: bool,
}

/// One step of splitting. It is applied to each piece that the earlier steps produced.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum SplitStep {
    /// Splits by a regex. The [conventions](super::Conventions) give its syntax, and say what becomes
    /// of the text between its matches.
    Pattern(String),
    /// Splits digits off from other text. Each run of digits becomes a piece, or each single digit
    /// if `individually` is set.
    Digits {
        individually: bool,
    },
    /// Puts a space before a piece that does not start with one.
    PrefixSpace,
    Delimiter(Delimiter),
    /// Like [`NormalStep::MarkSpaces`], for the later split steps. It also puts a mark before some
    /// of the pieces that do not start with one.
    MarkSpaces(Prefixed),
    /// Splits before each space or mark.
    BeforeMarks,
    /// The later steps see each byte as its [byte-level letter](super::byte_level).
    Letters,
    /// Splits at white space, and drops it. As in BERT, each punctuation mark may be a piece too.
    Words {
        isolates_punctuation: bool,
    },
}

impl SplitStep {
    pub fn may_add_space(&self) -> bool {
        matches!(self, Self::PrefixSpace | Self::MarkSpaces(_))
    }
}

/// Splits at delimiters. The delimiters are the matches of `regex`, or the text between the matches
/// if `invert` is set.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Delimiter {
    pub regex: Regex,
    pub invert: bool,
    pub behavior: Behavior,
}

/// What happens to a delimiter after a split. The names are those of Hugging Face's tokenizers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Behavior {
    Removed,
    /// Each run of adjacent delimiters becomes one piece.
    Contiguous,
    MergedWithPrevious,
    MergedWithNext,
    Isolated,
}

impl Behavior {
    /// Every behavior. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 5] = [
        Self::Removed,
        Self::Contiguous,
        Self::MergedWithPrevious,
        Self::MergedWithNext,
        Self::Isolated,
    ];
}

impl Delimiter {
    /// Makes a piece of each match of `regex`, and of each gap between matches.
    pub fn isolating(regex: Regex) -> Self {
        Self { regex, invert: false, behavior: Behavior::Isolated }
    }

    /// Whether two adjacent stretches belong to one piece. Each flag is true for a match, and false
    /// for a gap between matches.
    pub fn joins(&self, first_is_match: bool, second_is_match: bool) -> bool {
        let (first, second) = (first_is_match != self.invert, second_is_match != self.invert);
        match self.behavior {
            Behavior::Removed | Behavior::Isolated => false,
            Behavior::Contiguous => first == second,
            Behavior::MergedWithPrevious => !first && second,
            Behavior::MergedWithNext => first && !second,
        }
    }

    /// Whether a match is left out of the pieces, or a gap if `is_match` is false.
    pub fn drops(&self, is_match: bool) -> bool {
        self.behavior == Behavior::Removed && is_match != self.invert
    }
}

/// Which pieces get a mark before them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Prefixed {
    Never,
    /// Only the piece at the very start of the text.
    First,
    Always,
}

impl Prefixed {
    /// Every variant. The index of each is the number that represents it in the stored form.
    pub const ALL: [Self; 3] = [Self::Never, Self::First, Self::Always];
}
