//! A compiled tokenizer. It never changes once built, so all threads can share it.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::race::OnceBox;

use crate::bpe::merge;
use crate::bpe::tables::{NO_ID, Tables};
use crate::definition::tokens::Tokens;
use crate::definition::{Definition, Dialect, Fingerprint};
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::sys::{interrupt, memory};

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
        self.tables.token_id(self.tokens(), token).or_else(added)
    }

    pub fn is_special(&self, id: u32) -> bool {
        let added = &self.definition.rules.added;
        let from = added.partition_point(|token| token.id < id);
        added[from..].iter().take_while(|token| token.id == id).any(|token| token.special)
    }

    pub fn max_token_id(&self) -> u32 {
        (self.tokens().id_limit() - 1).max(self.pipeline.added.largest_id().unwrap_or(0))
    }

    /// Encodes any bytes as one piece, without the cache or the fast merge.
    pub fn encode_piece_plainly(&self, piece: &[u8]) -> Result<Vec<u32>> {
        match self.tables.token_id(self.tokens(), piece) {
            Some(id) if self.definition.merges.whole_pieces_first() => Ok(vec![id]),
            _ => self.merge_bytes(piece),
        }
    }

    /// Like [`Self::encode_piece_plainly`], but it does not first look up the whole piece.
    pub fn merge_bytes(&self, piece: &[u8]) -> Result<Vec<u32>> {
        let id = |symbol| self.tables.ids.id(symbol);
        // Before it merges, tokenizers drops any byte that has no token.
        let drops_bytes = self.definition.rules.dialect == Dialect::Tokenizers;
        let mut bytes = memory::with_capacity(piece.len())?;
        bytes.extend(piece.iter().filter(|&&byte| !drops_bytes || id(byte.into()) != NO_ID));
        let mut symbols = merge::long::merge_any_bytes(self.tokens(), &self.tables, &bytes)?;
        for (step, symbol) in symbols.iter_mut().enumerate() {
            interrupt::poll_at(step)?;
            *symbol = match id(*symbol) {
                NO_ID => return Err(Error::MissingByte(*symbol as u8)),
                id => id,
            };
        }
        Ok(symbols)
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
