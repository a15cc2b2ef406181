//! `corebpe train`

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

use super::arguments::{InputFlags, amount, size};
use super::encoding::load;
use super::export::Destination;
use super::report::counted;
use super::terminal;
use crate::internal::{
    OLD_IDS, check_exportable, exported_names, extending_to, in_file, without_outputs, write_whole,
};
use crate::{CoreBPE, Result, Trained, Trainer};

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
        check_exportable(trainer.base(), folder, export)?;

        let mut options = self.input.options();
        options.allow_special = self.allow_special;
        let (job, report) = self.input.job(trainer.base(), options)?;
        let [settings, vocabulary] = exported_names(export.format);
        let own = [settings, vocabulary, OLD_IDS].map(|name| folder.join(name));
        let summary =
            without_outputs(job, &own.each_ref().map(PathBuf::as_path))?.feed(&trainer)?;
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
        let size = |amount: u64| usize::try_from(amount).unwrap_or(usize::MAX);
        let specials = Vec::from_iter(self.special_token.iter().map(String::as_str));
        let base = match original {
            Some(original) if specials.is_empty() => original.clone(),
            Some(original) => original.with_tokens(&specials, true)?,
            None => Trainer::new(256 + specials.len(), &self.pattern, &specials)?.base().clone(),
        };
        let trainer = match self.vocab_size {
            Some(vocab_size) => extending_to(&base, size(vocab_size))?,
            None => Trainer::extending(&base, self.new_tokens.map_or(0, size))?,
        };
        let longest = self.max_token_bytes.map_or(usize::MAX, size);
        Ok(trainer.min_frequency(self.min_frequency).max_token_bytes(longest))
    }
}

fn write_old_ids(old_ids: &[(u32, Vec<u32>)], path: &Path) -> Result<()> {
    let lines = Vec::from_iter(old_ids.iter().map(|(id, old)| format!("\n  \"{id}\": {old:?}")));
    let json = format!("{{{}\n}}\n", lines.join(","));
    write_whole(path, json.as_bytes()).map_err(|cause| in_file(cause.into(), path))
}
