//! Exists only to open stored data. Shards record the fingerprint of their tokenizer, and a correction
//! to a reader changes that. So decoding old shards needs the old reading too.
//!
//! These are all the ways in which [`Release::Earlier`] reads otherwise:
//!
//! - It finds fewer of a model's files, as below, and takes less from them
//!   (`configuration::apply_as_earlier`).
//! - It accepts every regex (`load_request.rs`), and knows no export for tiktoken (`file_reader.rs`).
//! - It ignores a GGUF file's NFC flag, and does not correct its kinds of token (`gguf/mod.rs`).
//! - It keeps a SentencePiece model's NUL token, and gives no model a start token
//!   (`sentencepiece.rs`).

use super::folder::ModelFiles;
use crate::definition::{DEFAULT_TEMPLATE, TOOL_TEMPLATE};

/// Which corebpe's reading of a file is wanted.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Release {
    Current,
    /// 0.2.0 and before.
    Earlier,
}

impl ModelFiles {
    /// The sets of these files that an earlier release may have read.
    pub(crate) fn as_read_earlier(&self) -> Vec<Self> {
        let mut of_folder =
            Self { conversion: None, model_config: None, processor_template: None, ..self.clone() };
        of_folder.is_named = false;
        // From the Hub, 0.2.0 took only two templates.
        let mut of_hub = of_folder.clone();
        of_hub.chat_templates.retain(|name, _| name == DEFAULT_TEMPLATE || name == TOOL_TEMPLATE);
        let alone = [Some(&self.tokenizer), self.conversion.as_ref()].into_iter().flatten();
        let mut all = vec![of_folder, of_hub];
        all.extend(alone.cloned().map(Self::alone));
        all.dedup();
        all
    }
}
