//! What WordPiece and Unigram share. Each divides a piece into *segments*, which it finds in a trie.
//!
//! Their vocabularies list the special tokens too, so tokenizers gives the id of `</s>` even for text
//! that is meant as text. Here such a token is *guarded*: it is found only if the call allows all
//! special tokens. Otherwise the piece is encoded as if the vocabulary lacked it.

use std::ops::Range;

use super::lexicon::Lexicon;
use super::trie::{NO_VALUE, Trie};
use crate::definition::Definition;
use crate::definition::tokens::ID_LIMIT;
use crate::error::Result;
use crate::sys::memory;

/// It is added to the id of a guarded token, in the trie.
pub(super) const GUARDED: u32 = ID_LIMIT;

/// A token, and where it ends in its piece.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Segment {
    pub id: u32,
    pub end: usize,
}

/// The best way to reach one place in a piece: the sum of its scores, and its last token.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub score: f64,
    pub id: u32,
    pub len: u32,
}

/// The segments of one piece, and working memory for finding them.
#[derive(Default)]
pub(crate) struct Segments {
    pub found: Vec<Segment>,
    pub guard: Guard,
    pub(super) arrivals: Vec<Arrival>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Guard {
    /// Whether guarded tokens may be found.
    pub is_open: bool,
    /// Whether the piece has one. If so, its ids depend on the call, and must not be cached.
    pub was_met: bool,
}

impl Guard {
    /// The id that a value of the trie stands for, if it may be found.
    #[inline(always)]
    pub(super) fn admit(&mut self, value: u32) -> Option<u32> {
        match value {
            NO_VALUE => None,
            ..GUARDED => Some(value),
            _ => {
                self.was_met = true;
                self.is_open.then_some(value - GUARDED)
            }
        }
    }
}

/// A trie of the ordinary tokens, and of `others`, which are guarded.
pub(super) fn trie_of(definition: &Definition, others: &[(String, u32)]) -> Result<Trie> {
    let is_special = |id| definition.rules.added_token(id).is_some_and(|token| token.special);
    let ordinary = definition.tokens.iter();
    let ordinary =
        ordinary.map(|(id, token)| (token, id + if is_special(id) { GUARDED } else { 0 }));
    let mut keys = Vec::from_iter(ordinary);
    if !others.is_empty() {
        keys.retain(|key| {
            !key.0.starts_with(b"<") || others.iter().all(|o| o.0.as_bytes() != key.0)
        });
        keys.extend(others.iter().map(|(text, id)| (text.as_bytes(), id + GUARDED)));
    }
    Trie::compile(keys)
}

pub(crate) trait Segmenter {
    /// Appends the segments of `piece`, which may be any bytes, to an empty list.
    fn find(&self, piece: &[u8], segments: &mut Segments) -> Result<()>;

    /// How many bytes of its piece a token has, unless that depends on the piece.
    fn len_of(&self, lexicon: &Lexicon, id: u32, is_first: bool) -> Option<usize>;

    /// Replaces the contents of `segments` with those of `piece`.
    #[inline(always)]
    fn segment(&self, piece: &[u8], segments: &mut Segments) -> Result<()> {
        segments.found.clear();
        segments.guard.was_met = false;
        self.find(piece, segments)
    }

    fn encode(&self, piece: &[u8], allows_special: bool) -> Result<Vec<u32>> {
        let found = self.segments_of(piece, allows_special)?;
        memory::collect(found.iter().map(|segment| segment.id))
    }

    fn segments_of(&self, piece: &[u8], is_open: bool) -> Result<Vec<Segment>> {
        let mut segments =
            Segments { guard: Guard { is_open, was_met: false }, ..Segments::default() };
        self.find(piece, &mut segments).map(|()| segments.found)
    }

    fn lexicon(&self, Definition { tokens, .. }: &Definition) -> Result<Lexicon> {
        let (mut is_whole, mut segments) =
            (vec![false; tokens.id_limit() as usize], Segments::default());
        for (id, token) in tokens.iter() {
            is_whole[id as usize] = self.segment(token, &mut segments).is_ok()
                && !segments.guard.was_met
                && segments.found == [Segment { id, end: token.len() }];
        }
        Lexicon::compile(tokens, |id| is_whole[id as usize])
    }

    /// Visits the bytes of `piece` that each of its `ids` stands for. Returns whether a character has
    /// several tokens.
    #[inline]
    fn for_each_span(
        &self,
        lexicon: &Lexicon,
        piece: &[u8],
        ids: &[u32],
        mut visit: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<bool> {
        if let [_] = ids {
            return visit(0..piece.len()).map(|()| false);
        }
        let mut start = 0;
        let mut visit_to = |end| visit(std::mem::replace(&mut start, end)..end);
        let lens = || (0..).zip(ids).map(|(index, &id)| self.len_of(lexicon, id, index == 0));
        if lens().all(|len| len.is_some()) {
            let mut end = 0;
            for len in lens().flatten() {
                end += len;
                visit_to(end)?;
            }
            return Ok(false);
        }
        let mut found = self.segments_of(piece, false)?;
        if !found.iter().map(|segment| &segment.id).eq(ids) {
            found = self.segments_of(piece, true)?;
        }
        found.iter().try_for_each(|segment| visit_to(segment.end))?;
        Ok(ids.iter().any(|&id| lexicon.tokens.get(id).is_none()))
    }
}
