//! Every parser, on seeded mutations of good input. None may panic or hang, and whatever loads must
//! then work. `COREBPE_FUZZ_ROUNDS` makes a run longer.

use corebpe::CoreBPE;
use fastrand::Rng;

use crate::elsewhere::assert_reloads;
use crate::{PATTERN, data, parsers};

const PIECES: [&[u8]; 20] = [
    b"\"",
    b"\\",
    b"\n",
    b"\r\n",
    b" ",
    b",",
    b"[",
    b"]",
    b"{",
    b"}",
    b"null",
    b"true",
    b"-1",
    b"0",
    b"99999999999",
    b"\\ud800",
    b"\xff",
    b"\0",
    b"\xef\xbb\xbf",
    b"\x80\x80\x01",
];

/// Calls `try_it` on mutations of `good`, and checks that some were accepted and some refused.
pub fn mutations(good: &[u8], rounds: usize, mut try_it: impl FnMut(&[u8]) -> bool) {
    let scale = std::env::var("COREBPE_FUZZ_ROUNDS").map_or(1, |scale| scale.parse().unwrap());
    let (mut random, mut accepted) = (Rng::with_seed(good.len() as u64), 0);
    assert!(try_it(good));
    for _ in 0..rounds * scale {
        let mut bytes = good.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=bytes.len());
            let end = bytes.len().min(at + random.usize(..3).pow(random.u32(1..5)));
            let from = random.usize(..good.len());
            let new = match random.u8(..4) {
                0 => PIECES[random.usize(..PIECES.len())].to_vec(),
                1 => (at..end).map(|_| random.u8(..) >> random.u8(..8)).collect(),
                2 => good[from..good.len().min(from + random.usize(..12))].to_vec(),
                _ => Vec::new(),
            };
            bytes.splice(at..end, new);
        }
        accepted += usize::from(try_it(&bytes));
    }
    assert!(0 < accepted && accepted < rounds * scale, "{accepted} were accepted");
}

/// Exercises each mutation that loads, and then loads their stored forms in another process.
fn tokenizers(good: &[u8], rounds: usize, load: impl Fn(&[u8]) -> corebpe::Result<CoreBPE>) {
    let mut loaded = Vec::new();
    mutations(good, rounds, |bytes| load(bytes).map(|bpe| loaded.push(bpe)).is_ok());
    loaded.iter().for_each(parsers::exercise);
    assert_reloads(&loaded);
}

fn through_a_file(
    good: &[u8],
    rounds: usize,
    load: impl Fn(&std::path::Path) -> corebpe::Result<CoreBPE>,
) {
    let file = tempfile::NamedTempFile::new().unwrap();
    tokenizers(good, rounds, |bytes| {
        std::fs::write(&file, bytes).unwrap();
        load(file.path())
    });
}

#[test]
fn rank_files() {
    let good = b"YQ== 0\nYg== 1\nIA== 2\nYWI= 3\nYWJi 4\n";
    through_a_file(good, 1500, |path| CoreBPE::from_rank_file_with(path, [("<s>", 9)], PATTERN));
}

#[test]
fn stored_tokenizers_whose_checksum_is_right() {
    let older = ["v1/saved", "v2/characters", "v2/scored", "v3/model", "v4/verbatim", "v5/model"];
    for name in older.into_iter().chain(["v6/word_piece", "v6/unigram", "v6/rounded"]) {
        let stored = std::fs::read(data(name).with_extension("corebpe")).unwrap();
        mutations(&stored[..stored.len() - 32], 3000, parsers::stored_form);
    }
}

#[test]
fn tokenizer_json() {
    for name in ["v1/tokenizer.json", "v2/characters.json", "v6/word_piece.json", "v6/unigram.json"]
    {
        let good = std::fs::read(data(name)).unwrap();
        tokenizers(&good, 4000, |bytes| CoreBPE::from_tokenizer_json(bytes));
    }
}

#[test]
fn sentencepiece_models() {
    for name in ["v2/scored.model", "v6/rounded.model"] {
        through_a_file(&std::fs::read(data(name)).unwrap(), 3000, |path| CoreBPE::from_file(path));
    }
}

#[test]
fn character_maps() {
    let (good, folder) =
        (std::fs::read(data("v6/character.map")).unwrap(), tempfile::tempdir().unwrap());
    mutations(&good, 1000, |map| {
        parsers::character_map(folder.path(), &data("v6/rounded.model"), map)
    });
}

#[test]
fn vocab_txt() {
    through_a_file(b"[PAD]\n[UNK]\n[CLS]\n[SEP]\na\nab\n##b\n", 1500, |path| {
        CoreBPE::from_file(path)
    });
}

#[test]
fn gguf_headers() {
    let size = |size: usize| (size as u64).to_le_bytes().to_vec();
    let text = |text: &str| [size(text.len()), text.into()].concat();
    let entry = |key, value: &[&[u8]]| [text(&format!("tokenizer.ggml.{key}")), value.concat()];
    let (number, string, array) = (&[5, 0, 0, 0], &[8, 0, 0, 0], &[9, 0, 0, 0]);
    let tokens = ["a", "b", "ab", "<s>"].map(text).concat();
    let entries = [
        entry("model", &[string, &text("gpt2")]),
        entry("pre", &[string, &text("gpt-2")]),
        entry("tokens", &[array, string, &size(4), &tokens]),
        entry("token_type", &[array, &[0; 4], &size(4), &[1, 1, 1, 3]]),
        entry("merges", &[array, string, &size(1), &text("a b")]),
        entry("bos_token_id", &[number, &[3, 0, 0, 0]]),
    ];
    let start = [b"GGUF\x03\0\0\0".to_vec(), size(0), size(entries.len())];
    let good = [start.concat(), entries.concat().concat()].concat();
    through_a_file(&good, 3000, |path| CoreBPE::from_file(path));
}

#[test]
fn tekken_json() {
    let good = br#"{"config": {"pattern": "\\S+|\\s+", "default_vocab_size": 6, "default_num_special_tokens": 3},
        "vocab": [{"rank": 0, "token_bytes": "YQ=="}, {"rank": 1, "token_bytes": "Yg=="}, {"rank": 2, "token_bytes": "IA=="}],
        "special_tokens": [{"rank": 0, "token_str": "<s>"}]}"#;
    through_a_file(good, 1500, |path| CoreBPE::from_file(path));
}
