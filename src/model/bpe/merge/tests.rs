//! Checks each fast merge against [`merge_plainly`], on random vocabularies.

use fastrand::Rng;

use super::long;
use super::merger::{Merger, merge_plainly};
use crate::definition::Alphabet;
use crate::definition::tokens::Tokens;
use crate::model::bpe::tables::BpeTables;
use crate::sys::simd::{BLOCK, Cpu, vectorized};
use crate::testing::{ALPHABETS, random_vocabulary, text_of};

fn for_each_vocabulary(seed: u64, mut check: impl FnMut(&mut Rng, &[char], &Tokens, &BpeTables)) {
    let mut random = Rng::with_seed(seed);
    for alphabet in ALPHABETS.iter().cycle().take(90) {
        let alphabet: Vec<char> = alphabet.chars().collect();
        let (tokens, merges) = random_vocabulary(&mut random, &alphabet);
        check(
            &mut random,
            &alphabet,
            &tokens,
            &BpeTables::compile(&tokens, &merges, &Alphabet::Bytes).unwrap().1,
        );
    }
}

#[test]
fn a_full_merger_gives_each_piece_its_own_symbols() {
    let (mut merger, mut spliced, mut unspliced) = (Merger::default(), 0, 0);
    for_each_vocabulary(1, |random, alphabet, _, tables| {
        for cpu in Cpu::supported() {
            let mut pieces = Vec::new();
            merger.clear();
            while !merger.is_full() {
                let longest = [3, 10, 40, Merger::MAX_PIECE_BYTES / 4 - 1][random.usize(..4)];
                let piece = text_of(random, alphabet, longest) + "a";
                // What follows a piece must not matter, even if it would merge with it.
                let padded = piece.clone() + &alphabet[0].to_string().repeat(BLOCK);
                vectorized!(cpu, |simd| merger.push(simd, tables, padded.as_bytes(), piece.len()));
                pieces.push(piece);
            }
            vectorized!(cpu, |simd| merger.run(simd, tables));
            for (index, piece) in pieces.iter().enumerate() {
                let (expected, (found, count)) =
                    (merge_plainly(tables, piece.as_bytes()), merger.result(index));
                assert_eq!(found[..count], expected, "{cpu:?}: {piece}");
                assert_eq!(merger.merge_without_lanes(index, tables), expected, "{cpu:?}: {piece}");
                match vectorized!(cpu, |simd| merger.splice_lanes(simd, index)) {
                    Some(_) => spliced += usize::from(merger.pieces[index].lanes.len() > 1),
                    None => unspliced += 1,
                }
            }
        }
    });
    assert!(spliced > 100 && unspliced > 10, "{spliced} spliced, and {unspliced} not");
}

#[test]
fn long_pieces_are_spliced_exactly() {
    let mut merger = Merger::default();
    for_each_vocabulary(2, |random, alphabet, tokens, tables| {
        let repeated = text_of(random, alphabet, 5).repeat(random.usize(..2_000));
        let piece = text_of(random, alphabet, 4_000) + &repeated + &text_of(random, alphabet, 50);
        let expected = merge_plainly(tables, piece.as_bytes());
        for cpu in Cpu::supported() {
            let found = long::merge(cpu, tokens, tables, &mut merger, piece.as_bytes());
            assert!(found.unwrap() == expected, "{cpu:?}: {piece}");
        }
    });
}

#[test]
fn bytes_that_are_not_utf8_are_spliced_exactly() {
    for_each_vocabulary(3, |random, alphabet, tokens, tables| {
        let mut piece = text_of(random, alphabet, 4_000).into_bytes();
        piece.retain(|_| random.u8(..) > 10);
        let expected = merge_plainly(tables, &piece);
        assert!(long::merge_any_bytes(tokens, tables, &piece).unwrap() == expected);
    });
}
