//! The methods of [`CoreBPE`] that fit text to a token limit, or find each token's offsets. They
//! never cut inside a character.

use std::ops::Range;

use super::core_bpe::CoreBPE;
use crate::align::Aligned;
use crate::budget::{Budget, Chunk, Chunker};
use crate::error::{Result, refused};
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::text::Side;

impl CoreBPE {
    /// The most tokens that the model takes, with its start and end tokens, if its files say so. The
    /// limit of sentence-transformers comes before that of the tokenizer's own configuration.
    pub fn max_length(&self) -> Option<usize> {
        self.engine.definition.description.max_length()
    }

    /// Cuts off `side` of `text`, so that the rest encodes to at most `max_tokens` tokens. The cut
    /// falls between two characters. Only a few times as much text as fits is read.
    ///
    /// The result is maximal: with one more character, it would not fit. Normally no longer result
    /// would fit either. That is not guaranteed if the cut falls in a run of hundreds of characters
    /// with no word boundary, or if the tokenizer is not [vectorized](Self::is_vectorized).
    ///
    /// ```
    /// use corebpe::{CoreBPE, Side, SpecialPolicy};
    ///
    /// let (bpe, policy) = (CoreBPE::from_name("cl100k_base")?, SpecialPolicy::AS_TEXT);
    /// assert_eq!(bpe.truncate("one two three", 2, Side::Right, &policy)?, "one two");
    /// assert_eq!(bpe.truncate("one two three", 2, Side::Left, &policy)?, " two three");
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn truncate<'a>(
        &self,
        text: &'a str,
        max_tokens: usize,
        side: Side,
        policy: &SpecialPolicy,
    ) -> Result<&'a str> {
        Budget { runner: self.runner(), policy, max_tokens }.truncate(text, side)
    }

    /// Like [`Self::truncate`], but the limit includes the tokens that the model adds.
    pub fn truncate_for_model<'a>(
        &self,
        text: &'a str,
        max_tokens: usize,
        side: Side,
        policy: &SpecialPolicy,
    ) -> Result<&'a str> {
        let (batch, added) = (self.batch().special(policy), &self.engine.definition.rules.markers);
        // A text that has its own start or end token needs less room for them.
        for reserved in 0..=added.len().min(max_tokens) {
            let kept = self.truncate(text, max_tokens - reserved, side, policy)?;
            if batch.add_special_tokens().count_one(kept.into())? <= max_tokens {
                return Ok(kept);
            }
        }
        Err(refused(format!(
            "a limit of {max_tokens} tokens leaves no room for the {} that the model adds",
            added.len()
        )))
    }

    /// Splits `text` into chunks. Each has at most `max_tokens` tokens when it is encoded alone,
    /// counting those that the [model adds](Self::template). Cuts fall between words where possible,
    /// and never inside a character.
    ///
    /// Each chunk starts with up to `overlap` tokens from the end of the previous chunk. With no
    /// overlap, the chunks join to exactly `text`.
    ///
    /// ```
    /// use corebpe::{CoreBPE, SpecialPolicy};
    ///
    /// let bpe = CoreBPE::from_name("cl100k_base")?;
    /// let chunks = bpe.chunks("one two three four five", 3, 1, &SpecialPolicy::AS_TEXT)?;
    /// let texts: Vec<_> = chunks.iter().map(|chunk| chunk.text).collect();
    /// assert_eq!(texts, ["one two three", " three four five"]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn chunks<'a>(
        &self,
        text: &'a str,
        max_tokens: usize,
        overlap: usize,
        policy: &SpecialPolicy,
    ) -> Result<Vec<Chunk<'a>>> {
        self.chunker(max_tokens).overlap(overlap).special(policy).split(text)
    }

    /// Returns a [`Chunker`], which can also cut at paragraphs, leave room for start and end tokens,
    /// and split many texts at once.
    pub fn chunker(&self, max_tokens: usize) -> Chunker<'_> {
        Chunker::new(self.runner(), self.threads, max_tokens)
    }

    /// Returns the ids of `text`, and the byte range of `text` that each id came from.
    ///
    /// A range always holds whole characters, so tokens that share a character each include all of
    /// it. Characters that normalization joins or reorders count as one.
    ///
    /// ```
    /// use corebpe::{CoreBPE, SpecialPolicy};
    ///
    /// let bpe = CoreBPE::from_name("cl100k_base")?;
    /// let (_, spans) = bpe.encode_with_offsets("a crab:🦀", &SpecialPolicy::AS_TEXT)?;
    /// assert_eq!(spans, [0..1, 1..6, 6..7, 7..11, 7..11, 7..11]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn encode_with_offsets(
        &self,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<(Vec<u32>, Vec<Range<usize>>)> {
        let Aligned { ids, spans, .. } = Aligned::of(self.runner(), Origin::Start, text, policy)?;
        Ok((ids, spans))
    }
}
