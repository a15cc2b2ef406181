//! The checks of `tests/rust/parsers.rs`, under libFuzzer. `scripts/fuzz` runs this.

#![no_main]

#[path = "../rust/parsers.rs"]
mod parsers;

use std::env;
use std::path::{Path, PathBuf};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = PathBuf::from(env::var_os("FUZZ_FOLDER").expect("scripts/fuzz sets this"));
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../data/v1/shards");
    match env::var("FUZZ_PARSER").as_deref() {
        Ok("stored") => parsers::stored_form(bytes),
        Ok("json") => parsers::json_framing(&folder, bytes),
        Ok("manifest") => parsers::manifest(&folder, &sample, bytes),
        other => panic!("FUZZ_PARSER is {other:?}; it must be stored, json or manifest"),
    };
});
