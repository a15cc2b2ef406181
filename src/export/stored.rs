//! Saves a tokenizer in corebpe's own form, where that can harm no other library.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::definition::{Definition, stored};
use crate::error::{Error, Result, refused};
use crate::formats::folder::is_well_known;
use crate::sys::atomic_file;

/// The endings of other libraries' files.
const ENDINGS: [&str; 5] = [".json", ".model", ".gguf", ".tiktoken", ".jinja"];

pub(crate) fn save(definition: &Definition, path: &Path) -> Result<()> {
    check(path)
        .and_then(|()| Ok(atomic_file::write(path, &definition.to_bytes())?))
        .map_err(|error| error.in_file(path))
}

fn check(path: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if is_well_known(&name) || ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return Err(refused(
            "save writes corebpe's own format, which the library that has such files cannot read; \
             use export for that library, or a name such as tokenizer.corebpe",
        ));
    }
    let Ok(found) = path.metadata() else { return Ok(()) };
    let mut start = Vec::new();
    if found.is_file() {
        File::open(path)?.take(stored::MAGIC.len() as u64).read_to_end(&mut start)?;
    }
    // A folder is never replaced, and the system's own error says why.
    if found.is_dir() || found.is_file() && stored::MAGIC.starts_with(&start) {
        return Ok(());
    }
    Err(Error::Conflict(
        "this is not a saved corebpe tokenizer, so it is not replaced; choose another name, or \
         remove it first"
            .into(),
    ))
}
