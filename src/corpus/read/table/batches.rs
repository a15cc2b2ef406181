//! What the formats of tables have in common: each gives its rows in small batches.

use std::fmt::Display;

use arrow_array::RecordBatch;
use arrow_schema::{Field, SchemaRef};

use crate::sys::panics::catch_quietly;

/// The most rows in a batch. Some rows may be far larger than the average, so even a small average
/// must not give a long batch.
pub(super) const MAX_BATCH_ROWS: usize = 256;

/// The rows of one part of a table. An error is a message for the user.
pub(super) trait Batches: Send {
    /// The types that the columns are read as.
    fn schema(&self) -> SchemaRef;

    /// Whether the strings of `field` are JSON, as in the feature `Json` of `datasets`. `name` is its full
    /// name.
    fn holds_json(&self, _name: &str, field: &Field) -> bool {
        field.extension_type_name() == Some("arrow.json")
    }

    /// The value of `key` in the table's metadata. Ask before [`Self::choose`].
    fn metadata(&self, key: &str) -> Option<&str>;

    /// From now on, reads only the columns that hold the fields `wanted`. Those that hold the fields
    /// `as_written` keep the types that the file's writer gave them.
    fn choose(&mut self, wanted: &[String], as_written: &[String]) -> Result<(), String>;

    fn next(&mut self) -> Result<Option<RecordBatch>, String>;

    /// How many rows of the file come before the next batch.
    fn position(&self) -> u64;

    /// How many of the part's bytes on disk its first `rows` rows stand for, if the file alone
    /// decides that.
    fn bytes_of(&self, rows: u64) -> Option<u64>;

    /// About how many of the part's bytes on disk have been read.
    fn consumed(&self) -> u64;
}

/// Runs a call into the library of `format`, which can panic on a damaged file. An error or a panic
/// becomes a message for the user.
pub(super) fn guarded<T, E: Display>(
    format: &str,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, String> {
    let outcome = catch_quietly(|| work().map_err(|error| error.to_string()));
    outcome.unwrap_or_else(|| Err("its contents contradict each other".into())).map_err(|cause| {
        format!("the {format} file is cut short or damaged ({cause}); copy it again")
    })
}
