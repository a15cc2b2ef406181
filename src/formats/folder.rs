//! Finds the files that make up a model's tokenizer, in a folder or anywhere else that has files by
//! name. A file is asked for only if it can matter, since asking may be a download.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::file::with_file;
use super::json::{Object, with_settings};
use super::sources::Sources;
use super::{tiktoken_export, vocab_txt};
use crate::definition::{DEFAULT_TEMPLATE, TOOL_TEMPLATE};
use crate::error::{Error, Result, invalid};
use crate::sys::file_set;

/// The files that may hold a model's tokenizer, in order of preference.
const FILES_OF_A_MODEL: &[&str] = &[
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
    tiktoken_export::RANKS,
];

/// The names under which a class of transformers finds a SentencePiece file, which it then converts.
pub(super) const CONVERTED_FILES: [&str; 3] =
    ["sentencepiece.bpe.model", "spiece.model", "spm.model"];

const MERGES_FILES: [&str; 2] = ["merges.txt", "vocab.bpe"];

const CONFIG: &str = "tokenizer_config.json";

/// The configuration of the network, which is no part of its tokenizer.
pub(crate) const MODEL_CONFIG: &str = "config.json";

/// The configuration of sampling, which lists the tokens at which it stops.
const GENERATION_CONFIG: &str = "generation_config.json";

/// The configuration of sentence-transformers, which has a limit of its own.
const SENTENCE_CONFIG: &str = "sentence_bert_config.json";

/// The files that transformers reads only if `tokenizer_config.json` does not list the added tokens.
pub(super) const OLDER_FILES: [&str; 2] = ["special_tokens_map.json", "added_tokens.json"];

pub(crate) const CHAT_TEMPLATE: &str = "chat_template.jinja";

/// Where the processor of a model for images or sound used to keep its template.
const PROCESSOR_TEMPLATE: &str = "chat_template.json";

/// The folder that has a model's other templates. Each is in a file `NAME.jinja`.
pub const MORE_TEMPLATES: &str = "additional_chat_templates";

/// The name of every file in `folder` that is part of a tokenizer for transformers.
pub(crate) fn tokenizer_files(folder: &Path) -> Vec<String> {
    let others = [CONFIG, CHAT_TEMPLATE, PROCESSOR_TEMPLATE];
    let names = FILES_OF_A_MODEL.iter().chain(&MERGES_FILES).chain(&OLDER_FILES).chain(&others);
    let names = names.filter(|&&name| !name.contains('/') && name != tiktoken_export::RANKS);
    let templates = templates(template_files(folder)).into_values();
    let all = names.map(|&name| name.to_owned()).chain(templates);
    all.filter(|name| file_set::exists(&folder.join(name))).collect()
}

/// Whether other libraries know a file by this name.
pub(crate) fn is_well_known(name: &str) -> bool {
    FILES_OF_A_MODEL.contains(&name) || MERGES_FILES.contains(&name)
}

/// The names of the files in the [`MORE_TEMPLATES`] of the model in `folder`.
pub(super) fn template_files(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder.join(MORE_TEMPLATES)).into_iter().flatten().flatten();
    entries.flat_map(|entry| entry.file_name().into_string()).collect()
}

/// The name of each template among `files`, with the name of its file in the model.
fn templates(files: Vec<String>) -> BTreeMap<String, String> {
    let named = |file: &String| {
        Some((file.strip_suffix(".jinja")?.into(), format!("{MORE_TEMPLATES}/{file}")))
    };
    files.iter().filter_map(named).collect()
}

/// How sure it must be that a model lacks a file, before the search goes on without it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Its absence must be known. Every library that loads the model asks for this file.
    Certain,
    /// It counts as absent if there is no way to ask.
    IfKnown,
}

/// A place that has a model's files by name.
pub trait Repository {
    /// What a look-up fails with.
    type Error;

    /// The path of a file, or `None` if the model lacks it.
    fn file(&mut self, name: &str, need: Need) -> Result<Option<PathBuf>, Self::Error>;

    /// The names of the files in [`MORE_TEMPLATES`], as far as they are known.
    fn template_files(&mut self) -> Result<Vec<String>, Self::Error>;
}

struct Folder<'a>(&'a Path);

impl Repository for Folder<'_> {
    type Error = Error;

    fn file(&mut self, name: &str, _: Need) -> Result<Option<PathBuf>> {
        Ok(Some(self.0.join(name)).filter(|path| file_set::exists(path)))
    }

    fn template_files(&mut self) -> Result<Vec<String>> {
        Ok(template_files(self.0))
    }
}

/// The paths of a model's files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelFiles {
    pub(super) tokenizer: PathBuf,
    /// Whether the user named `tokenizer`, and not its folder.
    pub(super) is_named: bool,
    /// The `tokenizer.json` beside a file of another format. transformers may keep new tokens only there.
    pub(super) conversion: Option<PathBuf>,
    pub(super) config: Option<PathBuf>,
    pub(super) special_tokens_map: Option<PathBuf>,
    pub(super) added_tokens: Option<PathBuf>,
    pub(super) model_config: Option<PathBuf>,
    pub(super) sentence_config: Option<PathBuf>,
    pub(super) generation_config: Option<PathBuf>,
    /// The file of each chat template, by the template's name.
    pub(super) chat_templates: BTreeMap<String, PathBuf>,
    /// It is set only if the model has no other template.
    pub(super) processor_template: Option<PathBuf>,
}

