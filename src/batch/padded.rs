//! Pads the rows of a batch to one width, because a model takes a rectangle of ids. Padding never
//! shortens a row.

use std::iter::repeat_n;
use std::num::NonZeroUsize;

use super::encoded_batch::EncodedBatch;
use crate::error::{Result, refused};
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

/// How the rows of a batch are padded.
#[derive(Clone, Copy, Debug)]
pub struct Padding {
    /// The length to pad to. `None` means the length of the longest row. A row that is longer than
    /// this stays as it is.
    pub width: Option<usize>,
    /// The length is rounded up to a multiple of this.
    pub multiple_of: NonZeroUsize,
    /// Where the padding goes.
    pub side: Side,
}

/// How much padding one row gets.
#[derive(Clone, Copy, Debug)]
pub struct Margins {
    /// The number of padding ids before the row.
    pub left: usize,
    /// The number of padding ids after the row.
    pub right: usize,
}

impl Padding {
    /// The margins of each row.
    pub fn margins(self, batch: &EncodedBatch) -> impl Iterator<Item = Margins> {
        let width = self.width.unwrap_or_else(|| batch.longest());
        let width = width.checked_next_multiple_of(self.multiple_of.get()).unwrap_or(width);
        batch.iter().map(move |row| match (self.side, width.saturating_sub(row.len())) {
            (Side::Left, left) => Margins { left, right: 0 },
            (Side::Right, right) => Margins { left: 0, right },
        })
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
        let (mut ids, mut mask) = (Vec::new(), Vec::new());
        let size = width.saturating_mul(self.len());
        if memory::reserve(&mut ids, size).and_then(|()| memory::reserve(&mut mask, size)).is_err()
        {
            return Err(refused(format!(
                "{} rows of {width} ids do not fit in memory; use a smaller batch or length",
                self.len()
            )));
        }
        let padding = Padding { width: Some(width), multiple_of: NonZeroUsize::MIN, side };
        for (row, Margins { left, right }) in self.iter().zip(padding.margins(self)) {
            interrupt::poll(width)?;
            ids.extend(repeat_n(pad_id, left));
            ids.extend(row.iter().map(|&id| i64::from(id)));
            ids.extend(repeat_n(pad_id, right));
            for (value, count) in [(0, left), (1, row.len()), (0, right)] {
                mask.extend(repeat_n(value, count));
            }
        }
        Ok(PaddedBatch { ids, mask, width })
    }
}
