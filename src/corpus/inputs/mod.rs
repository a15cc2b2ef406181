//! Lists and opens a job's input files. Each file's size, time and identity are recorded when it is
//! listed. If the file changes after that, the job fails.

mod bookkeeping;
mod filter;
mod globs;
mod identity;
mod input;
mod listing;
pub mod open;
mod saved_dataset;

pub(crate) use identity::Identity;
pub(crate) use input::Input;
pub(crate) use listing::{Listing, list};
