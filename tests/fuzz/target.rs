//! The checks of `tests/rust/parsers.rs`, under libFuzzer. `scripts/fuzz` runs this.

#![no_main]

#[path = "../rust/parsers.rs"]
mod parsers;

use std::env;
use std::path::{Path, PathBuf};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = PathBuf::from(env::var_os("FUZZ_FOLDER").expect("scripts/fuzz sets this"));
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../data");
    match env::var("FUZZ_PARSER").as_deref() {
        Ok("stored") => parsers::stored_form(bytes),
        Ok("json") => parsers::json_framing(&folder, bytes),
        Ok("manifest") => parsers::manifest(&folder, &data.join("v1/shards"), bytes),
        Ok("map") => parsers::character_map(&folder, &data.join("v6/rounded.model"), bytes),
        other => panic!("FUZZ_PARSER is {other:?}; it must be stored, json, manifest or map"),
    };
});
