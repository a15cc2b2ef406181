//! Reads back the shards of a finished job: in one pass for the command, and at random for training.

mod flat;
#[cfg(feature = "cli")]
pub mod scan;
mod shards;
mod shuffle;
mod windows;

pub use shards::Shards;
pub use windows::Windows;
