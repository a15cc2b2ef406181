//! Reads a row of a data set. Every spelling of one meaning becomes the same
//! [`Message`](super::message::Message)s, and whatever could mean two things is an error.

mod calls;
pub(crate) mod columns;
mod flags;
pub(crate) mod layouts;
pub(crate) mod messages;
#[cfg(feature = "parquet")]
pub(crate) mod nulls;
mod parts;
mod reasoning;
pub(crate) mod spelling;
pub(crate) mod tools;

pub(crate) use calls::parse_arguments;
pub(crate) use flags::{is_verdict, verdict, why_masked};
