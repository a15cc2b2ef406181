//! Says where in a piece each of its tokens lies. They lie end to end, unless an atom has no token.

use std::iter::successors;
use std::ops::Range;

use super::piece::PieceMerger;
use crate::definition::Rules;
use crate::definition::merges::Merges;
use crate::error::Result;
use crate::sys::{interrupt, memory};

impl PieceMerger<'_> {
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
        let absorbed = self.absorbed_unknowns(piece, ids)?;
        let after_unknown = |&at: &usize| {
            let atom = alphabet.atoms(piece.get(at..)?).next()?;
            (self.is_unknown(atom) && absorbed.binary_search(&at).is_err())
                .then_some(at + atom.len())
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

    /// The offset of each token that starts with an unknown atom, and so ends a run of them. Only merging
    /// by score makes such a token, and only the merge can tell where it starts.
    fn absorbed_unknowns(self, piece: &[u8], ids: &[u32]) -> Result<Vec<usize>> {
        let starts_unknown = |token: &[u8]| {
            self.rules.alphabet.atoms(token).next().is_some_and(|atom| self.is_unknown(atom))
        };
        let (mut starts, mut at) = (Vec::new(), 0);
        if let Merges::ByScore(priorities) = &self.tables.merges
            && ids.iter().filter_map(|&id| self.lexicon.tokens.get(id)).any(starts_unknown)
        {
            for len in self.merge_by_score(priorities, piece)? {
                let part = &piece[at..at + len as usize];
                if self.lexicon.id(part).is_some() && starts_unknown(part) {
                    memory::push(&mut starts, at)?;
                }
                at += part.len();
            }
        }
        Ok(starts)
    }
}
