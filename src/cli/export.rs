//! `corebpe export`

use std::path::PathBuf;

use clap::Args;

use super::arguments::AS_FLAGS;
use super::encoding::load;
use crate::export::folder::check_folder;
use crate::{ExportFormat, ExportOptions, Result};

const EXAMPLES: &str = "\
Examples:
  corebpe export -e o200k_base -o o200k
  corebpe export -e model.gguf -o tokenizer
  corebpe export -e mine -o ranks --format tiktoken";

/// Write a tokenizer's files for transformers, tokenizers or tiktoken
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// A bundled encoding (see `corebpe list`), a tokenizer's file, a model's folder, or an org/model
    /// that is in the Hugging Face cache
    #[arg(short, long, value_name = "NAME|PATH")]
    encoding: PathBuf,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Args)]
pub(super) struct Destination {
    /// The folder to write the tokenizer's files to
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Which files to write
    #[arg(long, value_name = "FORMAT", default_value = "huggingface")]
    format: ExportFormat,
    /// Replace a tokenizer that is in the folder already
    #[arg(long)]
    overwrite: bool,
}

impl Destination {
    /// The options of the export. It fails if the folder cannot take one.
    pub fn options(&self) -> Result<ExportOptions> {
        let options = ExportOptions { format: self.format, overwrite: self.overwrite };
        check_folder(&self.output, options, AS_FLAGS).map(|()| options)
    }
}

impl Export {
    pub fn run(self) -> Result<()> {
        load(&self.encoding)?.export(&self.destination.output, self.destination.options()?)
    }
}
