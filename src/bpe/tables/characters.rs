//! Lets a merge begin from whole characters of two or three bytes, where that changes nothing.
//!
//! A character that is one symbol `c` may start as `c` when three things hold:
//!
//! 1. Every merge inside it has a priority number of at most `c`. So while it is incomplete, some
//!    merge numbered `c` or less is waiting, and no later merge can run anywhere.
//! 2. Every merge that uses `c` is numbered above `c`. So having it early starts nothing early.
//! 3. Every merge that could take a fragment of it for a neighbour is numbered above `c`. By the
//!    first point, it is whole before they run.
//!
//! The first two are checked here. The third depends on the bytes next to it, so each pair of bytes
//! records its earliest such theft.

use std::borrow::Cow;

use super::derivation::Join;
use super::image;
use crate::bpe::plain::{NO_MERGE, Symbol};
use crate::definition::tokens::Tokens;
use crate::sys::slices::leading;

#[derive(Clone)]
pub(crate) struct CharacterTable {
    /// By code point: the symbol that passes the first two checks, or [`NO_MERGE`].
    symbols: Cow<'static, [Symbol]>,
    /// By two bytes as a little-endian number: the first merge between them that takes a fragment.
    thefts: Cow<'static, [Symbol]>,
}

/// A view of the table for hot loops.
#[derive(Clone, Copy)]
pub(crate) struct Characters<'a> {
    symbols: &'a [Symbol; 1 << 16],
    thefts: &'a [Symbol; 1 << 16],
}

impl Characters<'_> {
    /// A character's symbol. It may be used if it is below [`Self::theft`] at both its edges.
    #[inline(always)]
    pub fn symbol(self, code_point: u16) -> Symbol {
        self.symbols[usize::from(code_point)]
    }

    #[inline(always)]
    pub fn theft(self, across: [u8; 2]) -> Symbol {
        self.thefts[usize::from(u16::from_le_bytes(across))]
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
            // At most three bytes, so its two parts are all the merges that there are inside it.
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

    #[inline(always)]
    pub fn view(&self) -> Characters<'_> {
        Characters { symbols: leading(&self.symbols), thefts: leading(&self.thefts) }
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        image.array(&self.symbols);
        image.array(&self.thefts);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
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
