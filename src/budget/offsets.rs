//! Finds the byte range of the original text that each token came from.
//!
//! The ids come from the fast path, which does not track offsets. So the text goes through the
//! pipeline a second time, and each id is matched to the bytes that it spells.

use std::ops::Range;

use crate::bpe::tables::NO_ID;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::pipeline::Piece;
use crate::pipeline::added::{Part, Phase};
use crate::pipeline::policy::SpecialPolicy;
use crate::pipeline::unicode::normalize;
use crate::sys::{interrupt, memory};

/// Returns the byte range of `text` that each id came from, widened to whole characters. `ids` must
/// be the encoding of `text` under `policy`.
pub(crate) fn token_spans(
    engine: &Engine,
    text: &str,
    policy: &SpecialPolicy,
    ids: &[u32],
) -> Result<Vec<Range<usize>>> {
    let mut collector = SpanCollector { engine, ids, spans: memory::with_capacity(ids.len())? };
    engine.pipeline.added.for_each_part(Phase::Raw, text, policy, &mut |part, range| {
        let first = collector.spans.len();
        match part {
            Part::Token(_) => collector.spans.push(0..range.len()),
            Part::Text => collector.add_normalized(&text[range.clone()], policy)?,
        }
        for (step, span) in collector.spans[first..].iter_mut().enumerate() {
            interrupt::poll_at(step)?;
            *span = text.floor_char_boundary(range.start + span.start)
                ..text.ceil_char_boundary(range.start + span.end);
        }
        Ok::<_, Error>(())
    })?;
    Ok(collector.spans)
}

/// Assigns a span to each of `ids`, in order. The next id to get one is `ids[spans.len()]`.
struct SpanCollector<'a> {
    engine: &'a Engine,
    ids: &'a [u32],
    spans: Vec<Range<usize>>,
}

impl SpanCollector<'_> {
    fn add_normalized(&mut self, text: &str, policy: &SpecialPolicy) -> Result<()> {
        let (pipeline, first) = (&self.engine.pipeline, self.spans.len());
        let normalized = normalize(pipeline.normalizer, text)?;
        // If no byte is added or dropped, the tokens lie end to end, and the pieces do not matter.
        let tokens_spell_text =
            pipeline.splitter.keeps_every_byte() && !self.engine.tables.ids.lacks_bytes();
        pipeline.added.for_each_part(
            Phase::Normalized,
            &normalized,
            policy,
            &mut |part, range| {
                if let Part::Token(_) = part {
                    self.spans.push(range);
                    return Ok(());
                }
                let part = &normalized[range.clone()];
                if tokens_spell_text && !part.is_empty() {
                    return self.add_piece(Piece { start: range.start, ..Piece::whole(part) });
                }
                pipeline.splitter.for_each_piece(part, &mut |piece| {
                    self.add_piece(Piece { start: range.start + piece.start, ..piece })
                })
            },
        )?;
        if let Some(normalizer) = pipeline.normalizer.filter(|_| normalized != text) {
            let alignment = normalizer.align(text)?;
            for (step, span) in self.spans[first..].iter_mut().enumerate() {
                interrupt::poll_at(step)?;
                *span = alignment.original(span);
            }
        }
        Ok(())
    }

    fn add_piece(&mut self, piece: Piece<'_>) -> Result<()> {
        let (engine, mut at) = (self.engine, 0);
        let (place, piece) = (|at| piece.place_of(at), piece.text.as_bytes());
        let ids = &self.ids[self.spans.len()..];
        let tokens = ids.iter().map(|&id| engine.tokens().get(id).unwrap_or_default());
        let is_missing = |&byte: &u8| engine.tables.ids.id(byte.into()) == NO_ID;
        if engine.tables.ids.lacks_bytes() && piece.iter().any(is_missing) {
            // Encoding may have dropped bytes that have no token, even from the middle of a token.
            // So search the piece for each byte of each token in turn.
            for token in tokens.take(engine.encode_piece_plainly(piece)?.len()) {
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
