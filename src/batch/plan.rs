//! Divides a batch into tasks of about equal size, cutting inside a text where that is exact.

use std::ops::Range;

use crate::encode::Model;
use crate::error::Result;
use crate::text::Text;
use crate::{interrupt, memory};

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

/// Large enough that handing a task over costs nothing.
const SMALLEST: usize = 16 << 10;

/// Small enough that a task's output stays in cache.
const LARGEST: usize = 128 << 10;

/// Tasks shrink towards the end, so that threads finish together. Texts are cut only if `model` is
/// given.
pub(super) fn divide(
    texts: &[Text<'_>],
    threads: usize,
    model: Option<&Model>,
) -> Result<Vec<Range<Place>>> {
    let mut left: usize = texts.iter().map(|text| text.len() + TEXT_OVERHEAD).sum();
    let (mut ends, mut filled) = (Vec::new(), 0);
    let mut add = |size: usize, end: Place| {
        (filled, left) = (filled + size, left - size);
        if left == 0 || filled >= (left / (4 * threads)).clamp(SMALLEST, LARGEST) {
            memory::push(&mut ends, end)?;
            interrupt::poll(std::mem::take(&mut filled))?;
        }
        Result::Ok(())
    };
    for (index, &text) in texts.iter().enumerate() {
        let mut rest = text.len();
        if let Some(model) = model.filter(|_| rest > SMALLEST) {
            let spans = model.spans(text, 0..text.len(), SMALLEST);
            for span in spans.filter(|span| span.end < text.len()) {
                add(span.len(), Place { text: index, offset: span.end })?;
                rest -= span.len();
            }
        }
        add(rest + TEXT_OVERHEAD, Place { text: index + 1, offset: 0 })?;
    }
    let mut start = whole(texts).start;
    memory::collect(ends.into_iter().map(|end| std::mem::replace(&mut start, end)..end))
}
