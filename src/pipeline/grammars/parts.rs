//! The parts in which the patterns of one family differ. Each can write itself as a regex.

use super::scan;

/// Which contractions, such as `'s`, a pattern knows.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Contractions {
    None,
    /// `'[sS]|'[tT]|...`
    AsciiCase,
    /// `(?i:'s|'t|...)`. Case folding makes the long s, U+017F, match `s` too.
    AnyCase,
}

impl Contractions {
    pub(super) const ALL: [Self; 3] = [Self::AnyCase, Self::AsciiCase, Self::None];

    /// The length of the contraction that `bytes` starts with.
    #[inline(always)]
    pub(super) fn first(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::None => None,
            Self::AnyCase if bytes.starts_with("'\u{17f}".as_bytes()) => Some(3),
            _ => scan::contraction(
                &[0, 1, 2].map(|i| bytes.get(i).map_or(0, u8::to_ascii_lowercase)),
            ),
        }
    }

    pub(super) fn pattern(self) -> &'static str {
        match self {
            Self::None => r"[^\s\S]",
            Self::AsciiCase => "'(?:[sSdDmMtT]|[lL][lL]|[vVrR][eE])",
            Self::AnyCase => "'(?i:[sdmt]|ll|ve|re)",
        }
    }
}

/// The limits on the digits in a piece that a pattern is recognized with.
pub(super) const DIGITS: [Option<u8>; 5] = [Some(1), Some(2), Some(3), Some(4), None];

pub(super) fn number_pattern(digits: Option<u8>) -> String {
    digits.map_or(r"\p{N}+".to_owned(), |digits| format!(r"\p{{N}}{{1,{digits}}}"))
}
