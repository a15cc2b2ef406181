//! The build script. It compiles the bundled vocabularies and the Unicode tables, so that the
//! library can use them at run time with no loading step.
//!
//! The vocabularies are compiled by the library's own code. `shared.rs` lists those source files.

mod identity;
mod shared;
mod unicode;

use std::path::{Path, PathBuf};
use std::{env, fs, io, thread};

use definition::alphabet::Alphabet;
use definition::merges::Merges;
use error::Result;
use model::bpe::tables::BpeTables;
use model::image::ImageWriter;
use shared::{definition, error, formats, model, pipeline, sys};

/// Each cargo feature, and the name of its rank file in `vocab/`.
const VOCABULARIES: [(&str, &str); 5] = [
    ("r50k", "r50k_base"),
    ("p50k", "p50k_base"),
    ("cl100k", "cl100k_base"),
    ("o200k", "o200k_base"),
    ("qwen", "qwen"),
];

/// The file of Unicode tables. It is written last.
const UNICODE: &str = "unicode.rs";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=vocab");
    let out = &PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rustc-env=COREBPE_BUILD={}", identity::of_this_build()?);
    if is_up_to_date(&out.join(UNICODE)).unwrap_or(false) {
        return Ok(());
    }
    let unicode = thread::scope(|scope| {
        let jobs = VOCABULARIES.map(|(feature, file)| {
            scope.spawn(move || {
                fs::write(out.join(feature), image_of(feature, file)?).map_err(Into::into)
            })
        });
        let unicode = unicode::source();
        let mut results = jobs.into_iter().map(|job| job.join().expect("compiling does not panic"));
        results.try_for_each(|result: Result<()>| result).map(|()| unicode)
    })?;
    Ok(fs::write(out.join(UNICODE), unicode)?)
}

/// Whether `output` is newer than this script and the vocabularies. The script runs after every
/// change to the library, but most changes leave the tables as they are.
fn is_up_to_date(output: &Path) -> io::Result<bool> {
    let written = output.metadata()?.modified()?;
    let vocabularies = Path::new("vocab").read_dir()?.map(|entry| Ok(entry?.path()));
    vocabularies
        .chain([env::current_exe()])
        .try_fold(true, |is_newer, input| Ok(is_newer && input?.metadata()?.modified()? < written))
}

/// Serializes the tokens and compiled tables of one vocabulary. The result is empty if the
/// vocabulary's feature is off.
fn image_of(feature: &str, file: &str) -> Result<Vec<u8>> {
    let mut image = ImageWriter::default();
    if env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some() {
        let path = Path::new("vocab").join(file).with_extension("tiktoken");
        let tokens =
            formats::rank_file::read(&fs::read(&path)?).map_err(|e| e.in_file(&path))?.tokens;
        let (lexicon, bpe) = BpeTables::compile(&tokens, &Merges::ByRank, &Alphabet::Bytes)?;
        lexicon.write(&mut image);
        bpe.write(&mut image);
    }
    Ok(image.0)
}
