//! What one pass over the inputs is for.

use crate::corpus::choices::OnError;
#[cfg(feature = "parquet")]
use crate::corpus::columns::Columns;
use crate::corpus::setup::Setup;

/// One pass over a job's inputs, and what it is for.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub setup: &'a Setup,
    pub on_error: OnError,
    /// Whether a file that is one document may come in parts.
    pub divides_files: bool,
    /// Whether each part of an input gets a checksum.
    pub sums_inputs: bool,
    /// Whether the plan depends on what is read, so that no unreadable file may be passed over.
    pub is_planning: bool,
    /// The Parquet columns that the kept fields are bound for.
    #[cfg(feature = "parquet")]
    pub columns: Option<&'a Columns>,
}

impl<'a> Pass<'a> {
    /// A pass that gives each document whole.
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            on_error: setup.options.on_error,
            divides_files: false,
            sums_inputs: false,
            is_planning: false,
            #[cfg(feature = "parquet")]
            columns: None,
        }
    }
}
