//! The settings of one pass over the inputs.

use crate::CoreBPE;
use crate::corpus::choices::OnError;
#[cfg(feature = "parquet")]
use crate::corpus::columns::Columns;
use crate::corpus::setup::Setup;

/// How to read a job's inputs in one pass. A job may make several, such as one to sample the kept
/// fields and one to write the shards.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub setup: &'a Setup,
    pub on_error: OnError,
    /// A file that is one document is delivered in parts, cut where all of these tokenizers allow. If
    /// there are none, it is delivered whole.
    pub cutters: &'a [CoreBPE],
    /// Whether to compute a checksum for each part of an input.
    pub sums_inputs: bool,
    /// Whether to find the line of each document.
    pub counts_lines: bool,
    /// Whether the plan depends on what this pass reads. If so, a file that cannot be opened is
    /// never skipped.
    pub is_planning: bool,
    /// Whether the pass succeeds even if it skips every record.
    pub may_skip_all: bool,
    /// If this is set, each conversation gets a review in place of its rows.
    #[cfg(feature = "cli")]
    pub reviewer: Option<&'a crate::chat::rows::review::Reviewer>,
    /// The columns that the kept fields must fit, if the output is Parquet.
    #[cfg(feature = "parquet")]
    pub columns: Option<&'a Columns>,
}

impl<'a> Pass<'a> {
    /// A pass that delivers each document in one piece.
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            on_error: setup.options.on_error,
            cutters: &[],
            sums_inputs: false,
            counts_lines: false,
            is_planning: false,
            may_skip_all: false,
            #[cfg(feature = "cli")]
            reviewer: None,
            #[cfg(feature = "parquet")]
            columns: None,
        }
    }

    /// A pass that delivers a large plain-text file in parts.
    pub fn dividing(setup: &'a Setup) -> Self {
        Self { cutters: std::slice::from_ref(&setup.bpe), ..Self::new(setup) }
    }
}
