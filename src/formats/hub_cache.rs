//! Looks into the local cache of the Hugging Face Hub. It never downloads.
//!
//! A cache may hold only some of a model's files. So a file that is not there counts as missing
//! only if the cache has a record that the model lacks it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::folder::{ModelFiles, Need, OLDER_FILES, Repository, template_files};
use super::json::Object;
use crate::error::{Error, Result};

/// One revision of a model in the cache.
pub struct CachedModel {
    name: String,
    /// The model's folder, which holds `snapshots` and the records.
    folder: PathBuf,
    commit: String,
}

impl CachedModel {
    /// The cache's folder, chosen by the same environment variables as in `huggingface_hub`.
    pub fn default_cache() -> Option<PathBuf> {
        let under = |variable, rest: &str| {
            let path = env::var_os(variable)?;
            let expanded = path.to_str().map(|path| expand(path).into_owned().into());
            Some(expanded.unwrap_or(PathBuf::from(path)).join(rest))
        };
        under("HF_HUB_CACHE", "")
            .or_else(|| under("HUGGINGFACE_HUB_CACHE", ""))
            .or_else(|| under("HF_HOME", "hub"))
            .or_else(|| under("XDG_CACHE_HOME", "huggingface/hub"))
            .or_else(|| Some(env::home_dir()?.join(".cache/huggingface/hub")))
    }

    /// Whether `name` has the form of a model's name on the Hub, `org/model`.
    pub fn is_name(name: &str) -> bool {
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model))
    }

    /// Finds a `revision` of the model `name`. That is a branch, a tag or a commit.
    pub fn open(cache: &Path, name: &str, revision: &str) -> Option<Self> {
        let folder = cache.join(format!("models--{}", name.replace('/', "--")));
        let commit = fs::read_to_string(folder.join("refs").join(revision));
        let commit = commit.as_deref().unwrap_or(revision).trim().to_owned();
        let model = Self { name: name.to_owned(), folder, commit };
        model.path_of("").is_dir().then_some(model)
    }

    fn path_of(&self, file: &str) -> PathBuf {
        self.folder.join("snapshots").join(&self.commit).join(file)
    }

    fn record_of_missing(&self, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(&self.commit).join(file)
    }

    /// Whether the model has `file`, if the cache has a record of that. A record is the mark of a
    /// failed look-up, or a list of all the model's files.
    pub fn has(&self, file: &str) -> Option<bool> {
        if self.record_of_missing(file).is_file() {
            return Some(false);
        }
        let tree =
            fs::read(self.folder.join("trees").join(format!("{}.json", self.commit))).ok()?;
        Some(Object::parse(&tree).ok()?.get("files")?.object().ok()?.get(file).is_some())
    }

    /// Records that the model lacks `file`, as `huggingface_hub` does for the Hub but not for a
    /// mirror of it. A cache that cannot be written is left as it is.
    pub fn record_missing(&self, file: &str) {
        let record = self.record_of_missing(file);
        let created = record.parent().map_or(Ok(()), fs::create_dir_all);
        drop(created.and_then(|()| fs::write(record, "")));
    }

    /// The model's files. `in_doubt` is called with each [older file](OLDER_FILES) of which the
    /// cache has no record. Few models have those, so they do not stop the search.
    pub fn files(&self, in_doubt: impl FnMut(&str)) -> Result<Option<ModelFiles>> {
        ModelFiles::find(&mut Search { model: self, in_doubt })
    }

    /// Advice on how to put the tokenizer of the model `name` in the cache.
    pub fn how_to_get(name: &str) -> String {
        format!(
            "download its tokenizer with: python -c 'import corebpe; corebpe.from_pretrained(\"{name}\")'"
        )
    }
}

/// Expands `~` and variables, as Python does. A variable that is not set stays as it is.
fn expand(path: &str) -> std::borrow::Cow<'_, str> {
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    shellexpand::full_with_context_no_errors(path, home, |name| env::var(name).ok())
}

struct Search<'a, F> {
    model: &'a CachedModel,
    in_doubt: F,
}

impl<F: FnMut(&str)> Repository for Search<'_, F> {
    type Error = Error;

    fn file(&mut self, file: &str, need: Need) -> Result<Option<PathBuf>> {
        let (path, name) = (self.model.path_of(file), &self.model.name);
        match self.model.has(file) {
            _ if path.is_file() => Ok(Some(path)),
            Some(false) => Ok(None),
            None if need == Need::IfKnown => Ok(None),
            None if OLDER_FILES.contains(&file) => {
                (self.in_doubt)(file);
                Ok(None)
            }
            _ => Err(Error::Io(io::Error::new(
                io::ErrorKind::NotFound,
                format!(
                    "the Hugging Face cache has only part of {name}, without {file}; {}",
                    CachedModel::how_to_get(name)
                ),
            ))),
        }
    }

    fn template_files(&mut self) -> Result<Vec<String>> {
        Ok(template_files(&self.model.path_of("")))
    }
}
