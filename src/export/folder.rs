//! Puts the files of an export in their folder.
//!
//! Every file is written under a temporary name before any is renamed. The file with the vocabulary
//! is removed first and renamed last. So a folder never has a vocabulary beside settings that belong
//! to another one.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::options::{ExportFormat, ExportOptions};
use super::vocabulary::Vocabulary;
use super::{configuration, rank_file, tokenizer_json};
use crate::engine::Engine;
use crate::error::naming::Naming;
use crate::error::{Error, Result};
use crate::formats::folder::tokenizer_files;
use crate::sys::atomic_file;
use crate::sys::paths::refuse_url;

/// The file in which the command gives each new id the ids of its token in the model that was extended.
pub const OLD_IDS: &str = "old_ids.json";

/// The file with the settings, and the file with the vocabulary.
pub fn names(format: ExportFormat) -> [&'static str; 2] {
    match format {
        ExportFormat::HuggingFace => ["tokenizer_config.json", "tokenizer.json"],
        ExportFormat::Tiktoken => ["encoding.json", "ranks.tiktoken"],
    }
}

/// The contents of the files that [`names`] lists.
pub(crate) fn files(engine: &Engine, format: ExportFormat) -> Result<[String; 2]> {
    let files = match format {
        ExportFormat::HuggingFace => Vocabulary::of(engine).and_then(|vocabulary| {
            Ok([
                configuration::write(engine, &vocabulary)?,
                tokenizer_json::write(engine, &vocabulary)?,
            ])
        }),
        ExportFormat::Tiktoken => rank_file::settings(engine)
            .and_then(|settings| Ok([settings, rank_file::ranks(engine)?])),
    };
    files.map_err(|refusal| refusal.of(format))
}

/// The files that an export would replace, the vocabulary first.
fn earlier_files(folder: &Path, format: ExportFormat) -> Vec<PathBuf> {
    match format {
        ExportFormat::HuggingFace => {
            let old_ids = Some(folder.join(OLD_IDS)).filter(|path| path.is_file());
            tokenizer_files(folder).into_iter().chain(old_ids).collect()
        }
        ExportFormat::Tiktoken => {
            let paths = names(format).into_iter().rev().map(|name| folder.join(name));
            paths.filter(|path| path.symlink_metadata().is_ok()).collect()
        }
    }
}

/// Fails if an export to `folder` would. It changes nothing.
pub(crate) fn check_folder(folder: &Path, options: ExportOptions, naming: Naming) -> Result<()> {
    refuse_url(folder)?;
    if let Some(earlier) =
        earlier_files(folder, options.format).first().filter(|_| !options.overwrite)
    {
        let overwrite = naming.option("overwrite");
        let problem =
            format!("a tokenizer is here already; choose another folder, or use {overwrite}");
        return Err(Error::Conflict(problem).in_file(earlier));
    }
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    let trial = atomic_file::create(&nearest.join(names(options.format)[0]));
    trial.map(drop).map_err(|cause| Error::Io(cause).in_file(folder))
}

pub(crate) fn export(engine: &Engine, folder: &Path, options: ExportOptions) -> Result<()> {
    check_folder(folder, options, Naming::default())?;
    let contents = files(engine, options.format)?;
    write(folder, options, contents).map_err(|cause| Error::Io(cause).in_file(folder))
}

fn write(folder: &Path, options: ExportOptions, contents: [String; 2]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut staged = Vec::new();
    for (name, contents) in names(options.format).into_iter().zip(contents) {
        let path = folder.join(name);
        let mut file = atomic_file::create(&path)?;
        file.as_file_mut().write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        staged.push((file, path));
    }
    if options.overwrite {
        earlier_files(folder, options.format).iter().try_for_each(fs::remove_file)?;
    }
    // If another export gets here at the same time, the first rename decides which one goes on.
    for (file, path) in staged {
        file.persist_noclobber(&path).map_err(|failed| failed.error)?;
        atomic_file::sync_name(&path)?;
    }
    Ok(())
}
