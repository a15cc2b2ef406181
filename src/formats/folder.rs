//! Finds the files that make up a model's tokenizer, in a folder or anywhere else that has files by
//! name. A file is asked for only if it can matter, since asking may be a download.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::file::with_file;
use super::json::{Object, with_settings};
use super::sources::Sources;
use crate::definition::{DEFAULT_TEMPLATE, TOOL_TEMPLATE};
use crate::error::{Error, Result, invalid};

/// The files that may hold a model's tokenizer, in order of preference.
pub const FILES_OF_A_MODEL: &[&str] = &[
    "tokenizer.json",
    "tekken.json",
    "qwen.tiktoken",
    "vocab.json",
    "encoder.json",
    "tokenizer.model",
    "original/tokenizer.model",
    "tiktoken.model",
    "tokenizer.model.v7m1",
    "tokenizer.model.v7",
    "tokenizer.model.v3",
    "tokenizer.model.v2",
    "tokenizer.model.v1",
];

/// The files that transformers reads only if `tokenizer_config.json` does not list the added tokens.
pub(super) const OLDER_FILES: [&str; 2] = ["special_tokens_map.json", "added_tokens.json"];

const CHAT_TEMPLATE: &str = "chat_template.jinja";

/// The folder that has a model's other templates. Each is in a file `NAME.jinja`.
const MORE_TEMPLATES: &str = "additional_chat_templates";

/// Every file in `folder` that is part of a model's tokenizer.
pub(crate) fn tokenizer_files(folder: &Path) -> Vec<PathBuf> {
    let others = ["merges.txt", "vocab.bpe", "tokenizer_config.json", CHAT_TEMPLATE];
    let names = FILES_OF_A_MODEL.iter().chain(&OLDER_FILES).chain(&others);
    let templates = fs::read_dir(folder.join(MORE_TEMPLATES)).into_iter().flatten().flatten();
    (names.filter(|name| !name.contains('/')).map(|name| folder.join(name)))
        .chain(
            templates
                .map(|entry| entry.path())
                .filter(|path| path.extension() == Some("jinja".as_ref())),
        )
        .filter(|path| path.is_file() || path.is_symlink())
        .collect()
}

/// The paths of a model's files.
pub struct ModelFiles {
    pub(super) tokenizer: PathBuf,
    pub(super) config: Option<PathBuf>,
    pub(super) special_tokens_map: Option<PathBuf>,
    pub(super) added_tokens: Option<PathBuf>,
    /// The file of each chat template, by the template's name.
    pub(super) chat_templates: BTreeMap<String, PathBuf>,
}

impl ModelFiles {
    /// Finds a model's files, or returns `None` if it has no tokenizer. `fetch` gives the path of
    /// the file with some name. It must return `None` only if the model is known to lack that file.
    pub fn find<E>(
        fetch: impl FnMut(&str) -> Result<Option<PathBuf>, E>,
    ) -> Result<Option<Self>, E> {
        // An error in a file is ignored while searching. Reading the model will report it.
        Self::search(fetch, |json| with_file(json, may_be_from_tekken).unwrap_or(false))
    }

    /// `asks_for_tekken` says whether a `tekken.json` is worth fetching beside a `tokenizer.json`.
    fn search<E>(
        mut fetch: impl FnMut(&str) -> Result<Option<PathBuf>, E>,
        asks_for_tekken: impl Fn(&Path) -> bool,
    ) -> Result<Option<Self>, E> {
        let mut names = FILES_OF_A_MODEL.iter();
        let found = names.find_map(|&name| fetch(name).map(|path| Some((name, path?))).transpose());
        let Some((name, mut tokenizer)) = found.transpose()? else { return Ok(None) };
        match name {
            "tokenizer.json" if asks_for_tekken(&tokenizer) => {
                tokenizer = fetch("tekken.json")?.unwrap_or(tokenizer);
            }
            "vocab.json" => drop(fetch("merges.txt")?),
            "encoder.json" => drop(fetch("vocab.bpe")?),
            _ => {}
        }
        let config = fetch("tokenizer_config.json")?;
        let lists_tokens = |root: &Object<'_>| Ok(root.get("added_tokens_decoder").is_some());
        let [special_tokens_map, added_tokens] = match &config {
            Some(config)
                if with_settings(&Sources::default(), config, lists_tokens).unwrap_or(false) =>
            {
                [None, None]
            }
            _ => [fetch(OLDER_FILES[0])?, fetch(OLDER_FILES[1])?],
        };
        let mut chat_templates = BTreeMap::new();
        if let Some(default) = fetch(CHAT_TEMPLATE)? {
            chat_templates.insert(DEFAULT_TEMPLATE.to_owned(), default);
            let for_tools = fetch(&format!("{MORE_TEMPLATES}/{TOOL_TEMPLATE}.jinja"))?;
            chat_templates.extend(for_tools.map(|file| (TOOL_TEMPLATE.to_owned(), file)));
        }
        Ok(Some(Self { tokenizer, config, special_tokens_map, added_tokens, chat_templates }))
    }

    pub(crate) fn in_folder(folder: &Path) -> Result<Self> {
        // A link that leads nowhere is a download that failed, so it must not count as no file.
        let fetch = |name: &str| {
            Ok::<_, Error>(
                Some(folder.join(name)).filter(|path| path.is_file() || path.is_symlink()),
            )
        };
        let mut files = Self::search(fetch, |_| true)?.ok_or_else(|| {
            let names = FILES_OF_A_MODEL.join(", ");
            invalid(format!("this folder has none of {names}; name the tokenizer's file"))
                .in_file(folder)
        })?;
        for entry in fs::read_dir(folder.join(MORE_TEMPLATES)).into_iter().flatten() {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".jinja") {
                files.chat_templates.insert(name.to_owned(), entry.path());
            }
        }
        Ok(files)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Option<&PathBuf>> {
        let Self { tokenizer, config, special_tokens_map, added_tokens, chat_templates } = self;
        [Some(tokenizer), config.as_ref(), special_tokens_map.as_ref(), added_tokens.as_ref()]
            .into_iter()
            .chain(chat_templates.values().map(Some))
    }

    pub(super) fn has_configuration(&self) -> bool {
        self.config.is_some() || self.special_tokens_map.is_some() || self.added_tokens.is_some()
    }
}

/// Whether a `tokenizer.json` may have been converted from Mistral's `tekken.json`. Mistral treats
/// the original as right, and some of the converted files have a wrong split pattern.
fn may_be_from_tekken(contents: &[u8]) -> Result<bool> {
    let has = |text: &str| memmem::find(contents, text.as_bytes()).is_some();
    Ok(has("\"[INST]\"") && has("\"<SPECIAL_"))
}
