//! Reads a whole tokenizer: its own file, and then the configuration that belongs to it.

use std::io::{BufReader, Read};
use std::path::{self, Path};

use sha2::{Digest, Sha256};

use super::configuration::{self, FileKind};
use super::file_reader::FileReader;
use super::folder::ModelFiles;
use super::json::Object;
use super::release::Release;
use super::sources::Sources;
use super::tokenizer_json::unigram::Numbers;
use super::{gguf, oniguruma, tokenizer_json};
use crate::definition::{Definition, stored};
use crate::error::Result;
use crate::sys::memory;

/// What a tokenizer's file holds.
pub(crate) enum Contents {
    /// corebpe's own stored form. The process may have compiled it already, so it is not parsed.
    Stored(Vec<u8>),
    Definition(Box<Definition>),
}

/// Something to read a tokenizer from.
#[derive(Clone, Copy)]
pub(crate) enum LoadRequest<'a> {
    Model(&'a ModelFiles),
    /// The contents of a `tokenizer.json`.
    Json(&'a [u8]),
    /// The contents of a tokenizer that transformers has loaded, and its settings in the form of a
    /// `tokenizer_config.json`.
    Live {
        tokenizer: &'a [u8],
        config: &'a [u8],
    },
}

impl LoadRequest<'_> {
    /// Bytes that tell this request from any other, wherever the process runs.
    pub fn name(self) -> Vec<u8> {
        match self {
            Self::Json(contents) => Sha256::digest(contents).to_vec(),
            Self::Live { tokenizer, config } => [tokenizer, config].map(Sha256::digest).concat(),
            Self::Model(files) => {
                format!("{:?} {files:?}", path::absolute(&files.tokenizer)).into()
            }
        }
    }

    /// Reads the tokenizer, and records in `sources` every file that had a say in it.
    pub fn read(self, sources: &Sources) -> Result<Contents> {
        let definition = match self {
            Self::Model(files) => return read_model(files, Release::Current, sources),
            Self::Json(contents) => {
                tokenizer_json::read(&Object::parse(contents)?, Numbers::Rough)?
            }
            Self::Live { tokenizer, config } => {
                let path = Path::new("");
                let reader = FileReader {
                    path,
                    shows_special: true,
                    release: Release::Current,
                    numbers: Numbers::Exact,
                    sources,
                };
                configuration::apply_live(&Object::parse(config)?, reader.read(tokenizer)?)?
            }
        };
        oniguruma::check(&definition)?;
        Ok(Contents::Definition(Box::new(definition)))
    }
}

pub(crate) fn read_model(
    files: &ModelFiles,
    release: Release,
    sources: &Sources,
) -> Result<Contents> {
    let path = &files.tokenizer;
    let shows_special = files.has_configuration() && !files.is_named;
    let reader = FileReader { path, shows_special, release, numbers: Numbers::Rough, sources };
    let read = sources.with_stream(path, |file, len| {
        let mut contents = Vec::new();
        file.take(gguf::header::MAGIC.len() as u64).read_to_end(&mut contents)?;
        let (definition, kind) = if contents == gguf::header::MAGIC {
            let file = BufReader::new(contents.chain(file));
            (gguf::read(file, len.unwrap_or(u64::MAX), release)?, FileKind::Gguf)
        } else {
            memory::reserve(&mut contents, len.unwrap_or(0) as usize)?;
            file.read_to_end(&mut contents)?;
            if contents.starts_with(stored::MAGIC) {
                return Ok(Contents::Stored(contents));
            }
            reader.read(&contents)?
        };

        if release == Release::Current {
            oniguruma::check(&definition)?;
        }
        Ok(Contents::Definition(Box::new(match kind {
            FileKind::Gguf => definition,
            FileKind::VocabTxt => configuration::apply(files, (definition, kind), sources)?,
            _ if files.is_alone() => definition,
            _ if release == Release::Earlier => {
                configuration::apply_as_earlier(files, definition, sources)?
            }
            _ => configuration::apply(files, (definition, kind), sources)?,
        })))
    });
    read.map_err(|error| error.in_file(path))
}
