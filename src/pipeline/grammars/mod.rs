//! Well-known split patterns, each compiled by hand into arithmetic on bit masks.

mod cl100k;
mod deepseek;
mod gpt2;
mod grammar;
mod known;
mod masks;
mod o200k;
pub mod recognize;
mod scan;

pub(crate) use grammar::Filled;
pub(crate) use known::KnownGrammar;
