//! Encoding many texts, or one huge one, on several threads.

pub(crate) mod in_order;
mod job;
pub(crate) mod ordered;
mod padded;
pub(crate) mod plan;
pub(crate) mod pool;
mod ragged;

use job::{Job, Output};
pub use padded::PaddedBatch;
pub use ragged::EncodedBatch;

use crate::CoreBPE;
use crate::error::{Error, Result};
use crate::interrupt::interruptible;
use crate::policy::{AS_TEXT, SpecialPolicy};
use crate::text::Text;
use crate::{memory, pages};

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
    interrupt: Option<&'a dyn Fn() -> bool>,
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
        let mut batch = self.encode_reusing(texts, Vec::new())?;
        batch.ids.shrink_to_fit();
        Ok(batch)
    }

    /// [`Self::encode`], in the memory of `spare`, which saves a long job its page faults. The
    /// result's ids keep their spare room.
    #[doc(hidden)]
    pub fn encode_reusing(self, texts: &[Text<'_>], spare: Vec<u32>) -> Result<EncodedBatch> {
        let Output { ids, ends, .. } = self.run(texts, spare)?;
        Ok(EncodedBatch { ids, offsets: ends })
    }

    /// The number of ids of each text.
    pub fn count(mut self, texts: &[Text<'_>]) -> Result<Vec<usize>> {
        self.job.keeps_ids = false;
        let Output { ends, .. } = self.run(texts, Vec::new())?;
        memory::collect(ends.array_windows().map(|[start, end]| end - start))
    }

    /// The ids of one text.
    pub fn encode_one(self, text: Text<'_>) -> Result<Vec<u32>> {
        self.encode(&[text]).map(|batch| batch.ids).map_err(without_index)
    }

    /// The number of ids of one text.
    pub fn count_one(self, text: Text<'_>) -> Result<usize> {
        self.count(&[text]).map(|counts| counts[0]).map_err(without_index)
    }

    fn run(self, texts: &[Text<'_>], spare: Vec<u32>) -> Result<Output> {
        match self.interrupt {
            Some(should_stop) => interruptible(should_stop, || self.run_tasks(texts, spare)),
            None => self.run_tasks(texts, spare),
        }
    }

    fn run_tasks(self, texts: &[Text<'_>], mut spare: Vec<u32>) -> Result<Output> {
        let job = self.job;
        job.check()?;
        let bytes = texts.iter().map(|text| text.max_bytes().min(job.max_tokens.saturating_mul(4)));
        let bytes: usize = bytes.sum();
        let mut all = Output::default();
        spare.clear();
        (all.ids, all.ends) = (spare, vec![0]);
        if job.keeps_ids {
            // A token has at least one byte, and room that is never written to costs nothing. If
            // it cannot be had, the vector grows as it goes.
            let most = bytes + texts.len() * (job.prefix.len() + job.suffix.len());
            drop(memory::reserve(&mut all.ids, most));
            // A huge page can take milliseconds to come, which is a loss unless it is filled. So
            // they are only for the part that nearly any text of this length will reach.
            let units = texts.iter().map(|text| text.len().min(job.max_tokens.saturating_mul(4)));
            let room = all.ids.spare_capacity_mut();
            pages::prefer_huge(room.get_mut(..units.sum::<usize>() / 5).unwrap_or_default());
        }

        let threads =
            if bytes < plan::PARALLEL_FROM { 1 } else { pool::thread_count(self.threads)? };
        let cutter = (job.max_tokens == usize::MAX).then_some(job.model);
        let tasks = (threads > 1).then(|| plan::divide(texts, threads, cutter)).transpose()?;
        match tasks.filter(|tasks| tasks.len() > 1) {
            None => job.run(texts, plan::whole(texts), &mut all)?,
            Some(tasks) => ordered::run(
                (tasks.len(), threads),
                |task, output| job.run(texts, tasks[task].clone(), output),
                |output| all.append(output),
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
