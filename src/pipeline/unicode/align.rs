//! Maps byte offsets in a normalized text back to offsets in the original text.

use std::iter::once;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use super::normalizer::Normalizer;
use crate::error::Result;
use crate::sys::memory;

/// The ranges that normalization changed, in order, each as small as possible. Between them, the
/// two texts match byte for byte.
pub(crate) struct Alignment(Vec<Change>);

struct Change {
    original: Range<usize>,
    normalized: Range<usize>,
}

impl Normalizer {
    pub fn align(self, text: &str) -> Result<Alignment> {
        let mut alignment = Alignment(Vec::new());
        self.for_each_change(text, |stretch, mut replacement| {
            // Split the changed stretch before each base character, unless that character combines
            // with the text before it.
            let is_base =
                |c| once(c).nfkd().next().is_some_and(|c| canonical_combining_class(c) == 0);
            let bases = text[stretch.clone()].char_indices().skip(1).filter(|&(_, c)| is_base(c));
            let mut start = stretch.start;
            for end in bases.map(|(at, _)| stretch.start + at).chain([stretch.end]) {
                let alone = self.normalize(&text[start..end])?;
                let Some(rest) = replacement.strip_prefix(&*alone) else { continue };
                if alone != text[start..end] {
                    alignment.push(start..end, alone.len())?;
                }
                (start, replacement) = (end, rest);
            }
            Ok(())
        })?;
        Ok(alignment)
    }
}

impl Alignment {
    fn push(&mut self, original: Range<usize>, new_len: usize) -> Result<()> {
        let shifted = |last: &Change| last.normalized.end + original.start - last.original.end;
        let start = self.0.last().map_or(original.start, shifted);
        memory::push(&mut self.0, Change { original, normalized: start..start + new_len })
    }

    /// Maps `span` of the normalized text to a range of the original. If `span` covers part of a
    /// change, the result covers all of that change.
    pub fn original(&self, span: &Range<usize>) -> Range<usize> {
        self.place(span.start, |original| original.start)
            ..self.place(span.end, |original| original.end)
    }

    fn place(&self, at: usize, if_inside: impl Fn(&Range<usize>) -> usize) -> usize {
        match self.0[..self.0.partition_point(|change| change.normalized.start < at)].last() {
            None => at,
            Some(last) if at < last.normalized.end => if_inside(&last.original),
            Some(last) => last.original.end + at - last.normalized.end,
        }
    }
}
