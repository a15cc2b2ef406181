//! Access to the hardware and the operating system: SIMD, memory, threads and files.
//!
//! Nothing here knows about tokenizers. All of the crate's unsafe code is in this folder.

pub mod array;
pub mod assembly;
pub mod atomic_file;
pub mod file_set;
pub mod interrupt;
pub mod limits;
#[cfg(feature = "corpus")]
pub mod mapped_file;
pub mod memory;
pub mod padded;
pub mod pages;
#[cfg(feature = "parquet")]
pub mod panics;
pub mod paths;
pub mod per_process;
pub mod private_file;
pub mod simd;
pub mod slices;
pub mod threads;
pub mod timers;
