//! What the engine asks of its model about a single piece, outside a window. Each method chooses the
//! kind of model, and passes the question on.

use std::ops::Range;

use super::engine::Engine;
use crate::error::Result;
use crate::model::bpe::piece::PieceMerger;
use crate::model::bpe::tables::BpeTables;
use crate::model::segments::Segmenter;
use crate::model::{ModelTables, Workshop};
use crate::sys::simd::Cpu;

impl Engine {
    /// Encodes any bytes as one piece, without the cache.
    pub fn encode_piece_plainly(&self, piece: &[u8]) -> Result<Vec<u32>> {
        match &self.tables.model {
            ModelTables::Bpe(bpe) => self.piece_merger(bpe).encode(piece),
            ModelTables::WordPiece(_) | ModelTables::Unigram(_) => self.encode_from_atoms(piece),
        }
    }

    /// Like [`Self::encode_piece_plainly`], but it does not first look up the whole piece.
    pub fn encode_from_atoms(&self, piece: &[u8]) -> Result<Vec<u32>> {
        match &self.tables.model {
            ModelTables::Bpe(bpe) => self.piece_merger(bpe).merge(piece),
            ModelTables::WordPiece(model) => model.encode(piece, false),
            ModelTables::Unigram(model) => model.encode(piece, false),
        }
    }

    /// Encodes a piece of text that is too long for a window.
    pub(super) fn encode_long_piece(
        &self,
        cpu: Cpu,
        Workshop { merger, segments }: &mut Workshop,
        piece: &[u8],
    ) -> Result<Vec<u32>> {
        if let Some(id) = self.tables.lexicon.long_piece_id(piece) {
            return Ok(vec![id]);
        }
        match &self.tables.model {
            ModelTables::Bpe(bpe) => self.piece_merger(bpe).merge_long(cpu, merger, piece),
            ModelTables::WordPiece(model) => model.encode(piece, segments.guard.is_open),
            ModelTables::Unigram(model) => model.encode(piece, segments.guard.is_open),
        }
    }

    /// Visits the bytes of `piece` that each of its `ids` stands for. Returns whether tokenizers may
    /// give other spans, as it does if the model drops some of the piece.
    #[inline]
    pub fn for_each_span(
        &self,
        piece: &[u8],
        ids: &[u32],
        visit: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<bool> {
        let lexicon = &self.tables.lexicon;
        match &self.tables.model {
            ModelTables::Bpe(bpe) => self.piece_merger(bpe).for_each_span(piece, ids, visit),
            ModelTables::WordPiece(model) => model.for_each_span(lexicon, piece, ids, visit),
            ModelTables::Unigram(model) => model.for_each_span(lexicon, piece, ids, visit),
        }
    }

    #[inline]
    fn piece_merger<'a>(&'a self, tables: &'a BpeTables) -> PieceMerger<'a> {
        PieceMerger { tables, lexicon: &self.tables.lexicon, rules: &self.definition.rules }
    }
}
