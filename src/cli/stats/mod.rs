//! `corebpe stats`

mod figures;
mod table;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::arguments::{DEFAULT_ENCODING, InputFlags, amount};
use super::chat::ChatFlags;
use super::encoding::load;
use super::markers::MarkerFlags;
use super::standard_output::Out;
use super::{json, shard_inputs, terminal};
use crate::corpus::Options;
use crate::corpus::shards::scan::ShardScan;
use crate::corpus::stats::{stats_of_inputs, stats_of_shards};
use crate::{Error, Result};
use figures::{Figures, NamedStats};

const EXAMPLES: &str = "\
Examples:
  corebpe stats data/ --max-tokens 4096
  corebpe stats reviews.csv --field body -e gpt2 -e qwen -e path/to/model
  corebpe stats chats.jsonl --chat -e path/to/model --json
  corebpe stats shards shards/validation";

/// Show how many tokens the documents of a corpus or of its shards have
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct StatsCommand {
    /// A tokenizer, as for `corebpe tokenize`; repeat the flag to compare several [default:
    /// o200k_base, or the one that made the shards]
    #[arg(short, long, value_name = "NAME|PATH")]
    encoding: Vec<PathBuf>,
    /// Encode special tokens as their ids; by default they are ordinary text
    #[arg(long)]
    allow_special: bool,
    /// Show what cutting each document to this many tokens would lose
    #[arg(short = 'n', long, value_name = "N", value_parser = amount)]
    max_tokens: Option<u64>,
    #[command(flatten)]
    markers: MarkerFlags,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    chat: ChatFlags,
}

#[derive(Serialize)]
struct Results {
    results: Vec<Figures>,
    skipped: u64,
}

impl StatsCommand {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let mut options = self.input.options();
        [options.bos, options.eos] = self.markers.markers();
        options.chat = self.chat.options()?;
        options.allow_special = self.allow_special;
        let all = match self.input.inputs.iter().any(|path| are_shards(path)) {
            true => self.of_shards(&options)?,
            false => self.of_inputs(options)?,
        };
        if !self.json {
            return Ok(table::print(out, &all.results)?);
        }
        json::write(&mut *out, &all)?;
        Ok(writeln!(out)?)
    }

    fn of_inputs(&self, options: Options) -> Result<Results> {
        let default = [DEFAULT_ENCODING.into()];
        let names = if self.encoding.is_empty() { &default } else { &self.encoding[..] };
        let tokenizers = names.iter().map(|name| load(name)).collect::<Result<Vec<_>>>()?;
        let (job, report) = self.input.job(&tokenizers[0], options)?;
        let (stats, summary) = stats_of_inputs(&job, &tokenizers[1..], self.max_tokens)?;
        report.finish(summary, None);
        let named = names.iter().zip(stats).map(|(name, stats)| NamedStats {
            encoding: Some(name.to_string_lossy().into()),
            shards: None,
            stats,
        });
        Ok(Results { results: figures::of(named.collect()), skipped: summary.skipped })
    }

    fn of_shards(&self, options: &Options) -> Result<Results> {
        let inputs = &self.input.inputs;
        let problem = match inputs.iter().find(|path| !are_shards(path)) {
            Some(other) => format!("{} is not shards; measure it by itself", other.display()),
            None if *options != Options::default() || self.encoding.len() > 1 => {
                "shards are encoded already; drop the flags for reading text, and any second -e, or \
                 name the corpus that they came from"
                    .into()
            }
            None => {
                let all = inputs.iter().map(|path| self.of_one_job(path)).collect::<Result<_>>()?;
                return Ok(Results { results: figures::of(all), skipped: 0 });
            }
        };
        Err(Error::InvalidArgument(problem))
    }

    fn of_one_job(&self, path: &Path) -> Result<NamedStats> {
        let (shards, given) = (shard_inputs::open(path)?, self.encoding.first());
        let bpe = match shard_inputs::maker_of(&shards, given.map(PathBuf::as_path)) {
            Err(error) if given.is_none() => {
                terminal::say(format_args!("corebpe: warning: bytes are not counted: {error}"));
                None
            }
            bpe => Some(bpe?),
        };
        let stats = stats_of_shards(&shards, bpe.as_ref(), self.max_tokens, self.input.threads())?;
        let (encoding, shards) =
            (shards.encoding().map(Into::into), Some(path.to_string_lossy().into()));
        Ok(NamedStats { encoding, shards, stats })
    }
}

fn are_shards(path: &Path) -> bool {
    let is_file = shard_inputs::is_named_as_output(path);
    ShardScan::is_output(if is_file { path.parent().unwrap_or(path) } else { path })
}
