//! The methods of [`CoreBPE`] that look up its tokens and describe how it splits text.

use super::core_bpe::CoreBPE;
use crate::definition::Markers;
use crate::engine::roles::Marker;
use crate::engine::vocabulary::Token;
use crate::export::rank_file;
use crate::text::Side;

impl CoreBPE {
    /// The id of the token with exactly these bytes, be it ordinary, special or added.
    pub fn token_id(&self, token: impl AsRef<[u8]>) -> Option<u32> {
        self.engine.token_id(token.as_ref())
    }

    /// The bytes that `id` decodes to.
    pub fn token_bytes(&self, id: u32) -> Option<&[u8]> {
        self.engine.token_bytes(id)
    }

    /// The bytes and id of each ordinary token, by rising id.
    pub fn tokens(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.engine.tokens().iter().map(|(id, token)| (token, id))
    }

    /// Every id that has a token, with its bytes and its kind, by rising id.
    ///
    /// ```
    /// use corebpe::{CoreBPE, TokenKind};
    ///
    /// let bpe = CoreBPE::from_name("gpt2")?;
    /// let last = bpe.vocabulary().last().unwrap();
    /// assert_eq!((last.id, last.bytes, last.kind), (50256, &b"<|endoftext|>"[..], TokenKind::Special));
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn vocabulary(&self) -> impl Iterator<Item = Token<'_>> {
        self.engine.vocabulary()
    }

    /// The text and id of each special token, by rising id.
    pub fn special_tokens(&self) -> impl Iterator<Item = (&str, u32)> {
        let added = self.engine.definition.rules.added.iter();
        added.filter(|token| token.special).map(|token| (token.text.as_str(), token.id))
    }

    /// The text and id of each token that is found before merging, special or not, by rising id.
    pub fn added_tokens(&self) -> impl Iterator<Item = (&str, u32)> {
        self.engine.definition.rules.added.iter().map(|token| (token.text.as_str(), token.id))
    }

    /// The id of the special token with this text.
    pub fn special_token_id(&self, text: &str) -> Option<u32> {
        self.engine.pipeline.added.special_id(text)
    }

    /// Whether `id` is that of a special token.
    pub fn is_special(&self, id: u32) -> bool {
        self.engine.is_special(id)
    }

    /// The largest id of any token. An embedding table needs one row more than this.
    pub fn max_token_id(&self) -> u32 {
        self.engine.max_token_id()
    }

    /// The id that marks the start of a sequence, if the vocabulary has one. It is the token
    /// that the model's files name. Failing that, it is the first id that the
    /// [template](Self::template) puts before a text, or the special token with a usual name, such
    /// as `<s>`.
    pub fn bos_id(&self) -> Option<u32> {
        self.engine.roles().bos
    }

    /// The id that marks the end of a sequence, if the vocabulary has one. It is the token that
    /// the model's files name. Failing that, it is the last id that the [template](Self::template)
    /// puts after a text, or the special token with a usual name, such as `<|endoftext|>`. It is
    /// `None` if a loaded model has several such tokens, and no file says which one is meant.
    pub fn eos_id(&self) -> Option<u32> {
        self.engine.roles().eos
    }

    /// The id to pad rows with. It is the token that the model's files name. Failing that, it is
    /// the special token with a usual name, such as `<pad>`, or [`Self::eos_id`].
    pub fn pad_id(&self) -> Option<u32> {
        self.engine.roles().pad
    }

    /// The ids to put before a text for this marker, or `None` if the vocabulary has no such token.
    pub fn bos_ids(&self, marker: &Marker) -> Option<Vec<u32>> {
        self.engine.marker_ids(marker, Side::Left)
    }

    /// The ids to put after a text for this marker, or `None` if the vocabulary has no such token.
    ///
    /// ```
    /// use corebpe::{CoreBPE, Marker};
    ///
    /// let bpe = CoreBPE::from_name("gpt2")?;
    /// let eos = bpe.eos_ids(&Marker::Own).unwrap();
    /// assert_eq!(bpe.batch().suffix(&eos).encode_one("hello".into())?, [31373, 50256]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn eos_ids(&self, marker: &Marker) -> Option<Vec<u32>> {
        self.engine.marker_ids(marker, Side::Right)
    }

    /// The ids that the model expects before a sequence and after it, as a `tokenizer.json`'s
    /// post-processor adds them. They are added only on request: see
    /// [`Batch::add_special_tokens`](crate::Batch::add_special_tokens).
    pub fn template(&self) -> (&[u32], &[u32]) {
        let Markers { prefix, suffix } = &self.engine.definition.rules.markers;
        (prefix, suffix)
    }

    /// The split pattern. It is `None` unless the tokenizer splits by a single pattern, and that
    /// pattern means the same in tiktoken's regex syntax.
    pub fn pattern(&self) -> Option<&str> {
        rank_file::own_pattern(&self.engine.definition.rules)
    }

    /// Whether a text is changed before it is split, as by NFC.
    pub fn normalizes(&self) -> bool {
        !self.engine.definition.rules.normalize.is_empty()
    }

    /// Whether it has SentencePiece's byte tokens. If so, [lossy decoding](crate::Decoder::decode_lossy)
    /// differs from decoding the bytes with replacement.
    pub fn has_byte_tokens(&self) -> bool {
        !self.engine.definition.rules.byte_tokens.is_empty()
    }

    /// Whether splitting is on the fast path, which needs no regex engine. If not, the ids are just
    /// as exact, but encoding is up to several times slower.
    pub fn is_vectorized(&self) -> bool {
        self.engine.pipeline.splitter.is_vectorized()
    }
}
