//! A compiled tokenizer. It never changes once built, so all threads can share it.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::race::OnceBox;

use crate::definition::tokens::Tokens;
use crate::definition::{Definition, Fingerprint};
use crate::error::Result;
use crate::model::{ModelTables, Tables};
use crate::pipeline::Pipeline;

/// A definition, and the tables and pipeline that are derived from it.
///
/// Lazy values take no lock. If two threads build one at once, the first to finish wins. So a fork
/// can never leave one half built.
pub(crate) struct Engine {
    pub definition: Definition,
    pub tables: Tables,
    pub pipeline: Pipeline,
    /// A number that is unique in the process. A thread uses it to find its cache for this engine.
    pub(super) serial: u64,
    fingerprint: OnceBox<Fingerprint>,
    ids_by_bytes: OnceBox<Vec<u32>>,
}

impl Engine {
    pub fn new(definition: Definition, tables: Tables) -> Result<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Ok(Self {
            pipeline: Pipeline::new(&definition)?,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            fingerprint: OnceBox::new(),
            ids_by_bytes: OnceBox::new(),
            definition,
            tables,
        })
    }

    pub fn compile(definition: Definition) -> Result<Self> {
        let tables = Tables::compile(&definition)?;
        Self::new(definition, tables)
    }

    /// Sets the fingerprint, which saves computing it.
    pub fn with_fingerprint(self, fingerprint: Fingerprint) -> Self {
        Self { fingerprint: OnceBox::with_value(Box::new(fingerprint)), ..self }
    }

    pub fn tokens(&self) -> &Tokens {
        &self.definition.tokens
    }

    pub fn fingerprint(&self) -> Fingerprint {
        *self.fingerprint.get_or_init(|| Box::new(self.definition.fingerprint()))
    }

    /// The ids of the ordinary tokens, sorted by the tokens' bytes.
    pub fn ids_by_bytes(&self) -> &[u32] {
        self.ids_by_bytes.get_or_init(|| {
            let mut ids: Vec<u32> = self.tokens().iter().map(|(id, _)| id).collect();
            ids.sort_unstable_by_key(|&id| self.tokens().get(id));
            Box::new(ids)
        })
    }

    /// The bytes that `id` decodes to.
    pub fn token_bytes(&self, id: u32) -> Option<&[u8]> {
        self.tokens().get(id).or_else(|| self.pipeline.added.decoded(id))
    }

    /// The id of the token with exactly these bytes, be it ordinary, special or added.
    pub fn token_id(&self, token: &[u8]) -> Option<u32> {
        let added = || Some(self.pipeline.added.get(str::from_utf8(token).ok()?)?.id);
        self.tables.lexicon.id(token).or_else(added)
    }

    /// Whether a text can fail for having a byte that has no token.
    #[inline]
    pub fn may_fail_on_bytes(&self) -> bool {
        match &self.tables.model {
            ModelTables::Bpe(bpe) => {
                bpe.ids.lacks_bytes() && self.definition.rules.conventions().fails_on_unknown_atoms
            }
            ModelTables::WordPiece(_) => false,
            ModelTables::Unigram(unigram) => unigram.can_fail(),
        }
    }

    pub fn is_special(&self, id: u32) -> bool {
        let added = &self.definition.rules.added;
        let from = added.partition_point(|token| token.id < id);
        added[from..].iter().take_while(|token| token.id == id).any(|token| token.special)
    }

    pub fn max_token_id(&self) -> u32 {
        (self.tokens().id_limit() - 1).max(self.pipeline.added.largest_id().unwrap_or(0))
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoreBPE")
            .field("max_token_id", &self.max_token_id())
            .field("fingerprint", &self.fingerprint())
            .finish_non_exhaustive()
    }
}
