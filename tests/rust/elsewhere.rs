//! Loading in another process. In this one, the registry would hand back the tokenizer that was
//! saved without reading a byte of it.

use std::process::Command;
use std::{env, fs};

use corebpe::{CoreBPE, SpecialPolicy};

use crate::parsers::TEXTS;

const CASES: &str = "COREBPE_TEST_CASES";

fn behaviour(bpe: &CoreBPE) -> String {
    let ids = TEXTS.map(|text| bpe.encode(text, &SpecialPolicy::ALLOW).unwrap_or_default());
    let texts = ids.each_ref().map(|ids| bpe.decode_bytes(ids).ok());
    format!("{:?}", (ids, texts, bpe.max_token_id(), bpe.template(), bpe.fingerprint()))
}

/// Checks that another process makes the same tokenizers from their stored forms.
pub fn assert_reloads(tokenizers: &[CoreBPE]) {
    let cases: Vec<_> = tokenizers.iter().map(|bpe| (bpe, behaviour(bpe))).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, serde_json::to_vec(&cases).unwrap()).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "elsewhere::reload", "--ignored"]).env(CASES, file.path());
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[test]
#[ignore = "this is the other process of `assert_reloads`"]
fn reload() {
    let file = fs::read(env::var_os(CASES).expect("`assert_reloads` sets this")).unwrap();
    for (bpe, expected) in serde_json::from_slice::<Vec<(CoreBPE, String)>>(&file).unwrap() {
        assert_eq!(behaviour(&bpe), expected);
    }
}
