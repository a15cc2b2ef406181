//! [`Chunker`], which holds the options for splitting texts into chunks.

use super::boundaries::Boundary;
use super::budget::Budget;
use super::chunks::{self, Chunk, ChunkOptions};
use crate::engine::Runner;
use crate::error::{Result, refused};
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::memory;
use crate::sys::threads::each;

/// Splits texts into chunks that fit a token limit. Make one with
/// [`CoreBPE::chunker`](crate::CoreBPE::chunker).
///
/// ```
/// use corebpe::{Boundary, CoreBPE};
///
/// let bpe = CoreBPE::from_name("cl100k_base")?;
/// let chunker = bpe.chunker(8).boundary(Boundary::Paragraph).reserve(2);
/// let chunks = chunker.split("Title\n\nOne two. Three four five six.")?;
/// let texts: Vec<_> = chunks.iter().map(|chunk| chunk.text).collect();
/// assert_eq!(texts, ["Title\n\n", "One two.", " Three four five six."]);
/// assert_eq!((chunks[1].start, chunks[1].tokens), (7, 3));
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Chunker<'a> {
    budget: Budget<'a>,
    options: ChunkOptions,
    reserved: usize,
    threads: usize,
}

impl<'a> Chunker<'a> {
    pub(crate) fn new(runner: Runner<'a>, threads: usize, max_tokens: usize) -> Self {
        static AS_TEXT: SpecialPolicy = SpecialPolicy::AS_TEXT;
        let budget = Budget { runner, policy: &AS_TEXT, max_tokens };
        let reserved = runner.engine.definition.rules.markers.len();
        Self { budget, options: ChunkOptions::default(), reserved, threads }
    }

    /// Starts each chunk with up to this many tokens from the end of the previous one. With no
    /// overlap, which is the default, the chunks join to exactly the text.
    pub fn overlap(mut self, tokens: usize) -> Self {
        self.options.overlap = tokens;
        self
    }

    /// Ends each chunk at the last boundary of this kind that fits. If none does, the next smaller
    /// kind is tried. The default is [`Boundary::Word`].
    pub fn boundary(mut self, boundary: Boundary) -> Self {
        self.options.boundary = boundary;
        self
    }

    /// Leaves room in each chunk for this many more tokens, such as a start and an end token. The
    /// default is the number that the [model adds](crate::CoreBPE::template).
    pub fn reserve(self, reserved: usize) -> Self {
        Self { reserved, ..self }
    }

    /// Sets how special tokens are treated. By default they are ordinary text.
    pub fn special(mut self, policy: &'a SpecialPolicy) -> Self {
        self.budget.policy = policy;
        self
    }

    /// The chunks of `text`. Each fits the limit when it is encoded alone, and none is empty. It is
    /// an error if one character needs more tokens than that.
    pub fn split(self, text: &str) -> Result<Vec<Chunk<'_>>> {
        chunks::split(self.checked_budget()?, self.options, self.threads, text)
    }

    /// [`Self::split`] for each text, on [several threads](crate::CoreBPE::with_threads).
    pub fn split_batch(self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<Chunk<'_>>>> {
        let budget = self.checked_budget()?;
        let texts: Vec<&str> = memory::collect(texts.iter().map(AsRef::as_ref))?;
        each::map(
            &texts,
            |text| text.len(),
            self.threads,
            |&text| chunks::split(budget, self.options, 1, text),
        )
    }

    /// The budget for a chunk's own tokens.
    fn checked_budget(self) -> Result<Budget<'a>> {
        let (limit, reserved, overlap) =
            (self.budget.max_tokens, self.reserved, self.options.overlap);
        let max_tokens = limit.saturating_sub(reserved);
        if overlap >= max_tokens && reserved > 0 {
            return Err(refused(format!(
                "a limit of {limit} leaves no room for new text, since start and end tokens take \
                 {reserved} and the overlap takes {overlap}; raise the limit"
            )));
        }
        if overlap >= max_tokens {
            return Err(refused(format!(
                "chunks of {max_tokens} tokens that overlap by {overlap} would never advance; \
                 the limit must be at least 1, and more than the overlap"
            )));
        }
        Ok(Budget { max_tokens, ..self.budget })
    }
}

impl std::fmt::Debug for Chunker<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chunker")
            .field("max_tokens", &self.budget.max_tokens)
            .finish_non_exhaustive()
    }
}
