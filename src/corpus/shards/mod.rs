//! Reads back the shards of a finished job: in one pass for the command, and at random for training.

mod flat;
mod mapped;
#[cfg(feature = "cli")]
pub mod scan;
mod shuffle;
mod windows;

pub use mapped::Shards;
pub use windows::Windows;
