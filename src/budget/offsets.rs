//! Finds the byte range of the original text that each token came from.
//!
//! The ids come from the fast path, which does not track offsets. So the text goes through the
//! pipeline a second time, and each id is matched to the bytes that it spells.

use std::iter::successors;
use std::ops::Range;

use crate::definition::Alphabet;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::pipeline::added::{Part, Phase};
use crate::pipeline::gate::{Gate, Realigned};
use crate::pipeline::{Origin, Piece, Placement};
use crate::sys::{interrupt, memory};

/// Is told of the things that a token's span alone does not show.
pub(super) trait Observer {
    /// The token at `index` is an added one, which was found as `text`.
    fn added_token(&mut self, _index: usize, _text: &str) {}

    /// Some characters were dropped, or several were normalized together.
    fn irregularity(&mut self) {}
}

impl Observer for () {}

/// Returns the byte range of `text` that each id came from, widened to whole characters. `ids` must
/// be the encoding of `text` under `gate`.
pub(crate) fn token_spans(
    engine: &Engine,
    origin: Origin,
    text: &str,
    gate: &impl Gate,
    ids: &[u32],
) -> Result<Vec<Range<usize>>> {
    observed_spans(engine, origin, text, gate, ids, &mut ())
}

/// Like [`token_spans`], and tells `observer` what the spans do not show.
pub(super) fn observed_spans(
    engine: &Engine,
    origin: Origin,
    text: &str,
    gate: &impl Gate,
    ids: &[u32],
    observer: &mut dyn Observer,
) -> Result<Vec<Range<usize>>> {
    let spans = memory::with_capacity(ids.len())?;
    let mut collector = SpanCollector { engine, ids, spans, observer };
    engine.pipeline.added.for_each_part(Phase::Raw, text, gate, &mut |part, range| {
        let first = collector.spans.len();
        match part {
            Part::Token(_) => collector.add_token(&text[range.clone()], 0..range.len()),
            Part::Text => {
                let origin =
                    if range.start == 0 { origin } else { gate.origin_after_token(range.start) };
                let gate =
                    Realigned::new(gate, &engine.pipeline.normalizer, text, range.clone(), origin);
                collector.add_normalized(&text[range.clone()], origin, &gate)?;
            }
        }
        if range.start == 0 && text[range.clone()].is_ascii() {
            return Ok(());
        }
        for (step, span) in collector.spans[first..].iter_mut().enumerate() {
            interrupt::poll_at(step)?;
            *span = text.floor_char_boundary(range.start + span.start)
                ..text.ceil_char_boundary(range.start + span.end);
        }
        Ok::<_, Error>(())
    })?;
    // Only a vocabulary that is not consistent can leave an id with no span.
    collector.spans.resize(ids.len(), text.len()..text.len());
    Ok(collector.spans)
}

/// Assigns a span to each of `ids`, in order. The next id to get one is `ids[spans.len()]`.
struct SpanCollector<'a> {
    engine: &'a Engine,
    ids: &'a [u32],
    spans: Vec<Range<usize>>,
    observer: &'a mut dyn Observer,
}

