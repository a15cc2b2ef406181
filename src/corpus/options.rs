//! What a job can be told. Under serde, each option has the name of its command-line flag.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::refused;
use crate::CoreBPE;
use crate::error::Result;

/// How files become documents, and documents become ids. Start from the default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// What the files hold. By default, each one's name and first bytes decide.
    pub input_format: Option<InputFormat>,
    /// Whether each line of plain text is a document. By default a whole file is one.
    pub lines: bool,
    /// What lies between the documents of plain text. A `\n` in it also matches `\r\n`.
    pub separator: Option<String>,
    /// The field of a record that holds its text; by default, `text`.
    pub field: Option<String>,
    /// Other fields to carry along, into [`Format::Parquet`] or [`Format::Jsonl`].
    pub keep: Vec<String>,
    /// What to do about a record that cannot be read.
    pub on_error: OnError,
    /// A longer record is an error. The default is 16 MiB.
    pub max_record_bytes: usize,
    /// Whether the text of a special token becomes its id. By default it is ordinary text.
    pub allow_special: bool,
    /// What goes before each document.
    pub bos: Option<Marker>,
    /// What goes after each document.
    pub eos: Option<Marker>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            input_format: None,
            lines: false,
            separator: None,
            field: None,
            keep: Vec::new(),
            on_error: OnError::Stop,
            max_record_bytes: 16 << 20,
            allow_special: false,
            bos: None,
            eos: None,
        }
    }
}

impl Options {
    pub(super) fn field(&self) -> &str {
        self.field.as_deref().unwrap_or("text")
    }

    pub(super) fn check(&self) -> Result<()> {
        let divides_text = self.lines || self.separator.is_some();
        let is_taken = |(index, name): &(usize, &String)| {
            *name == "input_ids" || self.keep[..*index].contains(name)
        };
        Err(refused(match self.keep.iter().enumerate().find(is_taken) {
            Some((_, name)) => format!("the output would have {name:?} twice; drop it from --keep"),
            _ if self.separator.as_deref() == Some("") => "--separator must not be empty".into(),
            _ if self.lines && self.separator.is_some() => {
                "--lines and --separator both divide the text; give one".into()
            }
            _ if divides_text && (self.field.is_some() || !self.keep.is_empty()) => {
                "--lines and --separator are for plain text, which has no fields; drop them".into()
            }
            _ => return Ok(()),
        }))
    }
}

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

/// A token that marks the start or the end of a document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Marker {
    /// The vocabulary's own: see [`CoreBPE::bos_id`] and [`CoreBPE::eos_id`].
    Own,
    /// The token with this text.
    Token(String),
}

impl Marker {
    /// The ids that `flag` stands for, given the vocabulary's own token and template.
    pub(super) fn ids(
        &self,
        bpe: &CoreBPE,
        flag: &str,
        (own, template): (Option<u32>, &[u32]),
    ) -> Result<Vec<u32>> {
        let (id, problem) = match self {
            Self::Own if !template.is_empty() => return Ok(template.to_vec()),
            Self::Own => (own, "this vocabulary has no such token of its own".to_owned()),
            Self::Token(text) => (bpe.token_id(text), format!("{text:?} is not one token")),
        };
        id.map(|id| vec![id]).ok_or_else(|| {
            let some: Vec<_> = bpe.special_tokens().take(8).map(|(text, _)| text).collect();
            refused(format!("{flag}: {problem}; name one, as in {flag}=TOKEN, such as {some:?}"))
        })
    }
}

/// Where shards go, and what they look like. Start from [`Output::new`].
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Output {
    /// The folder, which is made if need be.
    pub folder: PathBuf,
    /// The layout; by default, [`Format::Bin`].
    pub format: Format,
    /// About how many tokens a shard has; by default, 100 million. Documents are never divided.
    pub shard_tokens: u64,
    /// By default, the narrowest that holds every id and that the format allows.
    pub dtype: Option<Dtype>,
    /// The tokenizer's name, for the manifest.
    pub encoding: Option<String>,
    /// What to do about earlier work in the folder; by default, refuse.
    pub existing: Existing,
    /// Which of the `world_size` processes that share the job this is, from 0.
    pub rank: usize,
    /// How many processes share the job. The shards do not depend on it.
    pub world_size: usize,
}

impl Default for Output {
    fn default() -> Self {
        Self::new(".")
    }
}

impl Output {
    /// The default output, into `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            format: Format::Bin,
            shard_tokens: 100_000_000,
            dtype: None,
            encoding: None,
            existing: Existing::Refuse,
            rank: 0,
            world_size: 1,
        }
    }

    pub(super) fn check(&self, options: &Options) -> Result<()> {
        let Self { rank, world_size, format, .. } = self;
        Err(refused(if rank >= world_size {
            format!(
                "--rank is {rank}; it counts from 0, and must be below --world-size {world_size}"
            )
        } else if *world_size > 1 && self.existing == Existing::Overwrite {
            "with --overwrite, each rank would remove the others' work; empty the folder first"
                .into()
        } else if self.shard_tokens == 0 {
            "--shard-tokens must be 1 or more".into()
        } else if !options.keep.is_empty() && !matches!(format, Format::Parquet | Format::Jsonl) {
            format!("{format} shards hold only ids; for --keep, use --format parquet or jsonl")
        } else {
            return Ok(());
        }))
    }

    pub(super) fn choose_dtype(&self, max_id: u32) -> Result<Dtype> {
        use Dtype::{Int32, Uint16, Uint32};
        // Megatron's own rule is 16 bits for a vocabulary of under 65,500 tokens.
        let (allowed, narrow_below): (&[_], _) = match self.format {
            Format::Bin | Format::Npy => (&[Uint16, Int32, Uint32], 1 << 16),
            Format::Llmc => (&[Uint16, Uint32], 1 << 16),
            Format::Megatron => (&[Uint16, Int32], 65_499),
            Format::Parquet | Format::Jsonl => (&[Int32], 0),
        };
        let wide = allowed[allowed.len() - 1];
        match self.dtype {
            None => Ok(if max_id < narrow_below { Uint16 } else { wide }),
            Some(Uint16) if max_id > u16::MAX.into() => Err(refused(format!(
                "--dtype uint16 is too narrow: this tokenizer has ids up to {max_id}; use {wide}"
            ))),
            Some(dtype) if allowed.contains(&dtype) => Ok(dtype),
            Some(dtype) => {
                Err(refused(format!("{} shards cannot hold {dtype}; use {wide}", self.format)))
            }
        }
    }
}
