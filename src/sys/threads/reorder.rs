//! Takes numbered results from several threads, and delivers them in order.
//!
//! A result that arrives early is queued. The thread that hands in the next result in order
//! delivers it, along with any queued results that directly follow it. So no thread waits for its
//! turn.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::mutex::lock;
use crate::error::Result;

pub(crate) struct Reorder<T, Deliver>(Mutex<Queue<T, Deliver>>);

struct Queue<T, Deliver> {
    next_due: usize,
    waiting: BTreeMap<usize, Result<T>>,
    /// The callback. A thread takes it out while delivering, so only one thread delivers at a time.
    /// It is not put back after an error, so nothing more is delivered.
    deliver: Option<Deliver>,
}

impl<T, Deliver: FnMut(T) -> Result<()>> Reorder<T, Deliver> {
    pub fn new(deliver: Deliver) -> Self {
        Self(Mutex::new(Queue { next_due: 0, waiting: BTreeMap::new(), deliver: Some(deliver) }))
    }

    /// Hands in result `number`, and delivers any results that are now due.
    ///
    /// Errors are handled in order too. Only the lowest-numbered error is returned, and only to the
    /// thread that is delivering when its turn comes.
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
