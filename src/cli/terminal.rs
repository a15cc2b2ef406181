//! Prints messages, which may quote users' text.

use std::fmt::Display;
use std::io::{self, Write};

pub(super) use crate::text::escape::{escaped, escaped_bytes};

/// Writes an escaped line to standard error. A failure is ignored, because there is nowhere to
/// report it.
pub(super) fn say(message: impl Display) {
    drop(io::stderr().write_all((escaped(&message.to_string(), &[]) + "\n").as_bytes()));
}
