//! [`Trainer`], which learns a new vocabulary, or more tokens for an old one.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::core_bpe::CoreBPE;
use crate::batch::lots::for_each_lot;
use crate::engine::registry::{self, Caching};
use crate::error::{Result, refused};
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::interrupt::interruptible;
use crate::text::Text;
use crate::train::{Census, Goal, blank, grow};

/// Learns byte-level merges from text.
///
/// It keeps a count of each distinct piece, and not the text. The result depends neither on the
/// number of threads nor on the order of the texts. For a new vocabulary, the merges are those of
/// tokenizers' `BpeTrainer`, given the whole byte alphabet.
///
/// ```
/// let trainer = corebpe::Trainer::new(260, "gpt2", &["<|endoftext|>"])?;
/// trainer.feed(["low lower lowest", "slow"])?;
/// let bpe = trainer.finish()?.bpe;
/// assert_eq!(bpe.token_bytes(258), Some(&b"low"[..]));
/// # Ok::<(), corebpe::Error>(())
/// ```
#[must_use]
pub struct Trainer {
    base: CoreBPE,
    goal: Goal,
    policy: SpecialPolicy,
    census: Census,
}

/// How far [`Trainer::finish_with`] has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many tokens have been learned.
    pub learned: usize,
    /// How many were asked for.
    pub wanted: usize,
}

/// The result of training.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// The new tokenizer.
    pub bpe: CoreBPE,
    /// A message for the user, if the text could not fill the vocabulary.
    pub warning: Option<String>,
}

impl Trainer {
    /// A trainer for a new vocabulary of `vocab_size` ids. The special tokens get the first ids. Then
    /// come the 256 bytes, and then the learned tokens.
    ///
    /// `pattern` splits text into pieces. It is a regex in tiktoken's syntax, or one of the names
    /// `gpt2`, `cl100k`, `o200k`, `qwen`, `qwen3.5`, `llama3`, `llama4`, `tekken`, `kimi` and
    /// `deepseek`. Text between the matches of a regex makes pieces too.
    pub fn new(vocab_size: usize, pattern: &str, special_tokens: &[&str]) -> Result<Self> {
        let base = CoreBPE::from_engine(Arc::new(blank(pattern, special_tokens)?), Caching::OnDisk);
        Self::extending_to(&base, vocab_size)
    }

    /// A trainer that goes on from the merges of `base`, which must be byte-level. Every old id keeps
    /// its meaning, and the new tokens take the ids after the last one. All else stays as in `base`,
    /// such as its normalizer and its chat template.
    pub fn extending(base: &CoreBPE, new_tokens: usize) -> Result<Self> {
        Ok(Self {
            goal: Goal::new(&base.engine, new_tokens)?,
            policy: SpecialPolicy::AS_TEXT,
            census: Census::new(Arc::clone(&base.engine)),
            base: base.clone(),
        })
    }

    /// Like [`Self::extending`], but `vocab_size` counts the old ids too.
    pub(crate) fn extending_to(base: &CoreBPE, vocab_size: usize) -> Result<Self> {
        let least = base.max_token_id() as usize + 1;
        let too_small = || {
            refused(format!(
                "a vocabulary of {vocab_size} is too small; {least} ids are taken before any token \
                 is learned, so ask for more than that"
            ))
        };
        Self::extending(base, vocab_size.checked_sub(least).ok_or_else(too_small)?)
    }

    /// Merges a pair only if it occurs at least `count` times. The default is 1.
    pub fn min_frequency(mut self, count: u64) -> Self {
        self.goal.min_frequency = count;
        self
    }

    /// Learns no token of more than `bytes` bytes. The default is 65,536, which is also the most.
    pub fn max_token_bytes(mut self, bytes: usize) -> Self {
        self.goal.max_token_bytes = bytes;
        self
    }

    /// Sets how [`Self::feed`] treats special tokens. By default they are ordinary text. Nothing is
    /// learned from one that is allowed.
    pub fn special(self, policy: SpecialPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Sets the number of threads, as [`CoreBPE::with_threads`] does.
    pub fn threads(mut self, threads: usize) -> Self {
        self.base.threads = threads;
        self
    }

    /// The tokenizer that training starts from.
    pub fn base(&self) -> &CoreBPE {
        &self.base
    }

    /// Counts the pieces of `texts`. It takes several megabytes of them at a time. After an error,
    /// some of the texts may have been counted.
    pub fn feed(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        for_each_lot(texts, |lot| self.feed_texts(lot))
    }

    /// Like [`Self::feed`], for texts in any [form](Text). It takes all of them at once.
    pub fn feed_texts(&self, texts: &[Text<'_>]) -> Result<()> {
        self.census.add(texts, Origin::Start, &self.policy, self.base.threads)
    }

    /// Counts on this thread. `continues` says whether each text goes on from an earlier one.
    #[cfg(feature = "corpus")]
    pub(crate) fn feed_block(
        &self,
        texts: &[Text<'_>],
        continues: bool,
        policy: &SpecialPolicy,
    ) -> Result<()> {
        self.census.add(texts, if continues { Origin::Middle } else { Origin::Start }, policy, 1)
    }

    /// Learns the merges from all the text that was fed.
    pub fn finish(self) -> Result<Trained> {
        self.finish_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`Self::finish`], and calls `watch` about every 20 ms. If that breaks, the result is
    /// [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn finish_with(self, watch: impl Fn(Progress) -> ControlFlow<()>) -> Result<Trained> {
        let Self { base, goal, census, .. } = self;
        let (learned, wanted) = (Cell::new(0), goal.new_tokens);
        let should_stop = || watch(Progress { learned: learned.get(), wanted }).is_break();
        let grown = interruptible(&should_stop, || grow(&base.engine, census, goal, &learned))?;
        let bpe = CoreBPE { engine: registry::from_definition(grown, base.caching)?, ..base };
        Ok(Trained { warning: goal.shortfall(learned.get(), &bpe.engine), bpe })
    }
}
