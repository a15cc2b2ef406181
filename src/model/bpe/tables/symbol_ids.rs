//! Maps symbols to token ids. In most vocabularies, the ids are consecutive from some early symbol
//! on. The table leaves out that consecutive tail, so it is small enough for the L1 cache.

use super::derivation::Derivation;
use crate::model::bpe::plain::{BYTE_SYMBOLS, Symbol};
use crate::model::image::{ImageReader, ImageWriter};
use crate::model::lexicon::NO_ID;
use crate::sys::array::Array;
use crate::sys::simd::{LANES, Lanes, Simd};

#[derive(Clone)]
pub(crate) struct IdTable {
    /// Past the last entry, each symbol's id is one more than the one before.
    ids: Array<u32>,
    lacks_bytes: bool,
    has_doubts: bool,
}

impl IdTable {
    pub(super) fn compile(derivation: &Derivation) -> Self {
        let mut ids = derivation.ids.clone();
        while matches!(ids[BYTE_SYMBOLS as usize - 1..], [.., a, b] if a.checked_add(1) == Some(b))
        {
            ids.pop();
        }
        Self { has_doubts: derivation.has_doubts, ..Self::new(ids.into()) }
    }

    fn new(ids: Array<u32>) -> Self {
        Self { lacks_bytes: ids[..BYTE_SYMBOLS as usize].contains(&NO_ID), has_doubts: false, ids }
    }

    #[inline(always)]
    pub fn id(&self, symbol: Symbol) -> u32 {
        let listed = (symbol as usize).min(self.ids.len() - 1);
        self.ids[listed].wrapping_add(symbol - listed as Symbol)
    }

    /// Replaces each of `symbols` with its [id](Self::id).
    #[inline(always)]
    pub fn convert(&self, simd: impl Simd, symbols: &mut [Symbol]) {
        let (vectors, rest) = symbols.as_chunks_mut();
        for vector in vectors {
            *vector = self.ids(simd, *vector);
        }
        rest.iter_mut().for_each(|symbol| *symbol = self.id(*symbol));
    }

    /// The [id](Self::id) of each of a vector of symbols.
    #[inline(always)]
    pub fn ids<S: Simd>(&self, simd: S, symbols: [Symbol; LANES]) -> [u32; LANES] {
        let symbols = simd.lanes(symbols);
        let listed = symbols.at_most(self.ids.len() as Symbol - 1);
        simd.numbers(simd.look_up(&self.ids, listed).plus(symbols.minus(listed)))
    }

    /// Whether merging can leave a symbol for which [`Self::id`] is [`NO_ID`]. Such a piece must be
    /// encoded on the slow path.
    #[inline(always)]
    pub fn is_partial(&self) -> bool {
        self.lacks_bytes | self.has_doubts
    }

    /// Whether some byte has no token.
    pub fn lacks_bytes(&self) -> bool {
        self.lacks_bytes
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        image.number(self.has_doubts.into());
        image.array(&self.ids);
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        Self { has_doubts: image.number() != 0, ..Self::new(image.array()) }
    }
}
