//! Work that one thread sets aside for any other to do. If nobody has started a chore by the time
//! its result is needed, the thread that needs it does it. So waiting for a chore cannot deadlock.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use super::mutex::lock;

/// A queue of chores that nobody has started. Its clones share it.
#[derive(Clone, Default)]
pub(crate) struct Chores(Arc<Mutex<VecDeque<Weak<dyn ChoreRun>>>>);

/// The claim to a chore's result.
pub(crate) struct Chore<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    work: Option<Box<dyn FnOnce() -> T + Send>>,
    result: Option<T>,
}

pub(crate) trait ChoreRun: Send + Sync {
    /// Does the chore, unless another thread has.
    fn run(&self);
}

impl<T: Send> ChoreRun for Mutex<State<T>> {
    fn run(&self) {
        let mut state = lock(self);
        if let Some(work) = state.work.take() {
            state.result = Some(work());
        }
    }
}

impl Chores {
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub fn add<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Chore<T> {
        let state = Arc::new(Mutex::new(State { work: Some(Box::new(work)), result: None }));
        lock(&self.0).push_back(Arc::downgrade(&state) as Weak<dyn ChoreRun>);
        Chore(state)
    }

    pub fn next(&self) -> Option<Arc<dyn ChoreRun>> {
        let mut queue = lock(&self.0);
        std::iter::from_fn(|| queue.pop_front()).find_map(|chore| chore.upgrade())
    }
}

#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
impl<T> Chore<T> {
    pub fn is_done(&self) -> bool {
        self.0.try_lock().is_ok_and(|state| state.result.is_some())
    }

    pub fn wait(self) -> T {
        let State { work, result } =
            std::mem::replace(&mut *lock(&self.0), State { work: None, result: None });
        result.or_else(|| work.map(|work| work())).expect("the chore has not panicked")
    }
}
