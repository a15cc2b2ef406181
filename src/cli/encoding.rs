//! Finds the tokenizer that `--encoding` names.

use std::io;
use std::path::Path;

use super::terminal;
use crate::internal::{CachedModel, in_file, load_model, openai_models};
use crate::{CoreBPE, Error, Result};

/// Loads the first of these that `encoding` names: a bundled encoding, a file or folder, one of
/// OpenAI's models, or a model in the Hugging Face cache.
pub(super) fn load(encoding: &Path) -> Result<CoreBPE> {
    let name = encoding.to_string_lossy();
    let unknown = match CoreBPE::from_name(&name) {
        Err(unknown @ Error::UnknownEncoding { .. }) => unknown,
        bundled => return bundled,
    };
    // The dot in `gpt-4.1` or `Qwen2.5-7B` does not start an extension.
    let extension = encoding.extension().unwrap_or_default().to_string_lossy();
    let is_file = !extension.is_empty() && extension.chars().all(|c| c.is_ascii_alphabetic());
    let is_in_folder = encoding.components().count() > 1;
    if encoding.exists() || is_file {
        CoreBPE::from_file(encoding)
    } else if CachedModel::is_name(&name) {
        from_hub_cache(&name)
    } else if let Some(bundled) = openai_models::encoding_of(&name).filter(|_| !is_in_folder) {
        CoreBPE::from_name(bundled)
    } else if is_in_folder || !extension.is_empty() {
        CoreBPE::from_file(encoding)
    } else {
        Err(unknown)
    }
}

fn from_hub_cache(name: &str) -> Result<CoreBPE> {
    let advice = CachedModel::how_to_get(name);
    let warn = |file: &str| {
        terminal::say(format_args!(
            "corebpe: warning: the Hugging Face cache does not say whether {name} has a {file}, \
             which could change its special tokens; to be sure, {advice}"
        ));
    };
    let model =
        CachedModel::default_cache().and_then(|cache| CachedModel::open(&cache, name, "main"));
    let Some(files) = model.map(|model| model.files(warn)).transpose()?.flatten() else {
        let problem = format!(
            "there is no such file or folder, and no such tokenizer in the Hugging Face cache; \
             if it is a model on the Hub, {advice}"
        );
        return Err(in_file(
            io::Error::new(io::ErrorKind::NotFound, problem).into(),
            Path::new(name),
        ));
    };
    load_model(&files)
}
