//! The stored form, the fingerprint, and which loaders use the table cache.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use corebpe::{CoreBPE, SpecialPolicy};

use crate::elsewhere::assert_reloads;
use crate::{PATTERN, data, message, tiny};

#[test]
fn every_way_of_storing_round_trips() {
    fn shareable<T: Clone + Send + Sync + 'static>(value: T) -> T {
        value
    }
    let folder = tempfile::tempdir().unwrap();
    let every_part = CoreBPE::from_file(data("v1/tokenizer.json")).unwrap();
    let all = [shareable(tiny()), every_part, CoreBPE::from_name("qwen").unwrap()];
    assert_reloads(&all);
    for bpe in all {
        bpe.save(folder.path().join("saved")).unwrap();
        assert!(fs::read(folder.path().join("saved")).unwrap() == bpe.to_bytes());
    }
    assert!(message(tiny().save(folder.path().join("no/such/folder"))).contains("folder"));
}

#[test]
fn the_fingerprint_changes_exactly_when_the_definition_does() {
    let make = |ranks: &[(&str, u32)], special, pattern| {
        CoreBPE::new(ranks.iter().copied(), [special], pattern).unwrap().fingerprint()
    };
    let (ranks, special) = ([("a", 0), ("b", 1)], ("<s>", 2));
    let all = [
        make(&ranks, special, PATTERN),
        make(&[("a", 1), ("b", 0)], special, PATTERN),
        make(&[("a", 0), ("c", 1)], special, PATTERN),
        make(&ranks, ("<t>", 2), PATTERN),
        make(&ranks, ("<s>", 3), PATTERN),
        make(&ranks, special, "."),
    ];
    assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len());
    assert_eq!(make(&[("b", 1), ("a", 0)], special, PATTERN), all[0]);
    assert_eq!(tiny().with_threads(3).with_cache_bytes(0).to_bytes(), tiny().to_bytes());
}

#[test]
fn damage_anywhere_is_noticed() {
    let stored = tiny().to_bytes();
    for at in 0..stored.len() {
        let mut changed = stored.clone();
        changed[at] ^= 1;
        for damaged in [&changed, &stored[..at]] {
            let found = message(CoreBPE::from_bytes(damaged));
            assert!(found.contains("is damaged") || found.contains("not a saved"), "{found}");
        }
    }
}

/// The fixture has every part of the format, and was saved from the `tokenizer.json` beside it.
#[test]
fn a_tokenizer_saved_by_the_first_release_opens() {
    let saved = CoreBPE::from_file(data("v1/saved.corebpe")).unwrap();
    let source = CoreBPE::from_file(data("v1/tokenizer.json")).unwrap();
    assert!(saved.vocabulary().eq(source.vocabulary()) && saved.template() == source.template());
    assert_eq!(saved.encode("ａb-b1 <s>", &SpecialPolicy::ALLOW).unwrap(), [3, 2, 3, 1, 3, 4, 6]);
}

/// Between them, the fixtures have the parts that version 2 added. The ids are those that tokenizers
/// and sentencepiece give for the file that each was saved from.
#[test]
fn tokenizers_saved_in_version_2_open() {
    let fixtures: [(&str, &str, &[u32]); 3] = [
        ("characters.json", "Ａb  abb-c1 <s>", &[2, 5, 6, 7, 4, 2, 0, 2, 4, 5, 2, 1]),
        (
            "suffixed.json",
            "Ａb  abb-c1",
            &[171, 120, 94, 321, 476, 220, 64, 65, 321, 268, 322, 272],
        ),
        ("scored.model", "Ａb  abb-c1", &[6, 0, 8, 4, 8, 0, 9]),
    ];
    for (source, text, ids) in fixtures {
        let source = data("v2").join(source);
        let saved = CoreBPE::from_file(source.with_extension("corebpe")).unwrap();
        assert_eq!(saved.encode(text, &SpecialPolicy::ALLOW).unwrap(), ids);
        assert_eq!(saved, CoreBPE::from_file(source).unwrap());
    }
}

#[test]
fn a_tokenizer_saved_in_version_5_opens() {
    let saved = CoreBPE::from_file(data("v5/model.corebpe")).unwrap();
    assert_eq!(saved.to_bytes()[8], 5);
    assert_eq!(saved, CoreBPE::from_file(data("v5/model")).unwrap());
}

