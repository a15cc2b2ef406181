//! A batch call: its options, and how it is spread over threads.

use super::encoded::EncodedBatch;
use super::lots::for_each_lot;
use super::plan;
use super::request::{Request, Share};
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::engine::Runner;
use crate::error::{Error, Result};
use crate::pipeline::policy::{AS_TEXT, SpecialPolicy};
use crate::sys::interrupt::interruptible;
use crate::sys::threads::{pool, tasks};
use crate::sys::{memory, pages};
use crate::text::Text;

/// A little less than a token has in English, on average.
const FEW_BYTES_PER_TOKEN: usize = 4;

/// A batch call with options, made by [`CoreBPE::batch`](crate::CoreBPE::batch).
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
    request: Request<'a>,
    threads: usize,
    interrupt: Option<&'a dyn Fn() -> bool>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(runner: Runner<'a>, threads: usize) -> Self {
        let request = Request {
            runner,
            policy: &AS_TEXT,
            prefix: &[],
            suffix: &[],
            max_tokens: usize::MAX,
            keeps_ids: true,
        };
        Self { request, threads, interrupt: None }
    }

    /// What to do about special tokens. By default they are ordinary text.
    pub fn special(mut self, policy: &'a SpecialPolicy) -> Self {
        self.request.policy = policy;
        self
    }

    /// Ids to put before each text's own.
    pub fn prefix(mut self, ids: &'a [u32]) -> Self {
        self.request.prefix = ids;
        self
    }

    /// Ids to put after each text's own.
    pub fn suffix(mut self, ids: &'a [u32]) -> Self {
        self.request.suffix = ids;
        self
    }

    /// Keeps only as many of each text's first ids as make `max` with the prefix and suffix, and
    /// reads little more of the text than that takes.
    pub fn max_tokens(mut self, max: usize) -> Self {
        self.request.max_tokens = max;
        self
    }

    /// How many threads to use, in place of the tokenizer's [own number](crate::CoreBPE::with_threads).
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
    pub(crate) fn encode_reusing(
        self,
        texts: &[Text<'_>],
        spare: Vec<u32>,
    ) -> Result<EncodedBatch> {
        let Share { ids, ends, .. } = self.run(texts, spare)?;
        Ok(EncodedBatch { ids, offsets: ends })
    }

    /// The number of ids of each text.
    pub fn count(mut self, texts: &[Text<'_>]) -> Result<Vec<usize>> {
        self.request.keeps_ids = false;
        self.run(texts, Vec::new())?.counts()
    }

    /// [`Self::encode`] for the strings of any iterator. It takes a few megabytes of them at a time,
    /// so the texts need not all be in memory at once.
    ///
    /// ```
    /// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
    /// let rows = bpe.batch().encode_iter("hello\nhello world".lines())?;
    /// assert_eq!(rows[1], [15339, 1917]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn encode_iter(self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<EncodedBatch> {
        let Share { ids, ends, .. } = self.run_in_lots(texts)?;
        Ok(EncodedBatch { ids, offsets: ends })
    }

    /// [`Self::count`] for the strings of any iterator.
    pub fn count_iter(mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<usize>> {
        self.request.keeps_ids = false;
        self.run_in_lots(texts)?.counts()
    }

    /// The ids of one text.
    pub fn encode_one(self, text: Text<'_>) -> Result<Vec<u32>> {
        self.encode(&[text]).map(|batch| batch.ids).map_err(without_index)
    }

    /// The number of ids of one text.
    pub fn count_one(self, text: Text<'_>) -> Result<usize> {
        self.count(&[text]).map(|counts| counts[0]).map_err(without_index)
    }

    fn run_in_lots(self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Share> {
        let mut all = self.run(&[], Vec::new())?;
        for_each_lot(texts, |texts| {
            let mut lot = self.run(texts, Vec::new())?;
            // The lot's start is the end of the one before.
            lot.ends.remove(0);
            all.append(&mut lot)
        })?;
        Ok(all)
    }

    fn run(self, texts: &[Text<'_>], spare: Vec<u32>) -> Result<Share> {
        match self.interrupt {
            Some(should_stop) => interruptible(should_stop, || self.run_tasks(texts, spare)),
            None => self.run_tasks(texts, spare),
        }
    }

    fn run_tasks(self, texts: &[Text<'_>], mut spare: Vec<u32>) -> Result<Share> {
        let request = self.request;
        request.check()?;
        let most_read = request.max_tokens.saturating_mul(FEW_BYTES_PER_TOKEN);
        let bytes = texts.iter().map(|text| text.max_bytes().min(most_read));
        let bytes: usize = bytes.sum();
        let mut all = Share::default();
        spare.clear();
        (all.ids, all.ends) = (spare, vec![0]);
        if request.keeps_ids {
            // A token has at least one byte, and room that is never written to costs nothing. If
            // it cannot be had, the vector grows as it goes.
            let most = bytes + texts.len() * (request.prefix.len() + request.suffix.len());
            drop(memory::reserve(&mut all.ids, most));
            // A huge page can take milliseconds to come, which is a loss unless it is filled. So
            // they are only for the part that nearly any text of this length will reach.
            let units = texts.iter().map(|text| text.len().min(most_read));
            let room = all.ids.spare_capacity_mut();
            pages::prefer_huge(
                room.get_mut(..units.sum::<usize>() / MANY_BYTES_PER_TOKEN).unwrap_or_default(),
            );
        }

        let threads =
            if bytes < pool::PARALLEL_FROM { 1 } else { pool::thread_count(self.threads)? };
        let cutter = (request.max_tokens == usize::MAX).then_some(&request.runner.engine.pipeline);
        let tasks = (threads > 1).then(|| plan::divide(texts, threads, cutter)).transpose()?;
        match tasks.filter(|tasks| tasks.len() > 1) {
            None => request.run(texts, plan::whole(texts), &mut all)?,
            Some(tasks) => tasks::run(
                tasks.len(),
                threads,
                |task, output| request.run(texts, tasks[task].clone(), output),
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
