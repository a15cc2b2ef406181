//! Merges one piece by itself. This takes what a window's fast merge leaves: very long pieces, bytes
//! that are not UTF-8, atoms that have no token, and tied scores. It also says where in a piece each of
//! its tokens lies.

use std::iter::successors;
use std::ops::Range;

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
            for len in scored::merge(piece, |bytes| Some(priorities[lexicon.id(bytes)? as usize]))?
            {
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

    /// Visits the bytes of `piece` that each of its `ids` stands for. Returns whether any atom was
    /// dropped.
    #[inline]
    pub fn for_each_span(
        self,
        piece: &[u8],
        ids: &[u32],
        mut visit: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<bool> {
        let token_len = |id: u32| self.lexicon.tokens.get(id).map_or(0, <[u8]>::len);
        if self.tables.ids.lacks_bytes()
            && (ids.iter().map(|&id| token_len(id)).sum::<usize>() != piece.len()
                || self.rules.unknown.is_some_and(|unknown| ids.contains(&unknown.id)))
        {
            return self.for_each_span_among_unknowns(piece, ids, &mut visit);
        }
        // The tokens lie end to end, so the last one has whatever is left.
        let mut start = 0;
        for (step, &id) in ids[..ids.len().saturating_sub(1)].iter().enumerate() {
            interrupt::poll_at(step)?;
            let end = start + token_len(id);
            visit(std::mem::replace(&mut start, end)..end)?;
        }
        visit(start..piece.len()).map(|()| false)
    }

    #[cold]
    fn for_each_span_among_unknowns(
        self,
        piece: &[u8],
        ids: &[u32],
        visit: &mut dyn FnMut(Range<usize>) -> Result<()>,
    ) -> Result<bool> {
        let Rules { alphabet, unknown, .. } = self.rules;
        let after_unknown = |&at: &usize| {
            let atom = alphabet.atoms(piece.get(at..)?).next()?;
            self.is_unknown(atom).then_some(at + atom.len())
        };
        let after_run = |at| successors(Some(at), after_unknown).last().unwrap_or(at);
        let mut end = 0;
        for (step, &id) in ids.iter().enumerate() {
            interrupt::poll_at(step)?;
            let token = self.lexicon.tokens.get(id).unwrap_or_default();
            let start = if unknown.is_some() { end } else { after_run(end) };
            end = match unknown {
                Some(unknown) => match after_unknown(&start).filter(|_| id == unknown.id) {
                    Some(next) if unknown.fuses => after_run(next),
                    Some(next) => next,
                    None => start + token.len(),
                },
                // Atoms may also have been dropped from the middle of a token.
                None => alphabet.atoms(token).fold(start, |at, atom| after_run(at) + atom.len()),
            };
            visit(start.min(piece.len())..end.min(piece.len()))?;
        }
        Ok(unknown.is_none())
    }

    /// Whether an atom has no token, and cannot fall back to the tokens of its bytes.
    fn is_unknown(self, atom: &[u8]) -> bool {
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
