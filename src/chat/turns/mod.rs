//! Finds the parts of a rendered conversation that the model must generate.
//!
//! A turn runs from the end of the prompt that inference gives it through the token at which
//! sampling stops. `alone.rs` finds that by rendering the conversation up to the turn. `search.rs`
//! finds every turn in one rendering, from the text that made-up conversations show around a turn.

mod alone;
mod anchors;
mod finder;
mod marks;
mod probes;
mod search;
mod splice;
mod tagged;

pub(crate) use alone::Alone;
pub(crate) use anchors::Turn;
pub(crate) use finder::Finder;
pub(crate) use marks::Marks;
pub(crate) use probes::{Framing, Step, framing, gaps};
