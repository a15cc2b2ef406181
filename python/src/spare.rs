//! The memory of the last batch that a thread freed, kept for its next one.
//!
//! A map or a training loop encodes one batch after another. Left to the allocator, each would go
//! back to the system, and the next would pay for a page fault on every page.

use std::cell::Cell;

/// Allocators keep room for fewer ids than this themselves.
const FEWEST: usize = 32 << 10;

/// Room for more ids than this is given back, so that an idle worker stays small.
const MOST: usize = 1 << 20;

thread_local! {
    static SPARE: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

/// An empty vector for the ids of texts of this `size`.
pub fn take(size: usize) -> Vec<u32> {
    if size < FEWEST { Vec::new() } else { SPARE.try_with(Cell::take).unwrap_or_default() }
}

/// Ids whose memory becomes the spare when they are dropped.
pub struct Recycled(pub Vec<u32>);

impl Drop for Recycled {
    fn drop(&mut self) {
        if self.0.len() >= FEWEST {
            self.0.clear();
            self.0.shrink_to(MOST);
            // This fails only while the thread is ending, when there is no reason to keep anything.
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}
