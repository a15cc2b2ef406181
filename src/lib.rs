//! An exact, fast, fork-safe tokenizer for BPE, WordPiece and Unigram models.
//!
//! ```
//! use corebpe::{CoreBPE, SpecialPolicy};
//!
//! let bpe = CoreBPE::from_name("o200k_base")?;
//! let ids = bpe.encode("hello world<|endoftext|>", &SpecialPolicy::ALLOW)?;
//! assert_eq!(ids, [24912, 2375, 199999]);
//! assert_eq!(bpe.decode(&ids)?, "hello world<|endoftext|>");
//!
//! // Batches run on every core, or as many as you say, and come back as one buffer.
//! let batch = bpe.with_threads(2).encode_ordinary_batch(&["hello", "hello world"])?;
//! assert_eq!(batch[1], [24912, 2375]);
//! # Ok::<(), corebpe::Error>(())
//! ```
//!
//! Start at [`CoreBPE`].

#![deny(unsafe_code)]
#![warn(missing_docs)]
#![allow(
    clippy::module_inception,
    reason = "a file is named for its type, as `Engine` is in `engine/engine.rs`"
)]

// Each module may use only the modules listed above it. `tests/python/test_layers.py` checks this.
mod error;

mod sys;

mod text;

mod definition;

mod formats;

mod pipeline;

mod model;

mod engine;

mod align;

mod batch;
mod budget;
mod decode;

mod as_tokenizers;
#[cfg(feature = "chat")]
pub mod chat;
mod export;
mod train;

mod tokenizer;

#[cfg(feature = "cli")]
mod audit;

#[cfg(feature = "corpus")]
pub mod corpus;

#[doc(hidden)]
pub mod internal;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(test)]
mod testing;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

pub use batch::{Batch, EncodedBatch, EncodedPairs, EncodedRows, PaddedBatch, Truncation};
pub use budget::{Boundary, Chunk, Chunker};
pub use decode::{DecodeStream, Decoder};
pub use definition::Fingerprint;
pub use engine::roles::Marker;
pub use engine::table_cache::disable_table_cache;
pub use engine::vocabulary::{Token, TokenKind};
pub use error::{Error, Result};
pub use export::{ExportFormat, ExportOptions};
pub use formats::openai_models;
pub use pipeline::policy::SpecialPolicy;
pub use sys::interrupt::interruptible;
pub use sys::threads::pool::stop_threads;
pub use text::{Side, Text};
pub use tokenizer::{CoreBPE, Located, Progress, Trained, Trainer, parse_rank_file};
