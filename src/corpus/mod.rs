//! Turning files into training shards. This is what `corebpe tokenize` runs.
//!
//! ```
//! use corebpe::CoreBPE;
//! use corebpe::corpus::{Format, Job, Marker, Options, Output};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (input, shards) = (folder.path().join("in.jsonl"), folder.path().join("shards"));
//! # std::fs::write(&input, "{\"text\": \"hello world\"}\n")?;
//! let mut options = Options::default();
//! options.eos = Some(Marker::Own);
//! let job = Job::new(&CoreBPE::from_name("gpt2")?, &[input], options)?;
//!
//! let mut output = Output::new(shards);
//! output.format = Format::Npy;
//! assert_eq!(job.write_shards(&output)?.tokens, 3);
//! # Ok::<(), corebpe::Error>(())
//! ```

mod inputs;
mod job;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod pipeline;
mod plan;
pub(crate) mod read;
mod reports;
pub(crate) mod write;

#[cfg(feature = "cli")]
pub(crate) use inputs::{Identity, Input, OpenInput};
pub use job::Job;
pub use options::{Dtype, Existing, Format, InputFormat, Marker, OnError, Options, Output};
pub use reports::{Document, Event, Skip, Summary, Warning};

use crate::error::Error;

fn refused(message: impl Into<String>) -> Error {
    Error::InvalidArgument(message.into())
}

#[cfg(not(feature = "parquet"))]
fn without_parquet() -> Error {
    Error::Unsupported("Parquet needs corebpe's cargo feature `parquet`; turn it on".into())
}
