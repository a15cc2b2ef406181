//! [`Engine`], a compiled tokenizer, and the encoding loop that runs on one thread. That loop
//! splits text into pieces, looks them up in the word table and the cache, and merges the rest.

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
mod slow_path;
pub mod table_cache;
#[cfg(test)]
mod tests;
pub mod vocabulary;

pub(crate) use compiled::Engine;
pub(crate) use encoder::{Encoder, Insertion};
pub(crate) use runner::Runner;
pub(crate) use sink::{Flow, Halt, Sink, finished};
