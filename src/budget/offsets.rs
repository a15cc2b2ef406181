//! Each token's place in the text that it came from.
//!
//! The ids come from the fast path. The text is then taken through the same stages again, and each
//! id is laid over the bytes that it spells.

use std::ops::Range;

use crate::CoreBPE;
use crate::added::{Part, Stage};
use crate::encode::{Flow, Model, finished};
use crate::error::Result;
use crate::policy::SpecialPolicy;
use crate::tables::NO_ID;
use crate::{interrupt, memory};

impl CoreBPE {
    /// The ids of `text`, and for each the bytes of `text` that it came from.
    ///
    /// A range always holds whole characters, so tokens that share a character each include all of
    /// it. Characters that normalization joins or reorders count as one.
    ///
    /// ```
    /// use corebpe::{CoreBPE, SpecialPolicy};
    ///
    /// let bpe = CoreBPE::from_name("cl100k_base")?;
    /// let (_, spans) = bpe.encode_with_offsets("a crab:🦀", &SpecialPolicy::AS_TEXT)?;
    /// assert_eq!(spans, [0..1, 1..6, 6..7, 7..11, 7..11, 7..11]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn encode_with_offsets(
        &self,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<(Vec<u32>, Vec<Range<usize>>)> {
        let (model, mut ids) = (&*self.model, Vec::new());
        self.encode_into(text, policy, &mut ids)?;
        let mut layer = Layer { model, ids: &ids, spans: memory::with_capacity(ids.len())? };
        finished(model.added.for_each_part(Stage::Raw, text, policy, &mut |part, range| {
            let first = layer.spans.len();
            match part {
                Part::Token(_) => layer.spans.push(0..range.len()),
                Part::Text => layer.lay_normalized(&text[range.clone()], policy)?,
            }
            for (step, span) in layer.spans[first..].iter_mut().enumerate() {
                interrupt::poll_at(step)?;
                *span = text.floor_char_boundary(range.start + span.start)
                    ..text.ceil_char_boundary(range.start + span.end);
            }
            Ok(())
        }))?;
        let spans = layer.spans;
        Ok((ids, spans))
    }
}

/// Lays out `ids`, of which the first few have their `spans` already.
struct Layer<'a> {
    model: &'a Model,
    ids: &'a [u32],
    spans: Vec<Range<usize>>,
}

impl Layer<'_> {
    fn lay_normalized(&mut self, text: &str, policy: &SpecialPolicy) -> Flow {
        let (model, first) = (self.model, self.spans.len());
        let normalized = model.definition.rules.normalize(text)?;
        model.added.for_each_part(Stage::Normalized, &normalized, policy, &mut |part, range| {
            if let Part::Token(_) = part {
                self.spans.push(range);
                return Ok(());
            }
            model.splitter.for_each_piece(&normalized[range.clone()], &mut |piece, at, prefixed| {
                self.lay_piece(piece.as_bytes(), range.start + at, prefixed)
            })
        })?;
        if let Some(normalizer) = model.definition.rules.normalizer.filter(|_| normalized != text) {
            let alignment = normalizer.align(text)?;
            for (step, span) in self.spans[first..].iter_mut().enumerate() {
                interrupt::poll_at(step)?;
                *span = alignment.original(span);
            }
        }
        Ok(())
    }

    /// A space that was put before the piece is no part of the text, and so takes no room.
    fn lay_piece(&mut self, piece: &[u8], start: usize, has_prefix: bool) -> Flow {
        let (model, mut at) = (self.model, 0);
        let place = |at: usize| start + at.saturating_sub(has_prefix.into());
        let ids = &self.ids[self.spans.len()..];
        let tokens = ids.iter().map(|&id| model.tokens().get(id).unwrap_or_default());
        let is_missing = |&byte: &u8| model.tables.ids.id(byte.into()) == NO_ID;
        if model.tables.ids.lacks_bytes() && piece.iter().any(is_missing) {
            // Bytes with no token may have been left out, even from the middle of a token.
            for token in tokens.take(model.encode_piece_plainly(piece)?.len()) {
                let skip_to =
                    |at: usize, byte| at + piece[at..].iter().take_while(|&b| b != byte).count();
                let first = skip_to(at, &token[0]);
                at = token.iter().fold(first, |at, byte| skip_to(at, byte) + 1);
                self.spans.push(place(first)..place(at));
            }
            return Ok(());
        }
        for (step, token) in tokens.enumerate() {
            interrupt::poll_at(step)?;
            self.spans.push(place(at)..place(at + token.len()));
            at += token.len();
            if at >= piece.len() {
                break;
            }
        }
        Ok(())
    }
}
