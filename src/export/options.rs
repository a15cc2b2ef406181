//! The options of an export.

/// The library for which [`CoreBPE::export`](crate::CoreBPE::export) writes files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum ExportFormat {
    /// tokenizer.json and tokenizer_config.json, for tokenizers and transformers
    #[default]
    #[cfg_attr(feature = "cli", value(name = "huggingface"))]
    HuggingFace,
    /// ranks.tiktoken, and encoding.json with the pattern and the special tokens
    Tiktoken,
}

/// The options of [`CoreBPE::export`](crate::CoreBPE::export).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Which files to write.
    pub format: ExportFormat,
    /// Whether to replace a tokenizer that is in the folder already. Its other files, such as
    /// `vocab.json` and `chat_template.jinja`, are then removed. If the process is killed, the folder has
    /// the old tokenizer or the new one.
    pub overwrite: bool,
}
