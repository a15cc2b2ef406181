//! Grammars: well-known split patterns, rewritten as arithmetic on bit masks. Each gives exactly
//! the pieces that its regex gives.

mod cl100k;
mod deepseek;
mod gpt2;
mod grammar;
mod han;
mod known;
mod masks;
mod o200k;
mod parts;
pub mod recognize;
mod scan;

pub(crate) use grammar::Filled;
pub(crate) use known::KnownGrammar;
