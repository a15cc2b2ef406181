//! Rank files as people save them, and as they go wrong.

use std::path::Path;

use corebpe::CoreBPE;

use crate::{PATTERN, message, tiny};

const PLAIN: &str = "YQ== 5\nYg== 6\nIA== 9\nYWI= 70\nYWJi 1000\n";

fn load(contents: impl AsRef<[u8]>) -> corebpe::Result<CoreBPE> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    CoreBPE::from_rank_file_with(&file, [("<end>", 2000), ("<stop>", 2000)], PATTERN)
}

#[test]
fn layout_does_not_matter() {
    let reversed: Vec<_> = PLAIN.lines().rev().collect();
    for saved in [
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r"),
        format!("\u{feff}{PLAIN}"),
        PLAIN.replace(' ', "\t"),
        PLAIN.replace('\n', "  \n\n "),
        reversed.join("\n"),
    ] {
        assert_eq!(load(&saved).unwrap(), tiny(), "{saved:?}");
    }
}

#[test]
fn errors_name_the_cause_and_the_line() {
    for (contents, wanted) in [
        ("YQ== 5\nYg", "line 2: the rank is missing"),
        ("YQ== 5\n\nYQ== 6", "line 3: duplicate token \"a\" (first on line 1)"),
        ("YQ== 5\nYg== 5", "line 2: duplicate rank 5"),
        ("YQ== 5\n!!!! 6", "line 2: the token is not valid base64"),
        ("YQ== -5", "line 1: the rank is not a whole number"),
        ("YQ== 4000000000", "line 1: rank 4000000000 is too large"),
        ("YQ== 99999999999999999999999", "line 1: the rank is too large"),
        ("", "line 1: the file is empty"),
        ("version https://git-lfs.github.com/spec/v1\n", "line 1: this is a Git LFS pointer"),
        ("<!DOCTYPE html>", "line 1: this is an HTML page"),
    ] {
        let found = message(load(contents));
        assert!(found.contains(wanted), "{found}");
    }
}

#[test]
fn a_known_file_is_recognized_and_a_pattern_is_never_guessed() {
    let vocab = Path::new(env!("CARGO_MANIFEST_DIR")).join("vocab");
    for name in ["r50k_base", "p50k_base", "cl100k_base", "o200k_base", "qwen"] {
        let loaded = CoreBPE::from_file(vocab.join(name).with_extension("tiktoken"));
        assert_eq!(loaded.unwrap(), CoreBPE::from_name(name).unwrap());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, PLAIN).unwrap();
    assert!(message(CoreBPE::from_rank_file(&file)).contains("never guessed"));
}
