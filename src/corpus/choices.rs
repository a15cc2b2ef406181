//! The options that are a choice among a few words.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Gives an enum of options its spelling for serde, clap and messages.
macro_rules! choices {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        $item
    )*};
}

choices! {
    /// What a file holds, once it is decompressed.
    pub enum InputFormat {
        /// Plain text.
        Text,
        /// JSON Lines, or one JSON array of records.
        #[serde(alias = "jsonl")]
        #[cfg_attr(feature = "cli", value(alias = "jsonl"))]
        Json,
        /// Parquet.
        Parquet,
    }

    /// What to do about a record that cannot be read.
    pub enum OnError {
        /// End the job.
        Stop,
        /// Report it, record it in the manifest, and go on.
        Skip,
    }

    /// The layout of a shard. `docs/formats.md` has each in full.
    pub enum Format {
        /// Raw ids. nanoGPT reads these, but only as uint16.
        Bin,
        /// One NumPy array of ids.
        Npy,
        /// llm.c's header, then ids.
        Llmc,
        /// Megatron's pair of .bin and .idx.
        Megatron,
        /// An input_ids column, in Parquet.
        Parquet,
        /// An input_ids field, in JSON Lines.
        Jsonl,
    }

    /// The type of a stored id.
    pub enum Dtype {
        /// Two bytes.
        Uint16,
        /// Four bytes.
        Uint32,
        /// Four bytes, signed.
        Int32,
    }

    /// What to do if the output folder holds the work of an earlier run.
    pub enum Existing {
        /// End the job.
        Refuse,
        /// Keep the finished shards, if inputs and options are the same, and do the rest.
        Resume,
        /// Start again, and remove it once the first new shard is ready.
        Overwrite,
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(not(feature = "parquet"))]
pub(super) fn without_parquet() -> crate::Error {
    crate::Error::Unsupported("Parquet needs corebpe's cargo feature `parquet`; turn it on".into())
}
