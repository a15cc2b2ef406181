//! The ids of many texts, in one buffer. The offsets start at 0, never decrease, and end at the
//! number of ids.

use std::iter::FusedIterator;
use std::slice::ArrayWindows;

/// The ids of a batch: one flat buffer, and the offset at which each text's ids start.
///
/// ```
/// let bpe = corebpe::CoreBPE::from_name("cl100k_base")?;
/// let batch = bpe.encode_ordinary_batch(&["hello world", "", "hello"])?;
/// assert_eq!(batch.ids(), [15339, 1917, 15339]);
/// assert_eq!(batch.offsets(), [0, 2, 2, 3]);
/// assert_eq!(batch[2], [15339]);
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedBatch {
    pub(super) ids: Vec<u32>,
    pub(super) offsets: Vec<usize>,
}

impl Default for EncodedBatch {
    fn default() -> Self {
        Self { ids: Vec::new(), offsets: vec![0] }
    }
}

impl EncodedBatch {
    /// The number of texts.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no texts.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids of every text, end to end.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The boundaries of the rows. Text `i` has `ids()[offsets()[i]..offsets()[i + 1]]`, so there
    /// is one more offset than there are texts.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The ids of each text.
    pub fn iter(&self) -> EncodedRows<'_> {
        EncodedRows { ids: &self.ids, bounds: self.offsets.array_windows() }
    }

    /// The ids and the offsets, without a copy.
    pub fn into_parts(self) -> (Vec<u32>, Vec<usize>) {
        (self.ids, self.offsets)
    }
}

impl std::ops::Index<usize> for EncodedBatch {
    type Output = [u32];

    fn index(&self, text: usize) -> &[u32] {
        &self.ids[self.offsets[text]..self.offsets[text + 1]]
    }
}

impl<'a> IntoIterator for &'a EncodedBatch {
    type Item = &'a [u32];
    type IntoIter = EncodedRows<'a>;

    fn into_iter(self) -> EncodedRows<'a> {
        self.iter()
    }
}

/// An iterator over the ids of each text in an [`EncodedBatch`].
#[derive(Clone, Debug)]
pub struct EncodedRows<'a> {
    ids: &'a [u32],
    bounds: ArrayWindows<'a, usize, 2>,
}

impl<'a> Iterator for EncodedRows<'a> {
    type Item = &'a [u32];

    #[inline]
    fn next(&mut self) -> Option<&'a [u32]> {
        self.bounds.next().map(|&[start, end]| &self.ids[start..end])
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.bounds.size_hint()
    }
}

impl<'a> DoubleEndedIterator for EncodedRows<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a [u32]> {
        self.bounds.next_back().map(|&[start, end]| &self.ids[start..end])
    }
}

impl ExactSizeIterator for EncodedRows<'_> {}

impl FusedIterator for EncodedRows<'_> {}
