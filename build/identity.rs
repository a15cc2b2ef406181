//! Identifies this build of the library. The table cache uses only entries with the same identity,
//! since a change to any source file could change the tables, or what a tokenizer's file means.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

pub fn of_this_build() -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    ["CARGO_PKG_VERSION", "TARGET"].map(env::var_os).hash(&mut hasher);
    for path in ["src", "build", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={path}");
        add(Path::new(path), &mut hasher)?;
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|contents| contents.hash(hasher));
    }
    let paths = path.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.is_dir() || path.extension().is_some_and(|ending| ending == "rs"));
    paths.sort();
    paths.iter().try_for_each(|path| add(path, hasher))
}
