//! Divides a batch into tasks of about equal size, cutting inside a text where that is exact.

use std::ops::Range;

use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::sys::{interrupt, memory};
use crate::text::Text;

/// Each text costs about as much as this many bytes more, even if it is empty.
pub(super) const TEXT_OVERHEAD: usize = 16;

/// A place in a batch: a text, and an offset in that text's own units.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Position {
    pub text: usize,
    pub offset: usize,
}

pub(super) fn whole(texts: &[Text<'_>]) -> Range<Position> {
    Position { text: 0, offset: 0 }..Position { text: texts.len(), offset: 0 }
}

/// Large enough that handing a task over costs nothing.
const SMALLEST: usize = 16 << 10;

/// Small enough that a task's output stays in cache.
const LARGEST: usize = 128 << 10;

/// A task is small enough that each thread could still take this many like it.
const TASKS_LEFT_PER_THREAD: usize = 4;

/// Tasks shrink towards the end, so that threads finish together. Texts are cut only if `cutter` is
/// given.
pub(super) fn divide(
    texts: &[Text<'_>],
    threads: usize,
    cutter: Option<&Pipeline>,
) -> Result<Vec<Range<Position>>> {
    let mut left: usize = texts.iter().map(|text| text.len() + TEXT_OVERHEAD).sum();
    let (mut ends, mut filled) = (Vec::new(), 0);
    let mut add = |size: usize, end: Position| {
        (filled, left) = (filled + size, left - size);
        if left == 0
            || filled >= (left / (TASKS_LEFT_PER_THREAD * threads)).clamp(SMALLEST, LARGEST)
        {
            memory::push(&mut ends, end)?;
            interrupt::poll(std::mem::take(&mut filled))?;
        }
        <Result<()>>::Ok(())
    };
    for (index, &text) in texts.iter().enumerate() {
        let mut rest = text.len();
        if let Some(cutter) = cutter.filter(|_| rest > SMALLEST) {
            let spans = cutter.spans(text, 0..text.len(), SMALLEST);
            for span in spans.filter(|span| span.end < text.len()) {
                add(span.len(), Position { text: index, offset: span.end })?;
                rest -= span.len();
            }
        }
        add(rest + TEXT_OVERHEAD, Position { text: index + 1, offset: 0 })?;
    }
    let mut start = whole(texts).start;
    memory::collect(ends.into_iter().map(|end| std::mem::replace(&mut start, end)..end))
}
