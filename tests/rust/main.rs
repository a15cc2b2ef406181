//! The crate through its public API. The comparisons with other libraries are in `tests/python`.

#![cfg(all(feature = "bundled", feature = "parquet"))]

mod batches;
mod chats;
mod corpus;
mod decoding;
mod elsewhere;
mod fuzz;
mod parsers;
mod rank_files;
mod services;
mod storing;
mod training;

use corebpe::CoreBPE;

const PATTERN: &str = r"\S+|\s+";

fn data(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// Sparse ranks that start above 0, and two special tokens with one id.
fn tiny() -> CoreBPE {
    let ranks = [("a", 5), ("b", 6), (" ", 9), ("ab", 70), ("abb", 1000)];
    CoreBPE::new(ranks, [("<end>", 2000), ("<stop>", 2000)], PATTERN).unwrap()
}

/// Words of several scripts, in any order, with some runs.
fn random_text(random: &mut fastrand::Rng, words: usize) -> String {
    let atoms =
        ["the", " of", " Word", "'s", " ", "\n", ";\n//", "123", "中文", "，", "e\u{301}", "🦀"];
    let mut word =
        |_| atoms[random.usize(..atoms.len())].repeat(1 + random.usize(..200) / 197 * 50);
    (0..words).map(&mut word).collect()
}

fn message<T: std::fmt::Debug>(result: corebpe::Result<T>) -> String {
    result.unwrap_err().to_string()
}
