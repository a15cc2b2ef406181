//! Finds the characters of two or three bytes that are certain to merge into one symbol, so that
//! merging can start from whole characters.
//!
//! Suppose that a character's bytes merge into the symbol `c`. Starting from `c` gives the same
//! result if three conditions hold:
//!
//! 1. Every merge inside the character is numbered `c` or less. So until the character is complete,
//!    one of those merges is pending, and no merge numbered above `c` can run anywhere in the
//!    piece.
//! 2. Every merge that uses `c` is numbered above `c`. So making `c` early lets no other merge run
//!    early.
//! 3. Every *theft* is numbered above `c`. A theft is a merge that could join a fragment of the
//!    character to a neighbour. By condition 1, the character is complete before any theft can run.
//!
//! Conditions 1 and 2 are checked when the table is built. Condition 3 depends on the neighbouring
//! bytes, so it is checked during encoding. For that, the table records the earliest theft across
//! each pair of bytes.

use super::derivation::Join;
use crate::definition::tokens::Tokens;
use crate::model::bpe::plain::{NO_MERGE, Symbol};
use crate::model::image::{ImageReader, ImageWriter};
use crate::sys::array::Array;
use crate::sys::simd::Simd;
use crate::sys::slices::leading;

#[derive(Clone)]
pub(crate) struct CharacterTable {
    /// The symbol of each character, indexed by code point. It is [`NO_MERGE`] unless the character
    /// is one symbol that meets conditions 1 and 2.
    symbols: Array<Symbol>,
    /// The earliest theft across each byte pair, indexed by the two bytes as a little-endian
    /// number.
    thefts: Array<Symbol>,
}

/// A view of the table that needs no bounds checks, for hot loops.
#[derive(Clone, Copy)]
pub(crate) struct Characters<'a> {
    symbols: &'a [Symbol; 1 << 16],
    thefts: &'a [Symbol; 1 << 16],
}

impl Characters<'_> {
    /// Each character's symbol. Merging may start from it only if it is less than the
    /// [theft](Self::thefts) at both edges of the character.
    #[inline(always)]
    pub fn symbols<S: Simd>(self, simd: S, code_points: S::Lanes) -> S::Lanes {
        simd.look_up(self.symbols, code_points)
    }

    /// The earliest theft across each pair of bytes, of which the first is the lower.
    #[inline(always)]
    pub fn thefts<S: Simd>(self, simd: S, across: S::Lanes) -> S::Lanes {
        simd.look_up(self.thefts, across)
    }
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Whether `part` is the start of a character without its end.
fn is_head_fragment(part: &[u8]) -> bool {
    part.len() < part[0].leading_ones() as usize
}

impl CharacterTable {
    pub(super) fn compile(tokens: &Tokens, joins: &[Join]) -> Self {
        let symbol_limit = joins.iter().map(|join| join.symbol as usize + 1).max().unwrap_or(0);
        let mut is_used_early = vec![false; symbol_limit];
        for join in joins {
            for part in [join.left, join.right].into_iter().filter(|&part| part > join.symbol) {
                is_used_early[part as usize] = true;
            }
        }

        let mut symbols = vec![NO_MERGE; 1 << 16];
        let mut thefts = vec![NO_MERGE; 1 << 16];
        for join in joins {
            let Some(token) = tokens.get(join.id) else { continue };
            let (left, right) = token.split_at(join.left_len as usize);
            if is_head_fragment(right) || left.iter().all(|&byte| is_continuation(byte)) {
                let across = usize::from(u16::from_le_bytes([left[left.len() - 1], right[0]]));
                thefts[across] = thefts[across].min(join.symbol);
            }
            // A character here has at most three bytes. So any other merge inside it makes `left`
            // or `right`, and checking those two proves condition 1.
            let is_in_order = join.left.max(join.right) < join.symbol;
            if let Some(code_point) = sole_character(token)
                && is_in_order
                && !is_used_early[join.symbol as usize]
            {
                symbols[usize::from(code_point)] = join.symbol;
            }
        }
        Self { symbols: symbols.into(), thefts: thefts.into() }
    }

    /// The symbol of the character that `token` starts with, if merging can start from it.
    pub(super) fn symbol_at_start(&self, token: &[u8]) -> Option<Symbol> {
        self.symbol_of(token.get(..token[0].leading_ones() as usize)?)
    }

    /// The same for the character that it ends with.
    pub(super) fn symbol_at_end(&self, token: &[u8]) -> Option<Symbol> {
        let start = token.iter().rposition(|&byte| !is_continuation(byte))?;
        self.symbol_of(&token[start..])
    }

    fn symbol_of(&self, character: &[u8]) -> Option<Symbol> {
        let code_point = (character.len() > 1).then(|| sole_character(character))??;
        Some(self.symbols[usize::from(code_point)]).filter(|&symbol| symbol != NO_MERGE)
    }

    #[inline(always)]
    pub fn view(&self) -> Characters<'_> {
        Characters { symbols: leading(&self.symbols), thefts: leading(&self.thefts) }
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        image.array(&self.symbols);
        image.array(&self.thefts);
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        Self { symbols: image.array(), thefts: image.array() }
    }
}

/// The code point of a token that is exactly one character of up to three bytes.
fn sole_character(token: &[u8]) -> Option<u16> {
    if token.len() > 3 {
        return None;
    }
    let character: char = std::str::from_utf8(token).ok()?.parse().ok()?;
    u16::try_from(character).ok()
}
