//! Where the stages meet: text -> added tokens -> normalize -> split -> ids, on one thread.

mod cache;
mod cuts;
mod encoder;
mod resolve;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use encoder::{Encoder, Mark};
use once_cell::race::OnceBox;

use crate::added::{AddedTokens, Part, Stage};
use crate::error::{Error, Result};
use crate::policy::SpecialPolicy;
use crate::split::Splitter;
use crate::tables::{NO_ID, Tables};
use crate::vocab::{Definition, Dialect, Fingerprint, SplitStep, Tokens};
use crate::{interrupt, memory, merge};

/// Why encoding stopped before the end of the text.
pub(crate) enum Halt {
    /// The receiver has all the ids that it wants.
    Enough,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) type Flow = std::result::Result<(), Halt>;

/// Stopping for having enough is success.
pub(crate) fn finished(flow: Flow) -> Result<()> {
    match flow {
        Ok(()) | Err(Halt::Enough) => Ok(()),
        Err(Halt::Failed(error)) => Err(error),
    }
}

/// Receives what an [`Encoder`] makes, in order.
pub(crate) trait Sink {
    fn ids(&mut self, ids: &[u32]) -> Flow;

    fn end_of_text(&mut self) -> Flow {
        Ok(())
    }
}

impl Sink for Vec<u32> {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        Ok(memory::extend(self, ids)?)
    }
}

/// A definition and all that is derived from it. Immutable, and free of locks: what is made on
/// first use is raced for, so a fork can never leave it half made.
pub(crate) struct Model {
    pub definition: Definition,
    pub tables: Tables,
    pub splitter: Splitter,
    pub added: AddedTokens,
    /// Tells this model's caches from those of any other in the process.
    serial: u64,
    fingerprint: OnceBox<Fingerprint>,
    forbidden_cuts: OnceBox<cuts::Forbidden>,
    ids_by_bytes: OnceBox<Vec<u32>>,
}

impl Model {
    pub fn new(definition: Definition, tables: Tables) -> Result<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let rules = &definition.rules;
        Ok(Self {
            splitter: Splitter::compile(&rules.split, rules.dialect)?,
            added: AddedTokens::new(rules)?,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            fingerprint: OnceBox::new(),
            forbidden_cuts: OnceBox::new(),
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

    /// The ids of the ordinary tokens, in the order of their bytes.
    pub fn ids_by_bytes(&self) -> &[u32] {
        self.ids_by_bytes.get_or_init(|| {
            let mut ids: Vec<u32> = self.tokens().iter().map(|(id, _)| id).collect();
            ids.sort_unstable_by_key(|&id| self.tokens().get(id));
            Box::new(ids)
        })
    }

    /// The most ids that one byte of text can give.
    pub fn max_expansion(&self) -> usize {
        let rules = &self.definition.rules;
        // By Unicode's own bound, NFKC makes UTF-8 at most 11 times as long.
        let normalized = if rules.normalizer.is_some() { 11 } else { 1 };
        let spaces = rules.split.iter().filter(|&step| *step == SplitStep::PrefixSpace).count();
        2usize.saturating_pow(spaces as u32).saturating_mul(normalized)
    }

    /// The bytes that `id` decodes to.
    pub fn token_bytes(&self, id: u32) -> Option<&[u8]> {
        self.tokens().get(id).or_else(|| self.added.decoded(id))
    }

    /// Queues `text` in `encoder`. Its last ids reach `sink` when the encoder is flushed.
    pub fn queue(
        &self,
        encoder: &mut Encoder,
        text: &str,
        policy: &SpecialPolicy,
        sink: &mut dyn Sink,
    ) -> Flow {
        self.added.for_each_part(Stage::Raw, text, policy, &mut |part, range| match part {
            Part::Token(id) => encoder.queue_mark(self, Mark::Id(id), sink),
            Part::Text => {
                let normalized = self.definition.rules.normalize(&text[range])?;
                let mut queue = |part, range: Range<usize>| match part {
                    Part::Token(id) => encoder.queue_mark(self, Mark::Id(id), sink),
                    Part::Text => encoder.queue_plain(self, &normalized[range], sink),
                };
                self.added.for_each_part(Stage::Normalized, &normalized, policy, &mut queue)
            }
        })
    }

    /// Appends the ids of `text` to `ids`.
    pub fn encode(
        &self,
        encoder: &mut Encoder,
        text: &str,
        policy: &SpecialPolicy,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        finished(self.queue(encoder, text, policy, ids).and_then(|()| encoder.flush(self, ids)))
    }

    /// The ids of any bytes taken as one piece, with no shortcut.
    pub fn encode_piece_plainly(&self, piece: &[u8]) -> Result<Vec<u32>> {
        match self.tables.token_id(self.tokens(), piece) {
            Some(id) if self.definition.merges.whole_pieces_first() => Ok(vec![id]),
            _ => self.merge_plainly(piece),
        }
    }

    /// As [`Self::encode_piece_plainly`], without first looking the whole piece up.
    pub fn merge_plainly(&self, piece: &[u8]) -> Result<Vec<u32>> {
        let id = |symbol| self.tables.ids.id(symbol);
        // tokenizers leaves out the bytes that it has no token for, before it merges.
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
