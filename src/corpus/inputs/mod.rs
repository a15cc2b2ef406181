//! A job's input files. Each file's size, time and identity are recorded when it is listed. If the
//! file changes after that, the job fails.

pub mod extension;
mod failure;
mod identity;
mod input;
pub mod open;

pub(crate) use failure::Failure;
pub(crate) use identity::Identity;
pub(crate) use input::Input;
