//! The build script. It compiles the bundled vocabularies and the Unicode tables, so that the
//! library can use them at run time with no loading step.
//!
//! The vocabularies are compiled by the library's own code. `shared.rs` lists those source files.

mod shared;
mod unicode;

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use bpe::tables::{Tables, image};
use definition::alphabet::Alphabet;
use definition::merges::Merges;
use error::Result;
use shared::{bpe, definition, error, formats, pipeline, sys};

/// Each cargo feature, and the name of its rank file in `vocab/`.
const VOCABULARIES: [(&str, &str); 5] = [
    ("r50k", "r50k_base"),
    ("p50k", "p50k_base"),
    ("cl100k", "cl100k_base"),
    ("o200k", "o200k_base"),
    ("qwen", "qwen"),
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=vocab");
    let out = &PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    thread::scope(|scope| {
        let jobs = VOCABULARIES.map(|(feature, file)| {
            scope.spawn(move || {
                fs::write(out.join(feature), image_of(feature, file)?).map_err(Into::into)
            })
        });
        fs::write(out.join("unicode.rs"), unicode::source())?;
        jobs.into_iter().try_for_each(|job| job.join().expect("compiling tables does not panic"))
    })
}

/// Serializes the tokens and compiled tables of one vocabulary. The result is empty if the
/// vocabulary's feature is off.
fn image_of(feature: &str, file: &str) -> Result<Vec<u8>> {
    let mut image = image::Writer::default();
    if env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some() {
        let path = Path::new("vocab").join(file).with_extension("tiktoken");
        let tokens = formats::rank_file::read(&fs::read(&path)?).map_err(|e| e.in_file(&path))?;
        image.tokens(&tokens);
        Tables::compile(&tokens, &Merges::ByRank, &Alphabet::Bytes)?.write(&mut image);
    }
    Ok(image.0)
}
