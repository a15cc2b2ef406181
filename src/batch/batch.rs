//! [`Batch`] holds the options of a batch call, and spreads the work over threads. The ids never
//! depend on the number of threads.

use super::encoded_batch::EncodedBatch;
use super::lots::for_each_lot;
use super::own_markers::OwnMarker;
use super::pairs::{self, EncodedPairs, Truncation};
use super::settings::{BatchSettings, EncodedTexts};
use super::{parallel, plan};
use crate::definition::tokens::MANY_BYTES_PER_TOKEN;
use crate::definition::{Definition, Markers, PairLayout, PairSlot};
use crate::engine::Runner;
use crate::error::{Error, Result};
use crate::pipeline::Origin;
use crate::pipeline::policy::{AS_TEXT, SpecialPolicy};
use crate::sys::interrupt::interruptible;
use crate::sys::threads::pool;
use crate::sys::timers::{Stage, timed};
use crate::sys::{memory, pages};
use crate::text::{Side, Text};

/// A low estimate of the bytes per token in English. It is used to guess how much of a text is read
/// under a token limit.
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
    settings: BatchSettings<'a>,
    threads: usize,
    never_doubles: bool,
    interrupt: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(runner: Runner<'a>, threads: usize) -> Self {
        let settings = BatchSettings {
            runner,
            policy: &AS_TEXT,
            prefix: &[],
            suffix: &[],
            own_start: None,
            own_end: None,
            max_tokens: usize::MAX,
            keeps_ids: true,
            origin: Origin::Start,
        };
        Self { settings, threads, never_doubles: false, interrupt: None }
    }

    /// Sets how special tokens are treated. By default they are ordinary text.
    pub fn special(mut self, policy: &'a SpecialPolicy) -> Self {
        self.settings.policy = policy;
        self
    }

    /// Puts the model's [start and end tokens](crate::CoreBPE::template) around each text, as
    /// transformers does. A later [`Self::prefix`] or [`Self::suffix`] takes their place.
    ///
    /// Neither is doubled: a text that starts or ends with such a token gets no second one.
    pub fn add_special_tokens(self) -> Self {
        let markers = &self.settings.runner.engine.definition.rules.markers;
        Self { never_doubles: true, ..self.prefix(&markers.prefix).suffix(&markers.suffix) }
    }

    /// Puts `ids` before the ids of each text.
    pub fn prefix(mut self, ids: &'a [u32]) -> Self {
        self.settings.prefix = ids;
        self
    }

    /// Puts `ids` after the ids of each text.
    pub fn suffix(mut self, ids: &'a [u32]) -> Self {
        self.settings.suffix = ids;
        self
    }

    /// Limits each row to `max` ids, including the prefix and suffix. With a suffix of one id,
    /// `max_tokens(3)` keeps the first two ids of each text.
    ///
    /// Encoding stops at the limit, so little of the text beyond it is read.
    pub fn max_tokens(mut self, max: usize) -> Self {
        self.settings.max_tokens = max;
        self
    }

    /// Sets the number of threads for this call. The default is the tokenizer's
    /// [setting](crate::CoreBPE::with_threads).
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Lets `interrupt` stop the call. The calling thread runs it about every 20 ms. Once it
    /// returns `true`, the call fails with [`Error::Interrupted`].
    pub fn interrupt(mut self, interrupt: &'a (dyn Fn() -> bool + Sync)) -> Self {
        self.interrupt = Some(interrupt);
        self
    }

    /// Sets whether each text goes on from an earlier one, at a
    /// [cut](crate::CoreBPE::find_cut).
    #[cfg(feature = "corpus")]
    pub(crate) fn continuing(mut self, continues: bool) -> Self {
        self.settings.origin = if continues { Origin::Middle } else { Origin::Start };
        self
    }

    /// The ids of each text.
    pub fn encode(self, texts: &[Text<'_>]) -> Result<EncodedBatch> {
        let mut batch = self.encode_reusing(texts, Vec::new())?;
        batch.ids.shrink_to_fit();
        Ok(batch)
    }

    /// Like [`Self::encode`], but writes the ids into the buffer `spare`. Reusing a buffer saves a
    /// long job from page faults. The result keeps the buffer's unused capacity.
    pub fn encode_reusing(self, texts: &[Text<'_>], spare: Vec<u32>) -> Result<EncodedBatch> {
        let EncodedTexts { ids, ends, .. } = self.run(texts, spare)?;
        Ok(EncodedBatch { ids, offsets: ends })
    }

    /// One row for each text of `first` with its partner in `second`, as a reranker takes them. With
    /// [`Self::add_special_tokens`], a row has the model's own layout for a pair, such as
    /// `[CLS] first [SEP] second [SEP]`. Any other prefix and suffix go around each of the two texts.
    ///
    /// ```
    /// use corebpe::{CoreBPE, Text, Truncation};
    ///
    /// let bpe = CoreBPE::from_name("cl100k_base")?;
    /// let (first, second) = ([Text::from("one")], [Text::from("two three four")]);
    /// let pairs = bpe.batch().max_tokens(3).encode_pairs(&first, &second, Truncation::LongestFirst)?;
    /// assert_eq!(bpe.decode(&pairs.ids[0])?, "onetwo three");
    /// assert_eq!(pairs.type_ids[0], [0, 1, 1]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn encode_pairs(
        self,
        first: &[Text<'_>],
        second: &[Text<'_>],
        truncation: Truncation,
    ) -> Result<EncodedPairs> {
        let bare = self.prefix(&[]).suffix(&[]).max_tokens(usize::MAX);
        pairs::encode(
            |most, texts| bare.max_tokens(most).encode(texts),
            |text| bare.count_one(text),
            [first, second],
            &self.pair_layout(),
            self.settings.max_tokens,
            truncation,
        )
    }

    fn pair_layout(self) -> PairLayout {
        let Definition { rules, description, .. } = &self.settings.runner.engine.definition;
        let asked =
            Markers { prefix: self.settings.prefix.into(), suffix: self.settings.suffix.into() };
        let mut own = description.pair_layout(&rules.markers);
        match asked.len() {
            _ if self.never_doubles && asked == rules.markers => {}
            0 => own.retain(|(slot, _)| !matches!(slot, PairSlot::Id(_))),
            _ => own = asked.for_each_of_two(),
        }
        own
    }

    /// The number of ids of each text.
    pub fn count(mut self, texts: &[Text<'_>]) -> Result<Vec<usize>> {
        self.settings.keeps_ids = false;
        self.run(texts, Vec::new())?.counts()
    }

    /// Like [`Self::encode`], for the strings of any iterator. It takes several megabytes of them
    /// at a time, so the texts need not all be in memory at once.
    ///
    /// ```
    /// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
    /// let rows = bpe.batch().encode_iter("hello\nhello world".lines())?;
    /// assert_eq!(rows[1], [15339, 1917]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn encode_iter(self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<EncodedBatch> {
        let EncodedTexts { ids, ends, .. } = self.run_in_lots(texts)?;
        Ok(EncodedBatch { ids, offsets: ends })
    }

    /// [`Self::count`] for the strings of any iterator.
    pub fn count_iter(mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<usize>> {
        self.settings.keeps_ids = false;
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

    fn run_in_lots(self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<EncodedTexts> {
        let mut all = self.run(&[], Vec::new())?;
        for_each_lot(texts, |texts| {
            let mut lot = self.run(texts, Vec::new())?;
            // Drop the lot's leading 0. `all.ends` already has that offset, as its last entry.
            lot.ends.remove(0);
            all.append(&mut lot)
        })?;
        Ok(all)
    }

    fn run(self, texts: &[Text<'_>], spare: Vec<u32>) -> Result<EncodedTexts> {
        match self.interrupt {
            Some(should_stop) => interruptible(should_stop, || self.run_tasks(texts, spare)),
            None => self.run_tasks(texts, spare),
        }
    }

    fn run_tasks(self, texts: &[Text<'_>], mut spare: Vec<u32>) -> Result<EncodedTexts> {
        let mut settings = self.settings;
        settings.check()?;
        if self.never_doubles {
            let own = |ids, side| OwnMarker::of(settings.runner.engine, settings.policy, ids, side);
            (settings.own_start, settings.own_end) =
                (own(settings.prefix, Side::Left), own(settings.suffix, Side::Right));
        }
        let most_read = settings.max_tokens.saturating_mul(FEW_BYTES_PER_TOKEN);
        let bytes = texts.iter().map(|text| text.max_bytes().min(most_read));
        let bytes: usize = bytes.sum();
        let mut all = EncodedTexts::default();
        spare.clear();
        (all.ids, all.ends) = (spare, vec![0]);
        // A spare buffer that may be large enough is kept as it is. Enlarging it would lose its pages.
        if settings.keeps_ids && all.ids.capacity() <= bytes / MANY_BYTES_PER_TOKEN {
            all.ids = Vec::new();
            // Reserve for the worst case, which is one token per byte. Pages that are never written
            // cost nothing. If this fails, the vector grows on demand instead.
            let most = bytes + texts.len() * (settings.prefix.len() + settings.suffix.len());
            drop(memory::reserve(&mut all.ids, most));
            // The kernel can take milliseconds to supply a huge page, which pays off only if the
            // page is filled. So ask for huge pages only for the part of the buffer that almost any
            // text of this length will fill.
            let units = texts.iter().map(|text| text.len().min(most_read));
            let room = all.ids.spare_capacity_mut();
            pages::prefer_huge(
                room.get_mut(..units.sum::<usize>() / MANY_BYTES_PER_TOKEN).unwrap_or_default(),
            );
        }

        let threads =
            if bytes < pool::PARALLEL_FROM { 1 } else { pool::thread_count(self.threads)? };
        let cutter =
            (settings.max_tokens == usize::MAX).then_some(&settings.runner.engine.pipeline);
        let divide = || timed(Stage::Serial, || plan::divide(texts, threads, cutter));
        match (threads > 1).then(divide).transpose()?.filter(|tasks| tasks.len() > 1) {
            None => settings.run(texts, plan::whole(texts), &mut all).map(|()| all),
            Some(tasks) => parallel::run(settings, texts, &tasks, threads, all),
        }
    }
}

fn without_index(error: Error) -> Error {
    match error {
        Error::InItem { cause, .. } => *cause,
        other => other,
    }
}
