//! The files of a job, each as it was when the job listed it. One that differs later is an error.

mod bookkeeping;
mod globs;
mod identity;
mod input;
mod listing;
pub mod open;

pub(crate) use identity::Identity;
pub(crate) use input::Input;
pub(crate) use listing::{Listing, list};
