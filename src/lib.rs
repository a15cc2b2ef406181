//! An exact, fast, fork-safe byte-level BPE tokenizer.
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

mod added;
mod atomic_file;
mod batch;
mod bpe;
mod budget;
mod bundled;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod core_bpe;
#[cfg(feature = "corpus")]
pub mod corpus;
mod decode;
mod decode_stream;
mod encode;
mod error;
mod interrupt;
#[doc(hidden)]
pub mod memory;
mod merge;
mod pages;
mod per_process;
mod policy;
mod registry;
mod simd;
mod slices;
mod split;
mod stages;
mod tables;
#[cfg(test)]
mod testing;
mod text;
mod unicode;
mod unstable;
mod vocab;

pub use batch::pool::stop_threads;
pub use batch::{Batch, EncodedBatch, PaddedBatch};
pub use budget::{Chunk, Side};
pub use core_bpe::{CoreBPE, parse_rank_file};
pub use decode_stream::DecodeStream;
pub use error::{Error, Result};
#[doc(hidden)]
pub use interrupt::interruptible;
pub use policy::SpecialPolicy;
#[cfg(feature = "stage-timers")]
#[doc(hidden)]
pub use stages::take_stage_times;
pub use text::Text;
pub use vocab::Fingerprint;
#[doc(hidden)]
pub use vocab::formats::FILES_OF_A_MODEL;
