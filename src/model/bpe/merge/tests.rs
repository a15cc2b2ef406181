//! Checks each fast merge against [`merge_plainly`], on random vocabularies.

use fastrand::Rng;

use super::long;
use super::merger::{Merger, merge_plainly};
use crate::definition::Alphabet;
use crate::definition::merges::Merges;
use crate::definition::tokens::{Tokens, TokensBuilder};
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
                let (expected, range) =
                    (merge_plainly(tables, piece.as_bytes()), merger.range(index));
                let found = &merger.merged().0[range.start.into()..range.end.into()];
                assert_eq!(found, expected, "{cpu:?}: {piece}");
                let (found, lanes) =
                    vectorized!(cpu, |simd| merger.second_opinion(simd, tables, index));
                assert_eq!(found, expected, "{cpu:?}: {piece}");
                spliced += usize::from(lanes > Some(1));
                unspliced += usize::from(lanes.is_none());
            }
        }
    });
    assert!(spliced > 100 && unspliced > 10, "{spliced} spliced, and {unspliced} not");
}

/// A vocabulary of a few dozen characters and some short words, like those of real models. Some of its
/// characters are broken, and some of its tokens take a byte of a neighbour.
fn vocabulary_with_seams(random: &mut Rng, alphabet: &[char]) -> Tokens {
    let mut tokens: Vec<Vec<u8>> = (0..=255).map(|byte| vec![byte]).collect();
    let mut add = |token: &[u8]| {
        tokens.extend((!tokens.iter().any(|old| old == token)).then(|| token.to_vec()))
    };
    for character in &alphabet[random.usize(..2)..] {
        let bytes = character.to_string().into_bytes();
        (2..=bytes.len()).for_each(|len| add(&bytes[..len]));
    }
    for _ in 0..random.usize(..300) {
        let word = text_of(random, alphabet, 4).into_bytes();
        (6..=word.len()).step_by(3).for_each(|len| add(&word[..len]));
        word.get(random.usize(..40)..)
            .filter(|_| word.len() > 3)
            .inspect(|rest| add(&rest[..rest.len().min(2)]));
    }
    tokens.retain(|token| !token.is_empty());
    for _ in 0..random.usize(..20) {
        let [a, b] = [(); 2].map(|()| random.usize(256..tokens.len()));
        tokens.swap(a, b);
    }
    let mut builder = TokensBuilder::default();
    tokens.iter().zip(0..).for_each(|(token, id)| builder.push(token, id, 0).unwrap());
    builder.finish().unwrap()
}

#[test]
fn parts_between_seams_merge_as_the_whole_piece_does() {
    let (mut random, mut merger, mut early) = (Rng::with_seed(4), Merger::default(), 0);
    let alphabet = Vec::from_iter(('一'..).step_by(29).take(30).chain(['あ', '가', 'a']));
    for _ in 0..200 {
        let tokens = vocabulary_with_seams(&mut random, &alphabet);
        let tables = BpeTables::compile(&tokens, &Merges::ByRank, &Alphabet::Bytes).unwrap().1;
        for cpu in Cpu::supported().cycle().take(60) {
            let piece = text_of(&mut random, &alphabet, 70) + "一";
            let found = long::merge(cpu, &tokens, &tables, &mut merger, piece.as_bytes()).unwrap();
            assert_eq!(found, merge_plainly(&tables, piece.as_bytes()), "{cpu:?}: {piece}");
            early += merger.merged_at_links();
        }
    }
    assert!(early > 3_000, "only {early} parts of two were merged without a lane");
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
