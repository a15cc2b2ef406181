//! Finds the tokenizer that `--encoding` names.

use std::io;
use std::path::Path;

use super::terminal;
use crate::internal::{CachedModel, ModelFiles, in_file, load_model, model_files, openai_models};
use crate::{CoreBPE, Error, Result};

/// Where a tokenizer comes from.
pub(super) enum Found {
    Bundled(CoreBPE),
    Files(Box<ModelFiles>),
}

impl Found {
    pub fn load(&self) -> Result<CoreBPE> {
        match self {
            Self::Bundled(bpe) => Ok(bpe.clone()),
            Self::Files(files) => load_model(files),
        }
    }
}

pub(super) fn load(encoding: &Path) -> Result<CoreBPE> {
    find(encoding)?.load()
}

/// Finds the first of these that `encoding` names: a bundled encoding, a file or folder, one of
/// OpenAI's models, or a model in the Hugging Face cache.
pub(super) fn find(encoding: &Path) -> Result<Found> {
    let name = encoding.to_string_lossy();
    let unknown = match CoreBPE::from_name(&name) {
        Err(unknown @ Error::UnknownEncoding { .. }) => unknown,
        bundled => return bundled.map(Found::Bundled),
    };
    // The dot in `gpt-4.1` or `Qwen2.5-7B` does not start an extension.
    let extension = encoding.extension().unwrap_or_default().to_string_lossy();
    let is_file = !extension.is_empty() && extension.chars().all(|c| c.is_ascii_alphabetic());
    let is_in_folder = encoding.components().count() > 1;
    let files = if encoding.exists() || is_file {
        model_files(encoding)
    } else if CachedModel::is_name(&name) {
        in_hub_cache(&name)
    } else if let Some(bundled) = openai_models::encoding_of(&name).filter(|_| !is_in_folder) {
        return CoreBPE::from_name(bundled).map(Found::Bundled);
    } else if is_in_folder || !extension.is_empty() {
        model_files(encoding)
    } else {
        Err(unknown)
    };
    files.map(|files| Found::Files(files.into()))
}

fn in_hub_cache(name: &str) -> Result<ModelFiles> {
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
    Ok(files)
}
