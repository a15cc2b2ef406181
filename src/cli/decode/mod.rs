//! `corebpe decode`

mod lines;
mod printer;

use std::path::{Path, PathBuf};

use clap::Args;
use printer::Printer;

use super::Out;
use super::arguments::{DEFAULT_ENCODING, load, new_job, or_stdin, unescape};
use crate::CoreBPE;
use crate::corpus::Options;
use crate::corpus::write::manifest::{self, Manifest};
use crate::corpus::write::names::{MANIFEST, is_output_name};
use crate::corpus::write::reread;
use crate::error::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  echo 24912 2375 | corebpe decode
  corebpe tokenize --lines notes.txt | corebpe decode --separator '\\n'
  corebpe decode shards/ --jsonl --skip-special | head";

/// Turn lines of ids, or shards, back into text
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Decode {
    /// Files with a line of ids a document, a folder of shards, or one shard; none, or -, is standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A bundled encoding, a tokenizer's file, or a model's folder [default: the manifest's, or o200k_base]
    #[arg(short, long, value_name = "NAME|PATH")]
    encoding: Option<PathBuf>,
    /// Write this after each document; by default nothing is added
    #[arg(long, value_name = "TEXT", value_parser = unescape, allow_hyphen_values = true)]
    separator: Option<String>,
    /// Write each document as a line of JSON, with the field `text`
    #[arg(long, conflicts_with = "separator")]
    jsonl: bool,
    /// Leave special tokens out
    #[arg(long)]
    skip_special: bool,
}

impl Decode {
    pub fn run(self, out: &mut Out) -> Result<()> {
        for path in or_stdin(&self.inputs) {
            if path.is_dir() {
                self.decode_shards(&path, None, out)?;
            } else if path.file_name().is_some_and(is_output_name) {
                let shard = path.file_name().filter(|&name| name != MANIFEST);
                self.decode_shards(path.parent().unwrap_or(&path), shard, out)?;
            } else {
                let bpe = load(self.encoding.as_deref().unwrap_or(Path::new(DEFAULT_ENCODING)))?;
                let mut printer = Printer::new(&self, &bpe, out);
                for input in &new_job(&bpe, &[path], Options::default())?.inputs {
                    lines::decode(input, &mut printer)?;
                }
            }
        }
        Ok(())
    }

    /// All the shards in `folder`, or `only` the one that has a file of this name.
    fn decode_shards(
        &self,
        folder: &Path,
        only: Option<&std::ffi::OsStr>,
        out: &mut Out,
    ) -> Result<()> {
        if folder.join(MANIFEST).try_exists().is_ok_and(|exists| !exists) {
            let problem =
                "there is no manifest.json here; if the job was stopped, finish it with --resume";
            return Err(Error::BadRecord(problem.into()).in_file(&Path::new(".").join(folder)));
        }
        let Manifest { job, mut shards, .. } = Manifest::read(folder)?;
        if let Some(name) = only {
            shards.retain(|shard| shard.files().any(|file| name == &*file.path));
            if shards.is_empty() {
                let problem = "the manifest beside this file does not list it";
                return Err(Error::BadRecord(problem.into()).in_file(&folder.join(name)));
            }
        }
        let bpe = self.tokenizer_of(&job).map_err(|error| error.in_file(&folder.join(MANIFEST)))?;
        let mut printer = Printer::new(self, &bpe, out);
        shards.iter().try_for_each(|shard| {
            reread::for_each_document((folder, &job, shard), |ids, ends| printer.print(ids, ends))
        })
    }

    fn tokenizer_of(&self, job: &manifest::Description) -> Result<CoreBPE> {
        let is_right = |bpe: &CoreBPE| bpe.fingerprint().to_string() == job.fingerprint;
        let found = match &self.encoding {
            Some(encoding) => Some(load(encoding)?).filter(is_right),
            None => (job
                .encoding
                .as_deref()
                .into_iter()
                .chain(CoreBPE::names().map(|name| name as &str)))
            .find_map(|name| load(Path::new(name)).ok().filter(is_right)),
        };
        found.ok_or_else(|| {
            let name = job.encoding.as_deref().unwrap_or("another tokenizer");
            Error::InvalidArgument(format!("these shards were made with {name}; name that with -e"))
        })
    }
}
