//! Writes a tokenizer in the formats of other libraries. What a format cannot express exactly is
//! refused.

// Each module may use only those above it.
mod options;
mod refusal;

mod regexes;

mod layout;
mod merges;
mod models;
mod steps;
mod vocabulary;

mod configuration;
mod model_type;
pub mod rank_file;
mod tokenizer_json;

pub mod folder;
pub mod stored;

pub use options::{ExportFormat, ExportOptions};
