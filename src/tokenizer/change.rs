//! The methods of [`CoreBPE`] that add tokens to it, and that relate new tokens to old ones.

use super::core_bpe::CoreBPE;
use crate::engine::registry;
use crate::error::Result;
use crate::train::{old_ids, with_tokens};

impl CoreBPE {
    /// This tokenizer with more added tokens, which take the ids after the last one. All else stays
    /// the same: the normalizer, the roles and the chat template.
    ///
    /// If `special` is set, each call's [`SpecialPolicy`](crate::SpecialPolicy) decides how to treat
    /// the tokens. Otherwise they are always recognized. As in tokenizers, a text that is in the
    /// vocabulary already keeps its id.
    ///
    /// ```
    /// let bpe = corebpe::CoreBPE::from_name("gpt2")?.with_tokens(&["<|tool|>"], true)?;
    /// assert_eq!(bpe.special_token_id("<|tool|>"), Some(50257));
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn with_tokens(&self, tokens: &[&str], special: bool) -> Result<Self> {
        let definition = with_tokens(&self.engine, tokens, special)?;
        let engine = registry::from_definition(definition, self.caching)?;
        Ok(Self { engine, ..self.clone() })
    }

    /// Each id that this tokenizer has gained over `original`, with the ids of its token in
    /// `original`. The mean of their embeddings is a good start for the new token's embedding.
    pub fn old_ids(&self, original: &Self) -> Result<Vec<(u32, Vec<u32>)>> {
        old_ids(&self.engine, original.runner())
    }
}
