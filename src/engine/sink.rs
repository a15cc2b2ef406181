//! A sink receives ids from an encoder, in order. It can stop the encoding early by returning a
//! [`Halt`].

use crate::error::{Error, Result};
use crate::sys::memory;

/// Why encoding stopped before the end of the text.
pub(crate) enum Halt {
    /// The sink has all the ids that it wants.
    Enough,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(crate) type Flow = Result<(), Halt>;

/// Converts a [`Flow`] to a result. [`Halt::Enough`] counts as success.
pub(crate) fn finished(flow: Flow) -> Result<()> {
    match flow {
        Ok(()) | Err(Halt::Enough) => Ok(()),
        Err(Halt::Failed(error)) => Err(error),
    }
}

/// Receives an encoder's ids and end-of-text marks, in order.
pub(crate) trait Sink {
    fn ids(&mut self, ids: &[u32]) -> Flow;

    fn end_of_text(&mut self) -> Flow {
        Ok(())
    }
}

impl Sink for Vec<u32> {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        Ok(memory::extend(self, ids)?)
    }
}

/// Counts ids, and keeps none.
pub(super) struct IdCounter(pub usize);

impl Sink for IdCounter {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        self.0 += ids.len();
        Ok(())
    }
}
