//! The methods of [`CoreBPE`] that decode ids. Each is a short call into `crate::decode`.

use std::sync::Arc;

use super::core_bpe::CoreBPE;
use crate::decode::{DecodeStream, Decoder};
use crate::error::Result;

impl CoreBPE {
    /// The text of `ids`. It is an error if they hold only part of a character.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.decoder().decode(ids)
    }

    /// The text of `ids`, with U+FFFD where they hold only part of a character.
    ///
    /// ```
    /// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
    /// let ids = bpe.encode_ordinary("a crab:🦀")?;
    /// assert_eq!(bpe.decode_lossy(&ids[..4])?, "a crab:\u{fffd}");
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn decode_lossy(&self, ids: &[u32]) -> Result<String> {
        self.decoder().decode_lossy(ids)
    }

    /// The bytes of `ids`, which need not be UTF-8.
    pub fn decode_bytes(&self, ids: &[u32]) -> Result<Vec<u8>> {
        self.decoder().decode_bytes(ids)
    }

    /// [`Self::decode`] for each row, on [several threads](Self::with_threads).
    pub fn decode_batch(&self, rows: &[impl AsRef<[u32]>]) -> Result<Vec<String>> {
        self.decoder().decode_batch(rows)
    }

    /// [`Self::decode_bytes`] for each row, on [several threads](Self::with_threads).
    pub fn decode_bytes_batch(&self, rows: &[impl AsRef<[u32]>]) -> Result<Vec<Vec<u8>>> {
        self.decoder().decode_bytes_batch(rows)
    }

    /// Returns a [`Decoder`], which can also skip tokens, give offsets, and take rows from any
    /// iterator.
    pub fn decoder(&self) -> Decoder<'_> {
        Decoder::new(&self.engine, self.threads)
    }

    /// Returns a [`DecodeStream`], which decodes ids one at a time.
    pub fn decode_stream(&self) -> DecodeStream {
        DecodeStream::new(Arc::clone(&self.engine))
    }
}
