//! The part of a definition that turns one piece into ids.

use super::merges::Merges;

/// The kinds of model. No match on this has a wildcard, so the compiler lists every place that a new
/// kind must answer.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Model {
    Bpe(Merges),
}
