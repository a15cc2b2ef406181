//! The compiled tokenizer, and the loop in which pipeline, cache and merge meet on one thread.

pub mod bundled;
mod cache;
mod compiled;
mod encoder;
pub mod open_end;
pub mod registry;
mod resolve;
pub mod roles;
mod runner;
mod sink;
#[cfg(test)]
mod tests;

pub(crate) use compiled::Engine;
pub(crate) use encoder::{Encoder, Mark};
pub(crate) use runner::Runner;
pub(crate) use sink::{Flow, Halt, Sink, finished};
