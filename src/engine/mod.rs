//! [`Engine`], a compiled tokenizer, and the encoding loop that runs on one thread. That loop
//! splits text into pieces, looks them up in the word table and the cache, and passes the rest to
//! the model.

pub mod bundled;
mod cache;
mod encoder;
mod engine;
mod misses;
mod one_piece;
pub mod open_end;
pub mod registry;
mod resolver;
pub mod roles;
mod runner;
mod sink;
pub mod table_cache;
#[cfg(test)]
mod tests;
pub mod vocabulary;

pub(crate) use encoder::{Encoder, Insertion};
pub(crate) use engine::Engine;
pub(crate) use runner::Runner;
pub(crate) use sink::{Flow, Halt, PieceSink, Sink, finished};
