//! What one thread does with its share of a batch.

use std::ops::Range;

use super::plan::Place;
use crate::encode::{Encoder, Flow, Halt, Mark, Model, Sink, finished};
use crate::error::{Error, Result};
use crate::policy::SpecialPolicy;
use crate::text::Text;
use crate::{memory, pages};

/// A text is taken in spans of about this size, so that what is converted, searched and normalized
/// is still in cache when it is encoded.
const SPAN: usize = 32 << 10;

/// The part of a batch that every thread sees.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub model: &'a Model,
    pub cache_bytes: usize,
    pub policy: &'a SpecialPolicy,
    pub prefix: &'a [u32],
    pub suffix: &'a [u32],
    pub max_tokens: usize,
    pub keeps_ids: bool,
}

/// The result of some consecutive tasks.
#[derive(Default)]
pub(super) struct Output {
    pub ids: Vec<u32>,
    /// The number of ids, whether or not they are kept.
    count: usize,
    /// What `count` was at the end of each text.
    pub ends: Vec<usize>,
    /// Room for a span that is not UTF-8 yet. It is here because outputs are used again.
    utf8: Vec<u8>,
}

impl Output {
    /// Moves all of `later` to the end of this.
    pub fn append(&mut self, later: &mut Self) -> Result<()> {
        memory::reserve(&mut self.ids, later.ids.len())?;
        memory::reserve(&mut self.ends, later.ends.len())?;
        pages::prepare(&mut self.ids, later.ids.len());
        self.ids.append(&mut later.ids);
        self.ends.extend(later.ends.drain(..).map(|end| self.count + end));
        self.count += std::mem::take(&mut later.count);
        Ok(())
    }
}

struct Collector<'a> {
    output: &'a mut Output,
    keeps_ids: bool,
    /// How many more ids it takes before it has enough.
    wanted: usize,
}

impl Sink for Collector<'_> {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        let ids = &ids[..ids.len().min(self.wanted)];
        if self.keeps_ids {
            memory::reserve(&mut self.output.ids, ids.len())?;
            pages::prepare(&mut self.output.ids, ids.len());
            self.output.ids.extend_from_slice(ids);
        }
        self.output.count += ids.len();
        self.wanted -= ids.len();
        if self.wanted == 0 { Err(Halt::Enough) } else { Ok(()) }
    }

    fn end_of_text(&mut self) -> Flow {
        Ok(memory::push(&mut self.output.ends, self.output.count)?)
    }
}

impl Job<'_> {
    pub fn check(&self) -> Result<()> {
        let added = self.prefix.len() + self.suffix.len();
        if added > self.max_tokens {
            return Err(Error::InvalidArgument(format!(
                "a limit of {} tokens leaves no room for the {added} that go around each text",
                self.max_tokens
            )));
        }
        self.model.added.check(self.policy)
    }

    pub fn run(&self, texts: &[Text<'_>], task: Range<Place>, output: &mut Output) -> Result<()> {
        let mut utf8 = std::mem::take(&mut output.utf8);
        let sink = &mut Collector { output, keeps_ids: self.keeps_ids, wanted: usize::MAX };
        Encoder::with(self.model, self.cache_bytes, |encoder| {
            let last = task.end.text + usize::from(task.end.offset > 0);
            for (index, &text) in texts.iter().enumerate().take(last).skip(task.start.text) {
                let start = if index == task.start.text { task.start.offset } else { 0 };
                let end = if index == task.end.text { task.end.offset } else { text.len() };
                finished(self.queue_part(encoder, (text, start..end), &mut utf8, sink))
                    .map_err(|error| error.in_item(index))?;
            }
            finished(encoder.flush(self.model, sink))
        })?;
        output.utf8 = utf8;
        Ok(())
    }

    fn queue_part(
        &self,
        encoder: &mut Encoder,
        (text, range): (Text<'_>, Range<usize>),
        utf8: &mut Vec<u8>,
        sink: &mut Collector<'_>,
    ) -> Flow {
        let model = self.model;
        if range.start == 0 {
            self.prefix.iter().try_for_each(|&id| encoder.queue_mark(model, Mark::Id(id), sink))?;
        }
        let limit = self.max_tokens - self.prefix.len() - self.suffix.len();
        if self.max_tokens < usize::MAX
            && text.max_bytes().saturating_mul(model.max_expansion()) > limit
        {
            self.encode_up_to(limit, encoder, text, utf8, sink)?;
        } else {
            for span in model.spans(text, range.clone(), SPAN) {
                model.queue(encoder, text.slice(span).try_to_utf8(utf8)?, self.policy, sink)?;
            }
        }
        if range.end == text.len() {
            self.suffix.iter().try_for_each(|&id| encoder.queue_mark(model, Mark::Id(id), sink))?;
            encoder.queue_mark(model, Mark::EndOfText, sink)?;
        }
        // A missing byte is found on flushing, and must be blamed on the right text.
        if model.tables.ids.lacks_bytes() { encoder.flush(model, sink) } else { Ok(()) }
    }

    /// Encodes spans about as long as the ids still wanted, and stops when it has them.
    fn encode_up_to(
        &self,
        limit: usize,
        encoder: &mut Encoder,
        text: Text<'_>,
        utf8: &mut Vec<u8>,
        sink: &mut Collector<'_>,
    ) -> Flow {
        let model = self.model;
        encoder.flush(model, sink)?;
        sink.wanted = limit;
        let mut spans = model.spans(text, 0..text.len(), limit.saturating_mul(5).clamp(32, SPAN));
        let flow = spans.try_for_each(|span| {
            model.queue(encoder, text.slice(span).try_to_utf8(utf8)?, self.policy, sink)?;
            encoder.flush(model, sink)
        });
        encoder.discard();
        sink.wanted = usize::MAX;
        Ok(finished(flow)?)
    }
}
