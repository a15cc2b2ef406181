//! What must hold for any bytes that our own parsers are given. Each check says whether they were
//! accepted. The seeded tests here and the coverage-guided ones in `tests/fuzz` both run these.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use corebpe::corpus::{Existing, Job, OnError, Options, Output};
use corebpe::{CoreBPE, Side, SpecialPolicy};
use serde::de::IgnoredAny;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub const TEXTS: [&str; 3] = ["ab abb", " ａb-b1 <s> e\u{301}\n", ""];

/// Whatever loads must work.
pub fn exercise(bpe: &CoreBPE) {
    let policy = SpecialPolicy::ALLOW;
    for text in TEXTS {
        let Ok(ids) = bpe.encode(text, &policy) else { continue };
        bpe.decode_bytes(&ids).unwrap();
        let (same, spans) = bpe.encode_with_offsets(text, &policy).unwrap();
        assert!(same == ids && spans.len() == ids.len());
        assert!(spans.into_iter().all(|span| text.get(span).is_some()));
        drop((bpe.chunks(text, 2, 1, &policy), bpe.truncate(text, 2, Side::Left, &policy)));
        drop(bpe.encode_with_unstable(text, &policy));
    }
}

/// `body` is given the right checksum. The fingerprint must be that of the form that we would store,
/// even where `body` spells the same definition in another way.
pub fn stored_form(body: &[u8]) -> bool {
    let stored = [body, &Sha256::digest(body)].concat();
    let Ok(bpe) = CoreBPE::from_bytes(&stored) else { return false };
    let sum: String =
        bpe.to_bytes().last_chunk::<32>().unwrap().map(|b| format!("{b:02x}")).concat();
    assert_eq!(bpe.fingerprint().to_string(), sum);
    exercise(&bpe);
    true
}

/// Applies `map` by the rule of tokenizers, and by that of sentencepiece in the model `sample`.
pub fn character_map(folder: &Path, sample: &Path, map: &[u8]) -> bool {
    let json = serde_json::json!({
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(map)},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["a", -1]]},
    });
    // A field that is repeated replaces the earlier one. Each length takes three bytes.
    let field = |key: u8, value: &[u8]| {
        let len =
            [0, 7, 14].map(|shift| (value.len() >> shift) as u8 & 0x7f | u8::from(shift < 14) << 7);
        [&[key][..], &len, value].concat()
    };
    let model = [fs::read(sample).unwrap(), field(3 << 3 | 2, &field(2 << 3 | 2, map))].concat();
    fs::write(folder.join("a.model"), model).unwrap();
    let loaded = [
        CoreBPE::from_tokenizer_json(json.to_string()),
        CoreBPE::from_file(folder.join("a.model")),
    ];
    let every_kind = String::from_iter(('\0'..'\u{400}').chain(['中', '\u{200d}', '🦀']));
    for bpe in loaded.iter().flatten() {
        exercise(bpe);
        drop(bpe.chunks(&every_kind, 64, 0, &SpecialPolicy::AS_TEXT));
    }
    loaded[0].is_ok()
}

pub fn job(input: &Path, adjust: impl FnOnce(&mut Options)) -> Job {
    let mut options = Options::default();
    adjust(&mut options);
    Job::new(&CoreBPE::from_name("gpt2").unwrap(), &[input], options).unwrap()
}

pub fn texts(job: &Job) -> corebpe::Result<Vec<String>> {
    let (bpe, mut texts) = (CoreBPE::from_name("gpt2")?, Vec::new());
    job.for_each(|document| bpe.decode(document.ids).map(|text| texts.push(text)))?;
    Ok(texts)
}

/// The streaming reader gives what a parser of the whole file gives, and accepts only JSON.
pub fn json_framing(folder: &Path, bytes: &[u8]) -> bool {
    let path = folder.join("a.json");
    fs::write(&path, bytes).unwrap();
    let found = texts(&job(&path, |_| ()));

    let strict: Option<Vec<Value>> = match bytes.starts_with(b"[") {
        true => serde_json::from_slice(bytes).ok(),
        false => bytes.split(|&b| b == b'\n').map(|l| serde_json::from_slice(l).ok()).collect(),
    };
    let text = |record: Value| Some(record.get("text")?.as_str()?.to_owned());
    let expected = strict.and_then(|all| all.into_iter().map(text).collect::<Option<Vec<_>>>());
    match (&found, expected, str::from_utf8(bytes)) {
        (_, Some(expected), _) => assert_eq!(found.as_ref().unwrap(), &expected),
        (Ok(_), None, Ok(json)) => {
            // Files that were joined end to end have a byte order mark each, and the reader lets
            // a string hold a control character that is not escaped.
            let json = json.replace(|c| c < ' ' || c == '\u{feff}', " ");
            let mut values = serde_json::Deserializer::from_str(&json).into_iter::<IgnoredAny>();
            assert!(values.all(|value| value.is_ok()), "{json:?} was accepted");
        }
        _ => {}
    }
    if let Err(error) = texts(&job(&path, |options| options.on_error = OnError::Skip)) {
        assert!(found.is_err(), "{error}");
    }
    found.is_ok()
}

/// Puts `bytes` beside the shards of `sample`, and decodes, resumes and replaces that job.
pub fn manifest(folder: &Path, sample: &Path, bytes: &[u8]) -> bool {
    let (input, mut output) = (folder.join("a.txt"), Output::new(folder.join("shards")));
    drop(fs::remove_dir_all(&output.folder));
    fs::create_dir(&output.folder).unwrap();
    for file in fs::read_dir(sample).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), output.folder.join(file.file_name())).unwrap();
    }
    let bystander = output.folder.join("notes");
    fs::write(output.folder.join("manifest.json"), bytes).unwrap();
    fs::write(&bystander, "").unwrap();
    fs::write(&input, "hello").unwrap();

    #[cfg(fuzzing)] // It prints, which only the fuzzer can silence.
    corebpe::cli::run([Path::new("corebpe"), Path::new("decode"), &output.folder]);
    let [_, is_replaced] = [Existing::Resume, Existing::Overwrite].map(|existing| {
        output.existing = existing;
        job(&input, |_| ()).write_shards(&output).is_ok()
    });
    assert!(input.exists() && bystander.exists());
    assert!(is_replaced || fs::read(output.folder.join("manifest.json")).unwrap() == bytes);
    is_replaced
}
