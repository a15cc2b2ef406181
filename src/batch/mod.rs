//! Encoding many texts, or one huge one, on several threads.

pub(crate) mod ordered;
pub(crate) mod plan;
pub(crate) mod pool;
mod ragged;

use std::ops::Range;

use ordered::{Interrupt, Poll};
use plan::Place;
pub use ragged::EncodedBatch;

use crate::CoreBPE;
use crate::encode::{Encoder, Halt, Model, finished};
use crate::error::{Error, Result};
use crate::policy::{AS_TEXT, SpecialPolicy};
use crate::simd::memory;
use crate::text::Text;

/// A batch call with options, made by [`CoreBPE::batch`].
///
/// ```
/// use corebpe::{CoreBPE, Text};
///
/// let bpe = CoreBPE::from_name("cl100k_base")?;
/// let texts = ["one two three four", "five"].map(Text::from);
/// let rows = bpe.batch().suffix(&[100257]).max_tokens(3).encode(&texts)?;
/// assert_eq!(rows[0], [606, 1403, 100257]);
/// assert_eq!(rows[1], [53770, 100257]);
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Batch<'a> {
    job: Job<'a>,
    threads: usize,
    interrupt: Interrupt<'a>,
}

/// The part of a batch that every thread sees.
#[derive(Clone, Copy)]
struct Job<'a> {
    model: &'a Model,
    cache_bytes: usize,
    policy: &'a SpecialPolicy,
    prefix: &'a [u32],
    suffix: &'a [u32],
    max_tokens: usize,
    keeps_ids: bool,
}

/// The result of some consecutive tasks.
#[derive(Default)]
struct Output {
    ids: Vec<u32>,
    /// The number of ids, whether or not they are kept.
    count: usize,
    /// What `count` was at the end of each text.
    ends: Vec<usize>,
}

impl Output {
    fn push(&mut self, ids: &[u32], keeps_ids: bool) {
        self.count += ids.len();
        if keeps_ids {
            self.ids.extend_from_slice(ids);
        }
    }

    /// Moves all of `later` to the end of this.
    fn append(&mut self, later: &mut Self) {
        self.ids.append(&mut later.ids);
        self.ends.extend(later.ends.drain(..).map(|end| self.count + end));
        self.count += std::mem::take(&mut later.count);
    }
}

impl<'a> Batch<'a> {
    pub(crate) fn new(bpe: &'a CoreBPE) -> Self {
        let job = Job {
            model: &bpe.model,
            cache_bytes: bpe.cache_bytes,
            policy: &AS_TEXT,
            prefix: &[],
            suffix: &[],
            max_tokens: usize::MAX,
            keeps_ids: true,
        };
        Self { job, threads: bpe.threads, interrupt: None }
    }

    /// What to do about special tokens. By default they are ordinary text.
    pub fn special(mut self, policy: &'a SpecialPolicy) -> Self {
        self.job.policy = policy;
        self
    }

    /// Ids to put before each text's own.
    pub fn prefix(mut self, ids: &'a [u32]) -> Self {
        self.job.prefix = ids;
        self
    }

    /// Ids to put after each text's own.
    pub fn suffix(mut self, ids: &'a [u32]) -> Self {
        self.job.suffix = ids;
        self
    }

    /// Keeps only as many of each text's first ids as make `max` with the prefix and suffix, and
    /// reads little more of the text than that takes.
    pub fn max_tokens(mut self, max: usize) -> Self {
        self.job.max_tokens = max;
        self
    }

    /// How many threads to use, in place of the tokenizer's [own number](CoreBPE::with_threads).
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Has the calling thread ask `interrupt` every 20 ms or so, and fail with
    /// [`Error::Interrupted`] once it returns `true`.
    pub fn interrupt(mut self, interrupt: &'a dyn Fn() -> bool) -> Self {
        self.interrupt = Some(interrupt);
        self
    }

