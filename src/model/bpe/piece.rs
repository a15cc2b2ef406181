//! Merges one piece by itself. This takes what a window's fast merge leaves: very long pieces, bytes
//! that are not UTF-8, atoms that have no token, and tied scores.

use super::merge::{Merger, long};
use super::scored;
use super::tables::BpeTables;
use crate::definition::merges::Merges;
use crate::definition::{Alphabet, Rules};
use crate::error::{Error, Result};
use crate::model::lexicon::{Lexicon, NO_ID};
use crate::sys::interrupt::{self, STRETCH};
use crate::sys::memory;
use crate::sys::simd::{Cpu, vectorized};

/// The parts of a tokenizer that decide what a piece becomes.
#[derive(Clone, Copy)]
pub(crate) struct PieceMerger<'a> {
    pub tables: &'a BpeTables,
    pub lexicon: &'a Lexicon,
    pub rules: &'a Rules,
}

impl PieceMerger<'_> {
    /// Encodes any bytes.
    pub fn encode(self, piece: &[u8]) -> Result<Vec<u32>> {
        match self.lexicon.id(piece) {
            Some(id) if self.tables.merges.whole_pieces_first() => Ok(vec![id]),
            _ => self.merge(piece),
        }
    }

    /// Like [`Self::encode`], but it does not first look up the whole piece.
    pub fn merge(self, piece: &[u8]) -> Result<Vec<u32>> {
        let Self { tables, lexicon, rules } = self;
        let mut ids = PieceIds { tables, rules, ids: Vec::new(), is_after_unknown: false };
        if let Merges::ByScore(priorities) = &tables.merges {
            let mut rest = piece;
            for len in self.merge_by_score(priorities, piece)? {
                let part = rest.split_off(..len as usize).unwrap_or_default();
                match lexicon.id(part) {
                    Some(id) => ids.push(id)?,
                    None => part.iter().try_for_each(|&byte| ids.push_symbol(byte.into()))?,
                }
            }
            return Ok(ids.ids);
        }

        let drops = !rules.conventions().fails_on_unknown_atoms && rules.unknown.is_none();
        let mut kept = memory::with_capacity(piece.len())?;
        for (step, atom) in rules.alphabet.atoms(piece).enumerate() {
            interrupt::poll_at(step)?;
            kept.extend_from_slice(if drops && self.is_unknown(atom) { &[] } else { atom });
        }
        let symbols = long::merge_any_bytes(&lexicon.tokens, tables, &kept)?;
        symbols.into_iter().try_for_each(|symbol| ids.push_symbol(symbol))?;
        Ok(ids.ids)
    }

    /// The length of each part that `piece` ends up in.
    pub(super) fn merge_by_score(self, priorities: &[u32], piece: &[u8]) -> Result<Vec<u32>> {
        scored::merge(piece, |bytes| Some(priorities[self.lexicon.id(bytes)? as usize]))
    }

    /// Like [`Self::merge`], and much faster for a long piece, which must be UTF-8.
    pub fn merge_long(self, cpu: Cpu, merger: &mut Merger, piece: &[u8]) -> Result<Vec<u32>> {
        let tables = self.tables;
        if let Merges::ByScore(_) = tables.merges {
            return self.merge(piece);
        }
        let mut symbols = long::merge(cpu, &self.lexicon.tokens, tables, merger, piece)?;
        if tables.ids.lacks_bytes() && symbols.iter().any(|&symbol| tables.ids.id(symbol) == NO_ID)
        {
            return self.merge(piece);
        }
        for stretch in symbols.chunks_mut(STRETCH) {
            interrupt::poll(stretch.len())?;
            vectorized!(cpu, |simd| tables.ids.convert(simd, stretch));
        }
        Ok(symbols)
    }

    /// Whether an atom has no token, and cannot fall back to the tokens of its bytes.
    pub(super) fn is_unknown(self, atom: &[u8]) -> bool {
        atom.iter().any(|&byte| self.tables.ids.id(byte.into()) == NO_ID)
            && self.lexicon.id(atom).is_none()
    }
}

/// Collects the ids of a merged piece.
struct PieceIds<'a> {
    tables: &'a BpeTables,
    rules: &'a Rules,
    ids: Vec<u32>,
    is_after_unknown: bool,
}

impl PieceIds<'_> {
    fn push(&mut self, id: u32) -> Result<()> {
        interrupt::poll_at(self.ids.len())?;
        self.is_after_unknown = false;
        memory::push(&mut self.ids, id)
    }

    /// Adds the id of a symbol. If it has none, it is a byte of an unknown atom.
    fn push_symbol(&mut self, symbol: u32) -> Result<()> {
        let id = self.tables.ids.id(symbol);
        if id != NO_ID {
            return self.push(id);
        }
        let unknown = self.rules.unknown.ok_or(Error::MissingByte(symbol as u8))?;
        let continues_atom =
            matches!((&self.rules.alphabet, symbol), (Alphabet::Characters { .. }, 0x80..0xc0));
        if !(self.is_after_unknown && (unknown.fuses || continues_atom)) {
            self.push(unknown.id)?;
        }
        self.is_after_unknown = true;
        Ok(())
    }
}
