//! Writes a tokenizer in the formats of other libraries. What a format cannot express exactly is
//! refused.

// Each module may use only those above it.
mod options;
mod refusal;

mod regexes;

mod merges;
mod steps;
mod vocabulary;

mod configuration;
mod rank_file;
mod tokenizer_json;

mod folder;

pub(crate) use folder::{check_folder, export, files};
pub use options::{ExportFormat, ExportOptions};
