//! Questions about a tokenizer's vocabulary.

use super::CoreBPE;
use crate::split::Splitter;
use crate::vocab::{Dialect, SplitStep};

impl CoreBPE {
    /// The id of the token with exactly these bytes, be it ordinary, special or added.
    pub fn token_id(&self, token: impl AsRef<[u8]>) -> Option<u32> {
        let (model, token) = (&self.model, token.as_ref());
        let added = || Some(model.added.get(str::from_utf8(token).ok()?)?.id);
        model.tables.token_id(model.tokens(), token).or_else(added)
    }

    /// The bytes that `id` decodes to.
    pub fn token_bytes(&self, id: u32) -> Option<&[u8]> {
        self.model.token_bytes(id)
    }

    /// The bytes and id of each ordinary token, by rising id.
    pub fn tokens(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.model.tokens().iter().map(|(id, token)| (token, id))
    }

    /// The text and id of each special token, by rising id.
    pub fn special_tokens(&self) -> impl Iterator<Item = (&str, u32)> {
        let added = self.model.definition.rules.added.iter();
        added.filter(|token| token.special).map(|token| (token.text.as_str(), token.id))
    }

    /// The id of the special token with this text.
    pub fn special_token_id(&self, text: &str) -> Option<u32> {
        self.model.added.get(text).filter(|token| token.special).map(|token| token.id)
    }

    /// Whether `id` is that of a special token.
    pub fn is_special(&self, id: u32) -> bool {
        let added = &self.model.definition.rules.added;
        let from = added.partition_point(|token| token.id < id);
        added[from..].iter().take_while(|token| token.id == id).any(|token| token.special)
    }

    /// The largest id of any token. An embedding table needs one row more than this.
    pub fn max_token_id(&self) -> u32 {
        (self.model.tokens().id_limit() - 1).max(self.model.added.largest_id().unwrap_or(0))
    }

    /// The id that marks the start of a sequence, if the vocabulary has one: the one that its
    /// template puts first, or else the special token with one of the usual names.
    pub fn bos_id(&self) -> Option<u32> {
        let names = ["<|begin_of_text|>", "<|startoftext|>", "<s>", "<｜begin▁of▁sentence｜>"];
        self.template().0.first().copied().or_else(|| self.first_special(&names))
    }

    /// The id that marks the end of a sequence, if the vocabulary has one: the one that its
    /// template puts last, or else the special token with one of the usual names.
    pub fn eos_id(&self) -> Option<u32> {
        let names = ["<|endoftext|>", "<|end_of_text|>", "</s>", "<｜end▁of▁sentence｜>"];
        self.template().1.last().copied().or_else(|| self.first_special(&names))
    }

    /// The id to pad rows with: the special token with one of the usual names, or else
    /// [`Self::eos_id`].
    pub fn pad_id(&self) -> Option<u32> {
        self.first_special(&["<pad>", "[PAD]", "<｜▁pad▁｜>"]).or_else(|| self.eos_id())
    }

    fn first_special(&self, names: &[&str]) -> Option<u32> {
        names.iter().find_map(|name| self.special_token_id(name))
    }

    /// The ids that the model expects before a sequence and after it, as a `tokenizer.json`'s
    /// post-processor adds them. They are added only on request: see [`crate::Batch::prefix`].
    pub fn template(&self) -> (&[u32], &[u32]) {
        let [prefix, suffix] = &self.model.definition.rules.template;
        (prefix, suffix)
    }

    /// The split pattern, if this tokenizer splits by one pattern that tiktoken would read alike.
    pub fn pattern(&self) -> Option<&str> {
        let rules = &self.model.definition.rules;
        let is_portable = rules.dialect == Dialect::Tiktoken || self.is_vectorized();
        match rules.split.as_slice() {
            [SplitStep::Pattern(pattern)] if is_portable => Some(pattern),
            _ => None,
        }
    }

    /// Whether [`Self::tokens`], [`Self::special_tokens`] and [`Self::pattern`] are all there is
    /// to this tokenizer, so that tiktoken would give the same ids from them.
    #[doc(hidden)]
    pub fn fits_tiktoken(&self) -> bool {
        let rules = &self.model.definition.rules;
        rules.dialect == Dialect::Tiktoken && rules.normalizer.is_none()
    }

    /// Whether splitting runs on a vectorized grammar. If not, it runs on a regex engine, which
    /// gives the same ids several times more slowly, and on one thread for each text.
    pub fn is_vectorized(&self) -> bool {
        matches!(self.model.splitter, Splitter::Grammar { .. })
    }
}
