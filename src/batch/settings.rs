//! Encodes one task of a batch on one thread. If a text is split between tasks, its first part gets
//! the prefix and its last part gets the suffix.

use std::ops::Range;

use super::own_markers::OwnMarker;
use super::plan::{self, Position, SPAN};
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::engine::{Encoder, Flow, Halt, Insertion, Runner, Sink, finished};
use crate::error::{Result, refused};
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::{memory, pages};
use crate::text::Text;

const SHORTEST_SPAN: usize = 32;

/// The settings of a batch call, which all its threads share.
#[derive(Clone, Copy)]
pub(super) struct BatchSettings<'a> {
    pub runner: Runner<'a>,
    pub policy: &'a SpecialPolicy,
    pub prefix: &'a [u32],
    pub suffix: &'a [u32],
    /// A text that starts with this token gets no prefix.
    pub own_start: Option<OwnMarker<'a>>,
    /// A row that ends with this token gets no suffix.
    pub own_end: Option<OwnMarker<'a>>,
    pub max_tokens: usize,
    pub keeps_ids: bool,
    /// What comes before each text.
    pub origin: Origin,
}

/// The result of some consecutive tasks.
#[derive(Default)]
pub(super) struct EncodedTexts {
    pub ids: Vec<u32>,
    /// The number of ids, whether or not they are kept.
    pub count: usize,
    /// What `count` was at the end of each text.
    pub ends: Vec<usize>,
    /// A buffer for converting a span to UTF-8. It lives here because later tasks reuse each
    /// `EncodedTexts`, and so reuse the buffer too.
    utf8: Vec<u8>,
}

impl EncodedTexts {
    /// The number of ids of each text. `ends` must start with 0.
    pub fn counts(&self) -> Result<Vec<usize>> {
        memory::collect(self.ends.array_windows().map(|[start, end]| end - start))
    }

    /// Moves the contents of `later` to the end of `self`, which leaves `later` empty.
    pub fn append(&mut self, later: &mut Self) -> Result<()> {
        memory::reserve(&mut self.ids, later.ids.len())?;
        memory::reserve(&mut self.ends, later.ends.len())?;
        pages::fault_in(&mut self.ids, later.ids.len());
        self.ids.append(&mut later.ids);
        self.ends.extend(later.ends.drain(..).map(|end| self.count + end));
        self.count += std::mem::take(&mut later.count);
        Ok(())
    }
}

struct Collector<'a> {
    output: &'a mut EncodedTexts,
    keeps_ids: bool,
    /// How many more ids to accept. When this reaches 0, encoding stops with [`Halt::Enough`].
    wanted: usize,
    last_id: Option<u32>,
}

impl Sink for Collector<'_> {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        let ids = &ids[..ids.len().min(self.wanted)];
        if self.keeps_ids {
            memory::reserve(&mut self.output.ids, ids.len())?;
            pages::fault_in(&mut self.output.ids, ids.len());
            self.output.ids.extend_from_slice(ids);
        }
        self.output.count += ids.len();
        self.wanted -= ids.len();
        self.last_id = ids.last().copied().or(self.last_id);
        if self.wanted == 0 { Err(Halt::Enough) } else { Ok(()) }
    }

    fn end_of_text(&mut self) -> Flow {
        Ok(memory::push(&mut self.output.ends, self.output.count)?)
    }
}

