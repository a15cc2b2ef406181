//! Encodes one piece without the cache or the fast merge. It takes what the fast path leaves: bytes
//! that are not UTF-8, atoms that have no token, and tied scores.

use super::engine::Engine;
use crate::bpe::merge::long::merge_any_bytes;
use crate::bpe::scored;
use crate::bpe::tables::NO_ID;
use crate::definition::merges::Merges;
use crate::definition::{Alphabet, Dialect};
use crate::error::{Error, Result};
use crate::sys::{interrupt, memory};

impl Engine {
    /// Encodes any bytes as one piece.
    pub fn encode_piece_plainly(&self, piece: &[u8]) -> Result<Vec<u32>> {
        match self.tables.token_id(self.tokens(), piece) {
            Some(id) if self.definition.merges.whole_pieces_first() => Ok(vec![id]),
            _ => self.merge_bytes(piece),
        }
    }

    /// Like [`Self::encode_piece_plainly`], but it does not first look up the whole piece.
    pub fn merge_bytes(&self, piece: &[u8]) -> Result<Vec<u32>> {
        let rules = &self.definition.rules;
        let mut ids = Ids { engine: self, ids: Vec::new(), is_after_unknown: false };
        if let Merges::ByScore(priorities) = &self.definition.merges {
            let id_of = |bytes: &[u8]| self.tables.token_id(self.tokens(), bytes);
            let mut rest = piece;
            for len in scored::merge(piece, |bytes| Some(priorities[id_of(bytes)? as usize]))? {
                let part = rest.split_off(..len as usize).unwrap_or_default();
                match id_of(part) {
                    Some(id) => ids.push(id)?,
                    None => part.iter().try_for_each(|&byte| ids.push_symbol(byte.into()))?,
                }
            }
            return Ok(ids.ids);
        }

        // If there is no unknown token, tokenizers drops the unknown atoms before it merges.
        let drops = rules.dialect != Dialect::Tiktoken && rules.unknown.is_none();
        let mut kept = memory::with_capacity(piece.len())?;
        for (step, atom) in rules.alphabet.atoms(piece).enumerate() {
            interrupt::poll_at(step)?;
            kept.extend_from_slice(if drops && self.is_unknown(atom) { &[] } else { atom });
        }
        let symbols = merge_any_bytes(self.tokens(), &self.tables, &kept)?;
        symbols.into_iter().try_for_each(|symbol| ids.push_symbol(symbol))?;
        Ok(ids.ids)
    }

    /// Whether an atom has no token, and cannot fall back to the tokens of its bytes.
    pub fn is_unknown(&self, atom: &[u8]) -> bool {
        atom.iter().any(|&byte| self.tables.ids.id(byte.into()) == NO_ID)
            && self.tables.token_id(self.tokens(), atom).is_none()
    }
}

/// Collects the ids of a merged piece.
struct Ids<'a> {
    engine: &'a Engine,
    ids: Vec<u32>,
    is_after_unknown: bool,
}

impl Ids<'_> {
    fn push(&mut self, id: u32) -> Result<()> {
        interrupt::poll_at(self.ids.len())?;
        self.is_after_unknown = false;
        memory::push(&mut self.ids, id)
    }

    /// Adds the id of a symbol. If it has none, it is a byte of an unknown atom.
    fn push_symbol(&mut self, symbol: u32) -> Result<()> {
        let (id, rules) = (self.engine.tables.ids.id(symbol), &self.engine.definition.rules);
        if id != NO_ID {
            return self.push(id);
        }
        let unknown = rules.unknown.ok_or(Error::MissingByte(symbol as u8))?;
        let continues_atom =
            matches!((&rules.alphabet, symbol), (Alphabet::Characters { .. }, 0x80..0xc0));
        if !(self.is_after_unknown && (unknown.fuses || continues_atom)) {
            self.push(unknown.id)?;
        }
        self.is_after_unknown = true;
        Ok(())
    }
}
