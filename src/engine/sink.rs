//! A sink receives ids from an encoder, in order. It can stop the encoding early by returning a
//! [`Halt`]. One that needs offsets can also ask for the pieces that the ids came from.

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

    /// The part of this sink that wants pieces, if any. It is asked for once for each window.
    fn piece_sink(&mut self) -> Option<&mut dyn PieceSink> {
        None
    }
}

/// Receives each piece with its ids, in order. The bytes are those that the model saw: with a space for
/// each mark, and with any end-of-word suffix.
pub(crate) trait PieceSink {
    fn piece(&mut self, bytes: &[u8], ids: &[u32]) -> Result<()>;

    /// Takes consecutive pieces of one id each. Piece `i` is `text[bounds[i]..bounds[i + 1]]`.
    fn words(&mut self, text: &[u8], bounds: &[u16], ids: &[u32]) -> Result<()>;

    /// Takes a whole window, so that there is no dynamic call for each piece.
    fn window(&mut self, pieces: WindowPieces<'_>) -> Result<()> {
        let WindowPieces { text, bounds, ids, others, other_ends } = pieces;
        let (mut next, mut done) = (0, 0);
        for (&other, &end) in others.iter().zip(other_ends) {
            let (other, first_id) = (other as usize, done + other as usize - next);
            self.words(text, &bounds[next..=other], &ids[done..first_id])?;
            (next, done) = (other + 1, end.into());
            self.piece(&text[bounds[other].into()..bounds[next].into()], &ids[first_id..done])?;
        }
        self.words(text, &bounds[next..], &ids[done..])
    }
}

/// The pieces of one window and their ids, as the encoder has them anyway.
pub(crate) struct WindowPieces<'a> {
    pub(super) text: &'a [u8],
    /// Piece `i` is `text[bounds[i]..bounds[i + 1]]`.
    pub(super) bounds: &'a [u16],
    pub(super) ids: &'a [u32],
    /// The index of each piece that is not known to be a word. Every word has one id.
    pub(super) others: &'a [u32],
    /// For each of those, where its ids end.
    pub(super) other_ends: &'a [u16],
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
