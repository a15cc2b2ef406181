//! Pads the rows of a batch to one width, because a model takes a rectangle of ids. Padding never
//! shortens a row.

use std::iter::repeat_n;

use super::encoded_batch::EncodedBatch;
use crate::error::Result;
use crate::sys::{interrupt, memory};
use crate::text::Side;

/// Rows of equal width, from [`EncodedBatch::pad`], as the 64-bit integers that tensors use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PaddedBatch {
    /// The rows, end to end.
    pub ids: Vec<i64>,
    /// The attention mask: 1 for a token and 0 for padding. It has the same layout as `ids`.
    pub mask: Vec<i64>,
    /// The length of each row.
    pub width: usize,
}

/// How rows are padded. A row's ids, masks and offsets all get the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Padding {
    /// The length to pad to. A row that is longer stays as it is.
    pub width: usize,
    /// Where the padding goes.
    pub side: Side,
}

impl Padding {
    /// Appends `row`, which has `len` items, and its padding.
    pub fn append<T: Clone>(
        self,
        out: &mut Vec<T>,
        row: impl Iterator<Item = T>,
        len: usize,
        filler: T,
    ) -> Result<()> {
        memory::reserve(out, self.width.max(len))?;
        let padding = repeat_n(filler, self.width.saturating_sub(len));
        match self.side {
            Side::Left => out.extend(padding.chain(row)),
            Side::Right => out.extend(row.chain(padding)),
        }
        Ok(())
    }

    /// Appends the attention mask of a row with `len` tokens.
    pub fn append_mask<T: From<bool> + Clone>(self, out: &mut Vec<T>, len: usize) -> Result<()> {
        self.append(out, repeat_n(true.into(), len), len, false.into())
    }
}

impl EncodedBatch {
    fn longest(&self) -> usize {
        self.iter().map(<[u32]>::len).max().unwrap_or(0)
    }

    /// Pads each row with `pad_id` on `side`. The width is that of the longest row, or `min_width`
    /// if that is larger. To truncate long rows, use
    /// [`Batch::max_tokens`](crate::Batch::max_tokens).
    ///
    /// ```
    /// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
    /// let batch = bpe.encode_ordinary_batch(&["hello world", "hello"])?;
    /// let padded = batch.pad(0, -1, corebpe::Side::Left)?;
    /// assert_eq!(padded.ids, [15339, 1917, -1, 15339]);
    /// assert_eq!(padded.mask, [1, 1, 0, 1]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn pad(&self, min_width: usize, pad_id: i64, side: Side) -> Result<PaddedBatch> {
        let width = self.longest().max(min_width);
        let (padding, size) = (Padding { width, side }, width.saturating_mul(self.len()));
        let (mut ids, mut mask) = (memory::with_capacity(size)?, memory::with_capacity(size)?);
        for row in self {
            interrupt::poll(width)?;
            padding.append(&mut ids, row.iter().map(|&id| i64::from(id)), row.len(), pad_id)?;
            padding.append_mask(&mut mask, row.len())?;
        }
        Ok(PaddedBatch { ids, mask, width })
    }
}
