//! Encodes a text, and finds the bytes of it that each token came from. It takes the steps of
//! [`Pipeline::for_each_segment`](crate::pipeline::Pipeline::for_each_segment), and keeps track of where
//! each part is.

use std::ops::Range;

use super::collector::Collector;
use super::spaces::Spaces;
use crate::engine::{Encoder, Engine, Flow, Insertion, Runner, finished};
use crate::error::Result;
use crate::pipeline::added::{Part, Phase};
use crate::pipeline::gate::{Gate, Realigned};
use crate::pipeline::policy::SpecialPolicy;
use crate::pipeline::{Anchoring, Origin};
use crate::sys::interrupt;

/// Most texts have more bytes for each token than this, so their vectors need not grow.
const FEW_BYTES_PER_TOKEN: usize = 3;

/// The ids of a text, and where they are in it.
pub(crate) struct Aligned {
    pub ids: Vec<u32>,
    /// The bytes of the text that each id came from, widened to whole characters.
    pub spans: Vec<Range<usize>>,
    /// The index and the spaces of each added token.
    pub added: Vec<(usize, Spaces)>,
    /// Whether tokenizers may give other spans, as it does if the model drops a character.
    pub is_irregular: bool,
}

impl Aligned {
    pub fn of(
        runner: Runner<'_>,
        origin: Origin,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<Self> {
        runner.engine.pipeline.added.check(policy)?;
        Self::under_gate(runner, origin, text, policy)
    }

    pub fn under_gate(
        runner: Runner<'_>,
        origin: Origin,
        text: &str,
        gate: &impl Gate,
    ) -> Result<Self> {
        Self::anchored(runner, origin, text, gate, Anchoring::Whole)
    }

    pub fn anchored(
        runner: Runner<'_>,
        origin: Origin,
        text: &str,
        gate: &impl Gate,
        anchoring: Anchoring,
    ) -> Result<Self> {
        let mut aligned = runner.with_encoder(|encoder| {
            encoder.follow(gate);
            let collector = Collector::new(runner.engine, text.len() / FEW_BYTES_PER_TOKEN + 1);
            let mut aligner = Aligner {
                engine: runner.engine,
                encoder,
                collector,
                anchoring,
                is_irregular: false,
            };
            finished(aligner.add_text(text, origin, gate)).map(|()| aligner.finish())
        })?;
        if !text.is_ascii() {
            for (step, span) in aligned.spans.iter_mut().enumerate() {
                interrupt::poll_at(step)?;
                *span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
            }
        }
        Ok(aligned)
    }
}

struct Aligner<'a> {
    engine: &'a Engine,
    encoder: &'a mut Encoder,
    collector: Collector<'a>,
    anchoring: Anchoring,
    is_irregular: bool,
}

impl Aligner<'_> {
    fn add_text(&mut self, text: &str, origin: Origin, gate: &impl Gate) -> Flow {
        let pipeline = &self.engine.pipeline;
        pipeline.added.for_each_part(Phase::Raw, text, gate, &mut |part, range| {
            let (found, start) = (&text[range.clone()], range.start);
            if let Part::Token(id) = part {
                return self.add_token(id, found, start);
            }
            let origin = if start == 0 { origin } else { gate.origin_after_token(start) };
            let gate = Realigned::new(gate, &pipeline.normalizer, text, range, origin);
            self.add_raw(found, start, origin, &gate)
        })?;
        self.flush()
    }

    /// Adds the part between two raw tokens, which starts at the offset `base`.
    fn add_raw(&mut self, text: &str, base: usize, origin: Origin, gate: &impl Gate) -> Flow {
        let normalizer = &self.engine.pipeline.normalizer;
        let normalized = normalizer.normalize(text, origin)?;
        if normalized == text {
            return self.add_normalized(text, base, origin, gate);
        }
        // The spans of this part must be mapped back, so they are kept apart from all others.
        self.flush()?;
        let first = self.collector.spans.len();
        self.add_normalized(&normalized, 0, origin, gate)?;
        self.flush()?;
        let alignments = normalizer.align(text, origin, self.anchoring)?;
        self.is_irregular |= alignments.iter().any(|alignment| alignment.is_irregular);
        for (step, span) in self.collector.spans[first..].iter_mut().enumerate() {
            interrupt::poll_at(step)?;
            let original =
                alignments.iter().rfold(span.clone(), |span, alignment| alignment.original(&span));
            *span = base + original.start..base + original.end;
        }
        Ok(())
    }

    fn add_normalized(
        &mut self,
        text: &str,
        base: usize,
        origin: Origin,
        gate: &impl Gate,
    ) -> Flow {
        let engine = self.engine;
        engine.pipeline.added.for_each_part(Phase::Normalized, text, gate, &mut |part, range| {
            let origin = if range.start == 0 { origin } else { Origin::AfterToken };
            let (start, found) = (base + range.start, &text[range]);
            match part {
                Part::Token(id) => self.add_token(id, found, start),
                Part::Text => {
                    engine.pipeline.splitter.for_each_stretch(found, origin, &mut |stretch| {
                        self.collector.expect_stretch(stretch, start)?;
                        self.encoder.queue_stretch(engine, stretch.text, &mut self.collector)
                    })
                }
            }
        })
    }

    fn add_token(&mut self, id: u32, found: &str, start: usize) -> Flow {
        self.collector.expect_token(found, start)?;
        self.encoder.queue_insertion(self.engine, Insertion::Id(id), &mut self.collector)
    }

    /// Afterwards, everything that was added has its ids and spans.
    fn flush(&mut self) -> Flow {
        self.encoder.flush(self.engine, &mut self.collector)?;
        Ok(self.collector.advance()?)
    }

    fn finish(self) -> Aligned {
        let Collector { ids, spans, added, has_dropped_atoms, .. } = self.collector;
        Aligned { ids, spans, added, is_irregular: self.is_irregular || has_dropped_atoms }
    }
}
