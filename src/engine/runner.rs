//! Encodes one text on the calling thread, with that thread's encoder and cache.

use super::encoder::Encoder;
use super::engine::Engine;
use super::sink::{IdCounter, Sink};
use crate::error::Result;
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;

/// An engine, and the maximum size of each thread's cache for it.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub engine: &'a Engine,
    pub cache_bytes: usize,
}

impl Runner<'_> {
    /// Lends this thread's encoder to `work`.
    #[inline]
    pub fn with_encoder<R>(self, work: impl FnOnce(&mut Encoder) -> R) -> R {
        Encoder::with(self.engine, self.cache_bytes, work)
    }

    /// Appends the ids of `text` to `ids`. After an error, `ids` is unchanged.
    #[inline]
    pub fn encode_into(self, text: &str, policy: &SpecialPolicy, ids: &mut Vec<u32>) -> Result<()> {
        let len = ids.len();
        self.encode_to(text, Origin::Start, policy, ids).inspect_err(|_| ids.truncate(len))
    }

    pub fn encode(self, text: &str, policy: &SpecialPolicy) -> Result<Vec<u32>> {
        self.encode_from(Origin::Start, text, policy)
    }

    pub fn encode_from(
        self,
        origin: Origin,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        self.encode_to(text, origin, policy, &mut ids).map(|()| ids)
    }

    pub fn count_from(self, origin: Origin, text: &str, policy: &SpecialPolicy) -> Result<usize> {
        let mut counter = IdCounter(0);
        self.encode_to(text, origin, policy, &mut counter).map(|()| counter.0)
    }

    #[inline]
    fn encode_to(
        self,
        text: &str,
        origin: Origin,
        policy: &SpecialPolicy,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.engine.pipeline.added.check(policy)?;
        self.with_encoder(|encoder| encoder.encode(self.engine, text, origin, policy, sink))
    }
}