impl SpanCollector<'_> {
    fn add_token(&mut self, text: &str, span: Range<usize>) {
        self.observer.added_token(self.spans.len(), &text[span.clone()]);
        self.spans.push(span);
    }

    fn add_normalized(&mut self, text: &str, origin: Origin, gate: &impl Gate) -> Result<()> {
        let (pipeline, first) = (&self.engine.pipeline, self.spans.len());
        let normalized = pipeline.normalizer.normalize(text, origin)?;
        let mut add_part = |part, range: Range<usize>| {
            let origin = if range.start == 0 { origin } else { Origin::AfterToken };
            if let Part::Token(_) = part {
                self.add_token(&normalized, range);
                return Ok(());
            }
            let part = &normalized[range.clone()];
            // If no atom is unknown, the tokens of a stretch lie end to end, and its pieces do not
            // matter.
            if self.engine.tables.ids.lacks_bytes() {
                pipeline
                    .splitter
                    .for_each_piece(part, origin, &mut |piece| self.add_piece(piece, range.start))
            } else {
                pipeline.splitter.for_each_stretch(part, origin, &mut |stretch| {
                    self.add_piece(stretch.piece(0..stretch.text.len()), range.start)
                })
            }
        };
        pipeline.added.for_each_part(Phase::Normalized, &normalized, gate, &mut add_part)?;
        if normalized == text {
            return Ok(());
        }
        for alignment in pipeline.normalizer.align(text, origin)?.iter().rev() {
            if alignment.is_irregular {
                self.observer.irregularity();
            }
            for (step, span) in self.spans[first..].iter_mut().enumerate() {
                interrupt::poll_at(step)?;
                *span = alignment.original(span);
            }
        }
        Ok(())
    }

    /// Adds the spans of the tokens of a piece. `base` is the offset of the text that was split.
    fn add_piece(&mut self, Piece { bytes, place }: Piece<'_>, base: usize) -> Result<()> {
        let (engine, mut at) = (self.engine, 0);
        let (alphabet, unknown) =
            (&engine.definition.rules.alphabet, engine.definition.rules.unknown);
        let mut mark = [0; char::MAX_LEN_UTF8];
        let mark = alphabet.mark().unwrap_or(' ').encode_utf8(&mut mark).as_bytes();
        let unknown_len = |at: usize| {
            let atom = alphabet.atoms(bytes.get(at..)?).next()?;
            (atom != mark || mark == b" ")
                .then_some(atom)
                .filter(|a| engine.is_unknown(a))
                .map(<[u8]>::len)
        };
        let after_unknown =
            |at| successors(Some(at), |&at| Some(at + unknown_len(at)?)).last().unwrap_or(at);
        let may_be_unknown = engine.tables.ids.lacks_bytes();
        if !may_be_unknown && *alphabet == Alphabet::Bytes {
            return self.add_plain_piece(bytes.len(), place, base);
        }
        while at < bytes.len() {
            interrupt::poll_at(self.spans.len())?;
            let id = self.ids.get(self.spans.len());
            let token = id.and_then(|&id| engine.tokens().get(id)).unwrap_or_default();
            let token = match alphabet.suffix() {
                [] => token,
                suffix => token.strip_suffix(suffix).filter(|t| !t.is_empty()).unwrap_or(token),
            };
            let start = at;
            // An unknown atom may be part of a token only if that token is the whole piece, or if
            // merging goes by score.
            let is_spelled = || !token.is_empty() && bytes[at..].starts_with(token);
            match (may_be_unknown.then(|| unknown_len(at)).flatten(), unknown) {
                (Some(_), None) if !is_spelled() => {
                    self.observer.irregularity();
                    at = after_unknown(at);
                    continue;
                }
                (Some(len), Some(unknown)) if id == Some(&unknown.id) => {
                    at = if unknown.fuses { after_unknown(at) } else { at + len };
                }
                _ if token.is_empty() => return Ok(()),
                _ if mark == b" " && !may_be_unknown || is_spelled() => at += token.len(),
                // The piece has a mark for a space, or has unknown atoms that were dropped from
                // the middle of the token.
                _ => {
                    for atom in alphabet.atoms(token) {
                        if may_be_unknown && unknown.is_none() && unknown_len(at).is_some() {
                            self.observer.irregularity();
                            at = after_unknown(at);
                        }
                        let is_mark = atom == b" "
                            && bytes.get(at..).is_some_and(|rest| rest.starts_with(mark));
                        at += if is_mark { mark.len() } else { atom.len() };
                    }
                }
            }
            at = at.min(bytes.len());
            self.spans.push(base + place.of(start)..base + place.of(at));
        }
        Ok(())
    }

    /// [`Self::add_piece`] for tokens that spell the piece's `len` bytes, and nothing else.
    fn add_plain_piece(&mut self, len: usize, place: Placement, base: usize) -> Result<()> {
        let (tokens, mut end) = (self.engine.tokens(), 0);
        for (step, &id) in self.ids.iter().enumerate().skip(self.spans.len()) {
            interrupt::poll_at(step)?;
            let Some(token) = tokens.get(id).filter(|_| end < len) else { break };
            let start = end;
            end = len.min(start + token.len());
            self.spans.push(base + place.of(start)..base + place.of(end));
        }
        Ok(())
    }
}
