//! Merges a piece of any length in nearly linear time, one stretch at a time. In `splice`, `merged`
//! is always the exact encoding of the bytes done so far.
//!
//! Each new stretch starts at one of the last tokens of `merged`. If the encoding of the stretch
//! starts with that same token, the two are spliced there. If not, the overlap doubles and the
//! merge is tried again. A stretch is at least twice as long as its overlap, so the work stays
//! proportional to the progress.

use super::merger::{Merger, merge_plainly};
use crate::definition::tokens::Tokens;
use crate::error::Result;
use crate::model::bpe::plain::{BYTE_SYMBOLS, Symbol};
use crate::model::bpe::tables::BpeTables;
use crate::sys::simd::{BLOCK, Cpu, vectorized};
use crate::sys::{interrupt, memory, pages};

const STRETCH_BYTES: usize = Merger::MAX_PIECE_BYTES;

/// The minimum overlap, in bytes, of the first attempt at a splice.
const OVERLAP: usize = 16;

/// An LRU cache of the last few stretches and their symbols. It helps with a long run of one
/// character. Such a run has the longest tokens, which lanes handle worst, but it repeats the same
/// few stretches.
#[derive(Default)]
struct Recent<'a>(Vec<(&'a [u8], Vec<Symbol>)>);

impl<'a> Recent<'a> {
    const KEPT: usize = 8;

    fn get_or_merge(
        &mut self,
        stretch: &'a [u8],
        merge: impl FnOnce() -> Vec<Symbol>,
    ) -> &[Symbol] {
        let at = self.0.iter().position(|(bytes, _)| *bytes == stretch).unwrap_or_else(|| {
            self.0.truncate(Self::KEPT - 1);
            self.0.push((stretch, merge()));
            self.0.len() - 1
        });
        self.0[..=at].rotate_right(1);
        &self.0[0].1
    }
}

/// Merges `piece`, which is UTF-8.
pub(crate) fn merge(
    cpu: Cpu,
    tokens: &Tokens,
    tables: &BpeTables,
    merger: &mut Merger,
    piece: &[u8],
) -> Result<Vec<Symbol>> {
    splice(piece, byte_len(tokens, tables), |stretch| merge_stretch(cpu, tables, merger, stretch))
}

/// Merges bytes that need not be UTF-8. Each stretch goes through [`merge_plainly`].
pub(crate) fn merge_any_bytes(
    tokens: &Tokens,
    tables: &BpeTables,
    piece: &[u8],
) -> Result<Vec<Symbol>> {
    let plainly = |stretch: &[u8]| merge_plainly(tables, stretch);
    if piece.len() <= STRETCH_BYTES {
        Ok(plainly(piece))
    } else {
        splice(piece, byte_len(tokens, tables), plainly)
    }
}

fn byte_len(tokens: &Tokens, tables: &BpeTables) -> impl Fn(Symbol) -> usize {
    |symbol| match symbol {
        ..BYTE_SYMBOLS => 1,
        _ => tokens.get(tables.ids.id(symbol)).map_or(0, <[u8]>::len),
    }
}

/// Merges `piece` by calling `merge_stretch` on stretches of it. Any numbers may stand for the
/// tokens, if `byte_len` gives the length of each.
pub(crate) fn splice(
    piece: &[u8],
    byte_len: impl Fn(Symbol) -> usize,
    mut merge_stretch: impl FnMut(&[u8]) -> Vec<Symbol>,
) -> Result<Vec<Symbol>> {
    // There is at most one symbol for each byte, and pages that are never written cost nothing.
    let mut merged: Vec<Symbol> = memory::with_capacity(piece.len()).unwrap_or_default();
    let mut recent = Recent::default();
    let (mut done, mut overlap) = (0, OVERLAP);
    while done < piece.len() {
        let (mut kept, mut start) = (merged.len(), done);
        while kept > 0 && (done - start < overlap || kept + 2 > merged.len()) {
            kept -= 1;
            start -= byte_len(merged[kept]);
        }
        let end = piece.len().min(start + STRETCH_BYTES.max(2 * (done - start)));
        let stretch = &piece[start..end];
        interrupt::poll(stretch.len())?;
        let symbols = recent.get_or_merge(stretch, || merge_stretch(stretch));
        if kept == 0 || symbols[0] == merged[kept] {
            merged.truncate(kept);
            pages::fault_in(&mut merged, symbols.len());
            memory::extend(&mut merged, symbols)?;
            (done, overlap) = (end, OVERLAP);
        } else {
            overlap = 2 * (done - start);
        }
    }
    Ok(merged)
}

fn merge_stretch(cpu: Cpu, tables: &BpeTables, merger: &mut Merger, stretch: &[u8]) -> Vec<Symbol> {
    let mut padded = [0; STRETCH_BYTES + BLOCK];
    if stretch.len() > STRETCH_BYTES {
        return merge_plainly(tables, stretch);
    }
    padded[..stretch.len()].copy_from_slice(stretch);
    vectorized!(cpu, |simd| {
        merger.clear();
        merger.push(simd, tables, &padded, stretch.len());
        merger.run(simd, tables);
    });
    let (symbols, count) = merger.merged();
    symbols[..count].to_vec()
}
