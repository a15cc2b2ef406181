//! Finds where in a text each token came from. The encoder reports the pieces of the text with their
//! ids, the model says where each token lies in its piece, and this folder maps that back through the
//! splitter and the normalizer.

mod aligned;
mod collector;
mod covering;
mod spaces;
#[cfg(test)]
mod tests;

pub(crate) use aligned::Aligned;
pub use covering::covering;
pub(crate) use spaces::Spaces;