impl BatchSettings<'_> {
    pub fn check(&self) -> Result<()> {
        let added = self.prefix.len() + self.suffix.len();
        if added > self.max_tokens {
            return Err(refused(format!(
                "a limit of {} tokens leaves no room for the {added} that go around each text",
                self.max_tokens
            )));
        }
        self.runner.engine.pipeline.added.check(self.policy)
    }

    pub fn run(
        &self,
        texts: &[Text<'_>],
        task: Range<Position>,
        output: &mut EncodedTexts,
    ) -> Result<()> {
        let mut utf8 = std::mem::take(&mut output.utf8);
        let sink =
            &mut Collector { output, keeps_ids: self.keeps_ids, wanted: usize::MAX, last_id: None };
        self.runner.with_encoder(|encoder| {
            for (index, part) in plan::parts(texts, task) {
                texts.get(index + 1).inspect(|next| next.prefetch());
                finished(self.queue_part(encoder, texts[index], part, &mut utf8, sink))
                    .map_err(|error| error.in_item(index))?;
            }
            finished(encoder.flush(self.runner.engine, sink))
        })?;
        output.utf8 = utf8;
        Ok(())
    }

    fn queue_part(
        &self,
        encoder: &mut Encoder,
        text: Text<'_>,
        range: Range<usize>,
        utf8: &mut Vec<u8>,
        sink: &mut Collector<'_>,
    ) -> Flow {
        let engine = self.runner.engine;
        let prefix = match self.own_start {
            _ if range.start > 0 => &[],
            Some(start) if start.starts(engine, self.policy, text, utf8)? => &[],
            _ => self.prefix,
        };
        prefix
            .iter()
            .try_for_each(|&id| encoder.queue_insertion(engine, Insertion::Id(id), sink))?;
        let max_own_tokens = self.max_tokens - prefix.len() - self.suffix.len();
        let may_be_cut = self.max_tokens < usize::MAX
            && text.max_bytes().saturating_mul(engine.pipeline.max_expansion) > max_own_tokens;
        if may_be_cut {
            self.encode_up_to(max_own_tokens, encoder, text, utf8, sink)?;
        } else {
            for span in engine.pipeline.rough_spans(text, range.clone(), SPAN) {
                let (origin, text) = (self.origin.at(span.start), text.slice(span));
                encoder.queue(engine, text.try_to_utf8(utf8)?, origin, self.policy, sink)?;
            }
        }
        if range.end == text.len() {
            let suffix = match self.own_end {
                // Only a flush shows the last id, and it is too slow to do for every text.
                Some(end) if may_be_cut || end.spelled_in(text, utf8).is_some() => {
                    encoder.flush(engine, sink)?;
                    if sink.last_id == Some(end.id()) { &[] } else { self.suffix }
                }
                _ => self.suffix,
            };
            suffix
                .iter()
                .try_for_each(|&id| encoder.queue_insertion(engine, Insertion::Id(id), sink))?;
            encoder.queue_insertion(engine, Insertion::EndOfText, sink)?;
        }
        // The error for a byte that has no token appears only at a flush. So flush after each text, to
        // report the index of the text that caused it.
        if engine.may_fail_on_bytes() { encoder.flush(engine, sink) } else { Ok(()) }
    }

    /// Encodes `text` one span at a time, and stops once it has `max_own_tokens` ids. A span is
    /// sized to give about that many, so little text is encoded in vain.
    fn encode_up_to(
        &self,
        max_own_tokens: usize,
        encoder: &mut Encoder,
        text: Text<'_>,
        utf8: &mut Vec<u8>,
        sink: &mut Collector<'_>,
    ) -> Flow {
        let engine = self.runner.engine;
        encoder.flush(engine, sink)?;
        (sink.wanted, sink.last_id) = (max_own_tokens, None);
        let span_len =
            max_own_tokens.saturating_mul(MANY_BYTES_PER_TOKEN).clamp(SHORTEST_SPAN, SPAN);
        let mut spans = engine.pipeline.spans(text, 0..text.len(), span_len);
        let flow = spans.try_for_each(|span| {
            let (origin, text) = (self.origin.at(span.start), text.slice(span));
            encoder.queue(engine, text.try_to_utf8(utf8)?, origin, self.policy, sink)?;
            encoder.flush(engine, sink)
        });
        encoder.discard();
        sink.wanted = usize::MAX;
        Ok(finished(flow)?)
    }
}
