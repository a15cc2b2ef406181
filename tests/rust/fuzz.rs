//! Every parser, on seeded mutations of good input. None may panic or hang, and whatever loads must
//! then work. `COREBPE_FUZZ_ROUNDS` makes a run longer.

use corebpe::{CoreBPE, Side, SpecialPolicy};
use fastrand::Rng;
use sha2::{Digest, Sha256};

use crate::{PATTERN, data};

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

fn exercise(loaded: corebpe::Result<CoreBPE>) -> bool {
    let Ok(bpe) = loaded else { return false };
    assert_eq!(CoreBPE::from_bytes(&bpe.to_bytes()).unwrap(), bpe);
    for text in ["ab abb", " ａb-b1 <s> e\u{301}\n", ""] {
        let policy = SpecialPolicy::ALLOW;
        let Ok(ids) = bpe.encode(text, &policy) else { continue };
        bpe.decode_bytes(&ids).unwrap();
        let (same, spans) = bpe.encode_with_offsets(text, &policy).unwrap();
        assert!(same == ids && spans.len() == ids.len());
        assert!(spans.into_iter().all(|span| text.get(span).is_some()));
        drop((bpe.chunks(text, 2, 1, &policy), bpe.truncate(text, 2, Side::Left, &policy)));
        drop(bpe.encode_with_unstable(text, &policy));
    }
    true
}

fn through_a_file(
    good: &[u8],
    rounds: usize,
    load: impl Fn(&std::path::Path) -> corebpe::Result<CoreBPE>,
) {
    let file = tempfile::NamedTempFile::new().unwrap();
    mutations(good, rounds, |bytes| {
        std::fs::write(&file, bytes).unwrap();
        exercise(load(file.path()))
    });
}

#[test]
fn rank_files() {
    let good = b"YQ== 0\nYg== 1\nIA== 2\nYWI= 3\nYWJi 4\n";
    through_a_file(good, 1500, |path| CoreBPE::from_rank_file_with(path, [("<s>", 9)], PATTERN));
}

#[test]
fn stored_tokenizers_whose_checksum_is_right() {
    let stored = std::fs::read(data("v1/saved.corebpe")).unwrap();
    mutations(&stored[..stored.len() - 32], 3000, |body| {
        exercise(CoreBPE::from_bytes(&[body, &Sha256::digest(body)].concat()))
    });
}

#[test]
fn tokenizer_json() {
    let good = std::fs::read(data("v1/tokenizer.json")).unwrap();
    mutations(&good, 4000, |bytes| exercise(CoreBPE::from_tokenizer_json(bytes)));
}

#[test]
fn tekken_json() {
    let good = br#"{"config": {"pattern": "\\S+|\\s+", "default_vocab_size": 6, "default_num_special_tokens": 3},
        "vocab": [{"rank": 0, "token_bytes": "YQ=="}, {"rank": 1, "token_bytes": "Yg=="}, {"rank": 2, "token_bytes": "IA=="}],
        "special_tokens": [{"rank": 0, "token_str": "<s>"}]}"#;
    through_a_file(good, 1500, |path| CoreBPE::from_file(path));
}