/// The ids and the texts are those that tokenizers and sentencepiece give for the sources.
#[test]
fn tokenizers_saved_in_version_6_open() {
    let fixtures: [(&str, &[u32], &str); 3] = [
        ("word_piece.json", &[0, 4, 5, 7, 8, 9, 9, 6, 4], "[UNK] abb - b11 e ab"),
        ("unigram.json", &[5, 2, 0, 4, 6, 0, 2, 7, 5], "ab <unk>bbb<unk> e ab"),
        ("rounded.model", &[4, 10, 0, 6, 6, 3, 6, 10, 9, 4], "ab  \u{2047} bb-bb é ab"),
    ];
    for (source, ids, decoded) in fixtures {
        let source = data("v6").join(source);
        let saved = CoreBPE::from_file(source.with_extension("corebpe")).unwrap();
        assert_eq!(saved.encode_ordinary("ａb  Abb-b11 e\u{301}\nab").unwrap(), ids);
        assert_eq!((saved.decode(ids).unwrap().as_str(), saved.to_bytes()[8]), (decoded, 6));
        assert_eq!(saved, CoreBPE::from_file(source).unwrap());
        assert!(message(saved.encode_bytes(b"a\xff")).contains("only a BPE"));
    }
}

/// Manifests and caches hold these, so they must never change.
#[test]
fn bundled_fingerprints_are_those_of_the_first_release() {
    let listed = fs::read_to_string(data("v1/fingerprints.txt")).unwrap();
    assert_eq!(listed.lines().count(), 8);
    for (name, sum) in listed.lines().filter_map(|line| line.split_once(' ')) {
        assert_eq!(CoreBPE::from_name(name).unwrap().fingerprint().to_string(), sum);
    }
}

const LOADER: &str = "COREBPE_TEST_LOADER";
const FOLDER: &str = "COREBPE_TEST_FOLDER";

/// Whether `loader` leaves anything in an empty table cache. It runs in a process of its own.
fn fills_cache(loader: &str, folder: &Path) -> bool {
    let cache = folder.join("cache of ".to_owned() + loader);
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "storing::load", "--ignored"]).env("COREBPE_CACHE_DIR", &cache);
    let printed = command.env(LOADER, loader).env(FOLDER, folder).output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    cache.exists()
}

#[test]
#[ignore = "this is the other process of `fills_cache`"]
fn load() {
    let folder = PathBuf::from(env::var_os(FOLDER).expect("`fills_cache` sets this"));
    let [saved, json, serialized] =
        ["saved", "tokenizer.json", "serialized"].map(|name| fs::read(folder.join(name)).unwrap());
    let gpt2 = CoreBPE::from_name("gpt2").unwrap();
    let loaded = match &*env::var(LOADER).unwrap() {
        "from_bytes" => CoreBPE::from_bytes(&saved),
        "with_tokens" => CoreBPE::from_bytes(&saved).unwrap().with_tokens(&["<new>"], true),
        "serde" => Ok(serde_json::from_slice(&serialized).unwrap()),
        "from_tokenizer_json" => CoreBPE::from_tokenizer_json(json),
        "new" => CoreBPE::new(gpt2.tokens(), gpt2.special_tokens(), PATTERN),
        "from_bytes_cached" => CoreBPE::from_bytes_cached(&saved),
        "from_tokenizer_json_cached" => CoreBPE::from_tokenizer_json_cached(json),
        "from_file" => CoreBPE::from_file(&folder),
        _ => {
            corebpe::disable_table_cache();
            CoreBPE::from_bytes_cached(&saved).and_then(|_| CoreBPE::from_file(&folder))
        }
    };
    assert_eq!(loaded.unwrap().encode_ordinary("hello").unwrap(), [31373]);
}

#[test]
fn bytes_are_loaded_without_writing_to_disk_unless_the_caller_asks() {
    let (folder, gpt2) = (tempfile::tempdir().unwrap(), CoreBPE::from_name("gpt2").unwrap());
    let folder = folder.path();
    gpt2.export(folder, Default::default()).unwrap();
    gpt2.save(folder.join("saved")).unwrap();
    fs::write(folder.join("serialized"), serde_json::to_vec(&gpt2).unwrap()).unwrap();
    for loader in ["from_bytes", "with_tokens", "serde", "from_tokenizer_json", "new", "disabled"] {
        assert!(!fills_cache(loader, folder), "{loader}");
    }
    for loader in ["from_bytes_cached", "from_tokenizer_json_cached", "from_file"] {
        assert!(fills_cache(loader, folder), "{loader}");
    }
}
