//! Grows a conversation from the ids that a model samples. Those are never encoded again, and the
//! template writes only what comes between them.
//!
//! The template is given a made-up message, the *stand-in*, in place of each sample. What it writes
//! after the last stand-in is the *bridge* to the next sample.

mod bridge;
mod history;
mod rollout;
mod seam;
mod stand_in;
mod step;
mod stops;
mod stored;

pub use rollout::Rollout;
