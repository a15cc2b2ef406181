//! The pair table: two adjacent symbols, to the symbol that they merge into, without a branch.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use super::derivation::Step;
use super::image;
use super::perfect_hash::{PerfectHash, Placer, fold};
use crate::bpe::{FIRST_MERGE, NO_MERGE, SYMBOL_BITS, Symbol};
use crate::error::Result;

#[derive(Clone)]
pub(crate) struct PairTable {
    placement: PerfectHash,
    /// From the high bits down: left symbol, right symbol, merged symbol.
    entries: Cow<'static, [u64]>,
    /// The merges of two bytes again, indexed by the two as a little-endian number.
    of_bytes: Cow<'static, [Symbol]>,
}

/// A view of the table for hot loops.
#[derive(Clone, Copy)]
pub(crate) struct Pairs<'a> {
    placer: Placer<'a>,
    entries: &'a [u64],
    of_bytes: &'a [Symbol; 1 << 16],
}

#[inline(always)]
fn key(left: Symbol, right: Symbol) -> u64 {
    u64::from(left) << (2 * SYMBOL_BITS) | u64::from(right) << SYMBOL_BITS
}

#[inline(always)]
fn hash(key: u64, seed: u64) -> u64 {
    fold(key, seed)
}

impl Pairs<'_> {
    #[inline(always)]
    pub fn join(self, left: Symbol, right: Symbol) -> Symbol {
        let key = key(left, right);
        // With the same key, only the merged symbol is left; with any other, a larger number.
        let rest = self.entries[self.placer.slot(hash(key, self.placer.seed))] ^ key;
        select_unpredictable(rest < u64::from(NO_MERGE), rest as Symbol, NO_MERGE)
    }

    #[inline(always)]
    pub fn join_bytes(self, bytes: [u8; 2]) -> Symbol {
        self.of_bytes[usize::from(u16::from_le_bytes(bytes))]
    }
}

impl PairTable {
    pub(super) fn compile(steps: &[Step]) -> Result<Self> {
        let (placement, entries) = PerfectHash::compile(
            steps,
            |step, seed| hash(key(step.left, step.right), seed),
            |step, _| key(step.left, step.right) | u64::from(step.symbol),
            u64::MAX,
        )?;
        let mut of_bytes = vec![NO_MERGE; 1 << 16];
        for step in steps.iter().filter(|step| step.left | step.right < FIRST_MERGE) {
            of_bytes[(step.left | step.right << 8) as usize] = step.symbol;
        }
        Ok(Self { placement, entries: entries.into(), of_bytes: of_bytes.into() })
    }

    #[inline(always)]
    pub fn view(&self) -> Pairs<'_> {
        Pairs {
            placer: self.placement.placer(),
            entries: &self.entries,
            of_bytes: &self.of_bytes.as_chunks().0[0],
        }
    }

    pub(super) fn write(&self, image: &mut image::Writer) {
        self.placement.write(image);
        image.array(&self.entries);
        image.array(&self.of_bytes);
    }

    pub(super) fn read(image: &mut image::Reader) -> Self {
        Self {
            placement: PerfectHash::read(image),
            entries: image.array(),
            of_bytes: image.array(),
        }
    }
}
