//! Keeps the id buffer of the last batch that a thread freed, for that thread's next batch.
//!
//! A `datasets.map` or a training loop encodes one batch after another. The allocator would return
//! each freed buffer to the operating system. The next batch would then take a page fault on every
//! page.

use std::cell::Cell;
use std::ops::RangeInclusive;

/// A buffer with fewer ids than this is not kept, because allocators reuse small blocks themselves.
const FEWEST: usize = 32 << 10;

/// A kept buffer is shrunk to a number of ids in this range. Within it, a thread keeps room for one id
/// in every [`MADE_PER_KEPT`] that it has made. So only a busy worker holds much memory.
const KEPT: RangeInclusive<usize> = 1 << 20..=8 << 20;
const MADE_PER_KEPT: usize = 8;

thread_local! {
    static SPARE: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
    static IDS_MADE: Cell<usize> = const { Cell::new(0) };
}

/// Returns an empty vector for a batch's ids. `size` is the batch's `call::size`. A large batch
/// gets this thread's spare buffer, if there is one.
pub fn take(size: usize) -> Vec<u32> {
    if size < FEWEST { Vec::new() } else { SPARE.try_with(Cell::take).unwrap_or_default() }
}

/// A vector of ids. When it is dropped, a large one becomes this thread's spare buffer.
pub struct Recycled(pub Vec<u32>);

impl Drop for Recycled {
    fn drop(&mut self) {
        if self.0.len() >= FEWEST {
            // Only earlier batches count, since one batch says nothing of a next.
            let made = IDS_MADE.replace(IDS_MADE.get().saturating_add(self.0.len()));
            self.0.clear();
            self.0.shrink_to((made / MADE_PER_KEPT).clamp(*KEPT.start(), *KEPT.end()));
            // This fails only while the thread is ending, when there is no reason to keep anything.
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}
