//! Divides a batch into tasks for threads to take. A task may end inside a text, but only at a
//! place where cutting does not change the ids.

use std::ops::Range;

use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::sys::{interrupt, memory};
use crate::text::Text;

/// The fixed cost of a text, even an empty one, expressed as bytes of work.
pub(super) const TEXT_OVERHEAD: usize = 16;

/// A text is processed in spans of about this size. A span is then still in the CPU's cache when it
/// is encoded, after being converted to UTF-8, searched for added tokens and normalized.
pub(crate) const SPAN: usize = 32 << 10;

/// A position in a batch: the index of a text, and an offset in it. The offset is in the same code
/// units as [`Text::len`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Position {
    pub text: usize,
    pub offset: usize,
}

pub(crate) fn whole(texts: &[Text<'_>]) -> Range<Position> {
    Position { text: 0, offset: 0 }..Position { text: texts.len(), offset: 0 }
}

/// The index of each text that `task` touches, and the part of that text that it covers.
#[inline]
pub(crate) fn parts(
    texts: &[Text<'_>],
    Range { start, end }: Range<Position>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let last = end.text + usize::from(end.offset > 0);
    texts.iter().enumerate().take(last).skip(start.text).map(move |(index, text)| {
        let from = if index == start.text { start.offset } else { 0 };
        (index, from..if index == end.text { end.offset } else { text.len() })
    })
}

/// The lower bound on a task's target size. At this size, handing a task to a thread costs almost
/// nothing.
const SMALLEST: usize = 16 << 10;

/// The upper bound on a task's target size. At this size, a task's output stays in the CPU's cache.
const LARGEST: usize = 128 << 10;

/// A task is sized so that the remaining work would give each thread this many more like it.
const TASKS_LEFT_PER_THREAD: usize = 4;

/// Divides `texts` into consecutive tasks. Tasks get smaller towards the end, so that the threads
/// finish together. If `cutter` is `None`, no text is split between tasks.
pub(crate) fn divide(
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
            let spans = cutter.rough_spans(text, 0..text.len(), SMALLEST);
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
