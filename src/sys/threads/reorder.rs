//! Takes numbered results from several threads, and delivers them in order.
//!
//! Whoever hands in the next result due delivers it, and any that were waiting for it. So no thread
//! waits for another.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::mutex::lock;
use crate::error::Result;

pub(crate) struct Reorder<T, Deliver>(Mutex<Queue<T, Deliver>>);

struct Queue<T, Deliver> {
    next_due: usize,
    waiting: BTreeMap<usize, Result<T>>,
    /// Taken out by the thread that is delivering, and not put back after an error.
    deliver: Option<Deliver>,
}

impl<T, Deliver: FnMut(T) -> Result<()>> Reorder<T, Deliver> {
    pub fn new(deliver: Deliver) -> Self {
        Self(Mutex::new(Queue { next_due: 0, waiting: BTreeMap::new(), deliver: Some(deliver) }))
    }

    /// The earliest error is returned, to one thread, when its turn comes.
    pub fn hand_in(&self, number: usize, result: Result<T>) -> Result<()> {
        let mut queue = lock(&self.0);
        queue.waiting.insert(number, result);
        let Some(mut deliver) = queue.deliver.take() else { return Ok(()) };
        loop {
            let due = queue.next_due;
            let Some(result) = queue.waiting.remove(&due) else { break };
            drop(queue);
            deliver(result?)?;
            queue = lock(&self.0);
            queue.next_due += 1;
        }
        queue.deliver = Some(deliver);
        Ok(())
    }
}
