//! Learns merges from text. A new vocabulary is an extension of a blank one, so one algorithm serves
//! both. The pieces of the text are counted, the base tokenizer encodes each distinct piece once, and
//! then the most frequent pair of ids is merged again and again.

// Each module may use only those above it.
mod tally;

mod census;

mod cells;

mod queue;

mod learner;

mod additions;
mod blank;
mod growth;
mod old_ids;

#[cfg(test)]
mod tests;

pub(crate) use additions::with_tokens;
pub(crate) use blank::blank;
pub(crate) use census::Census;
pub(crate) use growth::{Goal, grow};
pub(crate) use old_ids::old_ids;