    /// The ids of each text.
    pub fn encode(self, texts: &[Text<'_>]) -> Result<EncodedBatch> {
        let Output { mut ids, ends, .. } = self.run(texts)?;
        ids.shrink_to_fit();
        Ok(EncodedBatch { ids, offsets: ends })
    }

    /// The number of ids of each text.
    pub fn count(mut self, texts: &[Text<'_>]) -> Result<Vec<usize>> {
        self.job.keeps_ids = false;
        Ok(self.run(texts)?.ends.array_windows().map(|[start, end]| end - start).collect())
    }

    /// The ids of one text.
    pub fn encode_one(self, text: Text<'_>) -> Result<Vec<u32>> {
        self.encode(&[text]).map(|batch| batch.ids).map_err(without_index)
    }

    /// The number of ids of one text.
    pub fn count_one(self, text: Text<'_>) -> Result<usize> {
        self.count(&[text]).map(|counts| counts[0]).map_err(without_index)
    }

    fn run(self, texts: &[Text<'_>]) -> Result<Output> {
        let job = self.job;
        job.check()?;
        let bytes = texts.iter().map(|text| text.max_bytes().min(job.max_tokens.saturating_mul(4)));
        let bytes: usize = bytes.sum();
        // A token has at least one byte. Room that is never written to costs nothing.
        let room = bytes + texts.len() * (job.prefix.len() + job.suffix.len());
        let ids = memory::reserve(if job.keeps_ids { room } else { 0 });
        let mut all = Output { ids, count: 0, ends: Vec::with_capacity(texts.len() + 1) };
        all.ends.push(0);

        let threads =
            if bytes < plan::PARALLEL_FROM { 1 } else { pool::thread_count(self.threads)? };
        let cutter = (job.max_tokens == usize::MAX).then_some(job.model);
        let tasks =
            (threads > 1).then(|| plan::divide(texts, plan::task_size(bytes, threads), cutter));
        match tasks.filter(|tasks| tasks.len() > 1) {
            None => {
                job.run(texts, plan::whole(texts), &mut all, &ordered::throttled(self.interrupt))?
            }
            Some(tasks) => ordered::run(
                (tasks.len(), threads),
                self.interrupt,
                |task, output, poll| job.run(texts, tasks[task].clone(), output, poll),
                |output| {
                    all.append(output);
                    Ok(())
                },
            )?,
        }
        Ok(all)
    }
}

fn without_index(error: Error) -> Error {
    match error {
        Error::InItem { cause, .. } => *cause,
        other => other,
    }
}

impl Job<'_> {
    fn check(&self) -> Result<()> {
        let added = self.prefix.len() + self.suffix.len();
        if added > self.max_tokens {
            return Err(Error::InvalidArgument(format!(
                "a limit of {} tokens leaves no room for the {added} that go around each text",
                self.max_tokens
            )));
        }
        self.model.added.check(self.policy)
    }

    fn run(
        &self,
        texts: &[Text<'_>],
        task: Range<Place>,
        output: &mut Output,
        poll: Poll<'_>,
    ) -> Result<()> {
        Encoder::with(self.model, self.cache_bytes, |encoder| {
            let mut utf8 = Vec::new();
            let last = task.end.text + usize::from(task.end.offset > 0);
            for (index, &text) in texts.iter().enumerate().take(last).skip(task.start.text) {
                let start = if index == task.start.text { task.start.offset } else { 0 };
                let end = if index == task.end.text { task.end.offset } else { text.len() };
                if start == 0 {
                    output.push(self.prefix, self.keeps_ids);
                }
                self.encode_part(encoder, (text, start..end), &mut utf8, output, poll)
                    .map_err(|error| error.in_item(index))?;
                if end == text.len() {
                    output.push(self.suffix, self.keeps_ids);
                    output.ends.push(output.count);
                }
            }
            Ok(())
        })
    }

    /// Goes span by span, so that what is converted, searched and normalized is still in cache
    /// when it is encoded, and so that none of that is done to text past the limit.
    fn encode_part(
        &self,
        encoder: &mut Encoder,
        (text, range): (Text<'_>, Range<usize>),
        utf8: &mut Vec<u8>,
        output: &mut Output,
        poll: Poll<'_>,
    ) -> Result<()> {
        let mut wanted = self.max_tokens - self.prefix.len() - self.suffix.len();
        let span_size = wanted.saturating_mul(5).clamp(32, 64 << 10);
        let mut sink = |ids: &[u32]| {
            poll()?;
            let ids = &ids[..ids.len().min(wanted)];
            output.push(ids, self.keeps_ids);
            wanted -= ids.len();
            if wanted == 0 { Err(Halt::Enough) } else { Ok(()) }
        };
        finished(self.model.spans(text, range, span_size).try_for_each(|span| {
            self.model.encode(encoder, text.slice_to_utf8(span, utf8), self.policy, &mut sink)
        }))
    }
}
