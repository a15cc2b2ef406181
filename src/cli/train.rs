//! `corebpe train`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

use super::arguments::{InputFlags, amount, as_usize, size};
use super::encoding::load;
use super::export::Destination;
use super::report::counted;
use super::terminal;
use crate::export::folder::{OLD_IDS, files_for, names};
use crate::sys::atomic_file;
use crate::{CoreBPE, Error, Result, Trained, Trainer};

const EXAMPLES: &str = "\
Examples:
  corebpe train data/ --vocab-size 32768 --special-token '<|endoftext|>' -o mine
  corebpe train chinese.jsonl --from HuggingFaceTB/SmolLM2-135M --new-tokens 4000 -o extended";

/// Train a new vocabulary, or add tokens to a model's
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("size").required(true))]
pub(super) struct Train {
    /// How many ids the result has, with the 256 bytes and the special tokens
    #[arg(long, value_name = "N", value_parser = amount, group = "size")]
    vocab_size: Option<u64>,
    /// How many tokens to learn
    #[arg(long, value_name = "N", value_parser = amount, group = "size")]
    new_tokens: Option<u64>,
    /// Go on from this byte-level tokenizer: a bundled encoding, a file, a folder or an org/model
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// How to split text: gpt2, cl100k, o200k, qwen, qwen3.5, llama3, llama4, tekken, kimi, deepseek,
    /// or a regex
    #[arg(
        long,
        value_name = "NAME|REGEX",
        default_value = "o200k",
        conflicts_with = "from",
        allow_hyphen_values = true
    )]
    pattern: String,
    /// A special token to add; repeat the flag for more
    #[arg(long, value_name = "TEXT")]
    special_token: Vec<String>,
    /// Merge a pair only if it occurs at least this often
    #[arg(long, value_name = "N", default_value = "1")]
    min_frequency: u64,
    /// Learn no token that is longer than this
    #[arg(long, value_name = "BYTES", value_parser = size)]
    max_token_bytes: Option<u64>,
    /// Leave special tokens in the text out of training; by default they are ordinary text
    #[arg(long)]
    allow_special: bool,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    input: InputFlags,
}

impl Train {
    pub fn run(self) -> Result<()> {
        // Whatever can fail is tried first, so that no training is in vain.
        let (folder, export) = (&self.destination.output, self.destination.options()?);
        let original = self.from.as_deref().map(load).transpose()?;
        let trainer = self.trainer(original.as_ref())?;
        files_for(trainer.base().runner().engine, folder, export.format)?;

        let mut options = self.input.options();
        options.allow_special = self.allow_special;
        let (job, report) = self.input.job(trainer.base(), options)?;
        let [settings, vocabulary] = names(export.format);
        let own = [settings, vocabulary, OLD_IDS].map(|name| folder.join(name));
        let summary = job.without_outputs(&own)?.feed(&trainer)?;
        let Trained { bpe, warning, .. } = trainer.finish_with(report.learning())?;

        bpe.export(folder, export)?;
        if let Some(original) = &original {
            write_old_ids(&bpe.old_ids(original)?, &folder.join(OLD_IDS))?;
        }
        let ids = counted(u64::from(bpe.max_token_id()) + 1, "id");
        report
            .finish(summary, Some(format!("wrote a vocabulary of {ids} to {}", folder.display())));
        warning.inspect(|warning| terminal::say(format_args!("corebpe: warning: {warning}")));
        Ok(())
    }

    fn trainer(&self, original: Option<&CoreBPE>) -> Result<Trainer> {
        let specials = Vec::from_iter(self.special_token.iter().map(String::as_str));
        let (vocab_size, new_tokens) =
            (self.vocab_size.map(as_usize), self.new_tokens.map_or(0, as_usize));
        let base = original.map(|original| match specials[..] {
            [] => Ok(original.clone()),
            _ => original.with_tokens(&specials, true),
        });
        let trainer = match (base.transpose()?, vocab_size) {
            (Some(base), Some(vocab_size)) => Trainer::extending_to(&base, vocab_size)?,
            (Some(base), None) => Trainer::extending(&base, new_tokens)?,
            (None, vocab_size) => {
                let vocab_size =
                    vocab_size.unwrap_or(new_tokens.saturating_add(256 + specials.len()));
                Trainer::new(vocab_size, &self.pattern, &specials)?
            }
        };
        let longest = self.max_token_bytes.map_or(usize::MAX, as_usize);
        Ok(trainer.min_frequency(self.min_frequency).max_token_bytes(longest))
    }
}

fn write_old_ids(old_ids: &[(u32, Vec<u32>)], path: &Path) -> Result<()> {
    let lines = Vec::from_iter(old_ids.iter().map(|(id, old)| format!("\n  \"{id}\": {old:?}")));
    let json = format!("{{{}\n}}\n", lines.join(","));
    atomic_file::write(path, json.as_bytes()).map_err(|cause| Error::Io(cause).in_file(path))
}
