//! Finds the parts of a rendered conversation that the model must generate.
//!
//! A template with `generation` tags says so itself. For any other, a few made-up conversations show
//! which text opens and closes the assistant's turn. That text is then looked for beside each of the
//! assistant's messages, whose places are known from tracing. So a conversation is rendered once,
//! and the search takes linear time.

mod anchors;
mod atoms;
mod marks;
mod probes;
mod search;
mod tagged;

pub(crate) use anchors::{Turn, first_lost};
pub(crate) use atoms::may_mark_turns;
pub(crate) use marks::Marks;
pub(crate) use probes::framing;
pub(crate) use search::between_marks;
pub(crate) use tagged::in_generation_tags;
