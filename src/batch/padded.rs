//! The ids of many texts as a rectangle, which is what a model takes.

use super::EncodedBatch;
use crate::budget::Side;
use crate::error::{Error, Result};
use crate::{interrupt, memory};

/// Rows of equal width, from [`EncodedBatch::pad`], as the 64-bit integers that tensors use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PaddedBatch {
    /// The rows, end to end.
    pub ids: Vec<i64>,
    /// In the same layout, 1 for a token and 0 for padding.
    pub mask: Vec<i64>,
    /// The length of each row.
    pub width: usize,
}

impl EncodedBatch {
    /// Fills `side` of each row with `pad_id`, to the length of the longest or to `min_width` if
    /// that is more. To cut long rows, use [`Batch::max_tokens`](crate::Batch::max_tokens).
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
        let width = self.iter().map(<[u32]>::len).fold(min_width, usize::max);
        let (mut ids, mut mask) = (Vec::new(), Vec::new());
        let size = width.saturating_mul(self.len());
        if memory::reserve(&mut ids, size).and_then(|()| memory::reserve(&mut mask, size)).is_err()
        {
            return Err(Error::InvalidArgument(format!(
                "{} rows of {width} ids do not fit in memory; use a smaller batch or length",
                self.len()
            )));
        }
        for row in self.iter() {
            interrupt::poll(width)?;
            let (start, end) = (ids.len(), ids.len() + width);
            let first = if side == Side::Left { end - row.len() } else { start };
            ids.resize(first, pad_id);
            ids.extend(row.iter().map(|&id| i64::from(id)));
            ids.resize(end, pad_id);
            mask.resize(first, 0);
            mask.resize(first + row.len(), 1);
            mask.resize(end, 0);
        }
        Ok(PaddedBatch { ids, mask, width })
    }
}