impl ModelFiles {
    /// Finds a model's files, or returns `None` if it has no tokenizer.
    pub fn find<R: Repository>(model: &mut R) -> Result<Option<Self>, R::Error> {
        // An error in a file is ignored while searching. Reading the model will report it.
        Self::search(model, |json| with_file(json, may_be_from_tekken).unwrap_or(false))
    }

    /// The files of a model's folder, or of the model that has the file `path`.
    pub(crate) fn at(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::around(path);
        }
        Self::search(&mut Folder(path), |_| true)?.ok_or_else(|| {
            let names = FILES_OF_A_MODEL.join(", ");
            invalid(format!(
                "this folder has none of {names}, {}; name the tokenizer's file",
                vocab_txt::NAME
            ))
            .in_file(path)
        })
    }

    /// A file with a name of its own may be another tokenizer than the one that its folder describes.
    fn around(file: &Path) -> Result<Self> {
        let levels = if file.ends_with("original/tokenizer.model") { 2 } else { 1 };
        let mut folder = Folder(file.ancestors().nth(levels).unwrap_or(file));
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let has_other = FILES_OF_A_MODEL.iter().any(|name| folder.0.join(name).exists());
        let mut files = Self::alone(file.into());
        // An export for tiktoken has its own settings, and may share a folder with any tokenizer.
        let is_of_folder =
            is_well_known(&name) && name != tiktoken_export::RANKS || name == vocab_txt::NAME;
        if is_of_folder || !has_other && folder.0.join(CONFIG).exists() {
            if name != "tokenizer.json" {
                files.conversion = folder.file("tokenizer.json", Need::Certain)?;
            }
            files.find_configuration(&mut folder)?;
        }
        Ok(files)
    }

    pub(super) fn alone(tokenizer: PathBuf) -> Self {
        Self { tokenizer, is_named: true, ..Self::default() }
    }

    /// `asks_for_tekken` says whether a `tekken.json` is worth fetching beside a `tokenizer.json`.
    fn search<R: Repository>(
        model: &mut R,
        asks_for_tekken: impl Fn(&Path) -> bool,
    ) -> Result<Option<Self>, R::Error> {
        let mut fetch = |name| model.file(name, Need::Certain);
        // Many programs have a `vocab.txt`, so it counts only if there is nothing else.
        let mut names = FILES_OF_A_MODEL.iter().chain([&vocab_txt::NAME]).chain(&CONVERTED_FILES);
        let found = names.find_map(|&name| fetch(name).map(|path| Some((name, path?))).transpose());
        let Some((name, tokenizer)) = found.transpose()? else { return Ok(None) };
        let mut files = Self { tokenizer, ..Self::default() };
        match name {
            "tokenizer.json" if asks_for_tekken(&files.tokenizer) => {
                let replace = |tekken| std::mem::replace(&mut files.tokenizer, tekken);
                files.conversion = fetch("tekken.json")?.map(replace);
            }
            "vocab.json" => drop(fetch(MERGES_FILES[0])?),
            "encoder.json" => drop(fetch(MERGES_FILES[1])?),
            tiktoken_export::RANKS => drop(fetch(tiktoken_export::SETTINGS)?),
            _ => {}
        }
        files.find_configuration(model)?;
        Ok(Some(files))
    }

    fn find_configuration<R: Repository>(&mut self, model: &mut R) -> Result<(), R::Error> {
        // A cache that others filled may have no record of these files. So they come before the
        // configuration: if one fails to download, the cache lacks that too, and is known to be partial.
        self.model_config = model.file(MODEL_CONFIG, Need::IfKnown)?;
        self.sentence_config = model.file(SENTENCE_CONFIG, Need::IfKnown)?;
        self.generation_config = model.file(GENERATION_CONFIG, Need::IfKnown)?;
        let mut listed = model.template_files()?;
        listed.push(format!("{TOOL_TEMPLATE}.jinja"));
        let default = (DEFAULT_TEMPLATE.into(), CHAT_TEMPLATE.into());
        for (name, file) in templates(listed).into_iter().chain([default]) {
            self.chat_templates.extend(model.file(&file, Need::IfKnown)?.map(|file| (name, file)));
        }

        self.config = model.file(CONFIG, Need::Certain)?;
        let keys = ["added_tokens_decoder", "chat_template"];
        let look = |root: &Object<'_>| Ok(keys.map(|key| root.get(key).is_some()));
        let has = self.config.as_ref().map(|path| with_settings(&Sources::default(), path, look));
        let [lists_tokens, has_template] = has.and_then(Result::ok).unwrap_or_default();
        if !lists_tokens {
            self.special_tokens_map = model.file(OLDER_FILES[0], Need::Certain)?;
            self.added_tokens = model.file(OLDER_FILES[1], Need::Certain)?;
        }
        if !has_template && self.chat_templates.is_empty() {
            self.processor_template = model.file(PROCESSOR_TEMPLATE, Need::IfKnown)?;
        }
        Ok(())
    }

    pub(super) fn has_configuration(&self) -> bool {
        self.config.is_some() || self.special_tokens_map.is_some() || self.added_tokens.is_some()
    }

    pub(super) fn is_alone(&self) -> bool {
        Self { is_named: true, ..self.clone() } == Self::alone(self.tokenizer.clone())
    }
}

/// Whether a `tokenizer.json` may have been converted from Mistral's `tekken.json`. Mistral treats
/// the original as right, and some of the converted files have a wrong split pattern.
fn may_be_from_tekken(contents: &[u8]) -> Result<bool> {
    let has = |text: &str| memmem::find(contents, text.as_bytes()).is_some();
    Ok(has("\"[INST]\"") && has("\"<SPECIAL_"))
}
