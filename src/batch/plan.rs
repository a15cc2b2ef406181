//! Divides a batch into tasks of about equal size, cutting inside a text where that is exact.

use std::ops::Range;

use crate::encode::Model;
use crate::text::Text;

/// A batch with fewer bytes than this is not worth waking a thread for.
pub(crate) const PARALLEL_FROM: usize = 64 << 10;

/// Each text costs about as much as this many bytes more, even if it is empty.
const TEXT_OVERHEAD: usize = 16;

/// A place in a batch: a text, and an offset in that text's own units.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Place {
    pub text: usize,
    pub offset: usize,
}

pub(super) fn whole(texts: &[Text<'_>]) -> Range<Place> {
    Place { text: 0, offset: 0 }..Place { text: texts.len(), offset: 0 }
}

/// Small enough that threads finish together and outputs stay in cache, and large enough that
/// handing them over costs nothing.
pub(super) fn task_size(total: usize, threads: usize) -> usize {
    (total / (8 * threads)).clamp(16 << 10, 128 << 10)
}

/// Texts are cut only if `model` is given.
pub(super) fn divide(texts: &[Text<'_>], size: usize, model: Option<&Model>) -> Vec<Range<Place>> {
    let mut ends = Vec::new();
    let mut filled = 0;
    for (index, &text) in texts.iter().enumerate() {
        let mut rest = text.len();
        if let Some(model) = model.filter(|_| rest > size) {
            for span in model.spans(text, 0..text.len(), size).filter(|span| span.end < text.len())
            {
                ends.push(Place { text: index, offset: span.end });
                (filled, rest) = (0, text.len() - span.end);
            }
        }
        filled += rest + TEXT_OVERHEAD;
        if filled >= size || index + 1 == texts.len() {
            ends.push(Place { text: index + 1, offset: 0 });
            filled = 0;
        }
    }
    let mut start = whole(texts).start;
    ends.into_iter().map(|end| std::mem::replace(&mut start, end)..end).collect()
}
