//! Compares training with a slow twin, which counts every pair afresh before each merge.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::{Census, Goal, blank, grow};
use crate::definition::{Definition, Model, Rules, patterns};
use crate::engine::{Engine, Runner};
use crate::error::Error;
use crate::pipeline::Origin;
use crate::pipeline::policy::AS_TEXT;
use crate::testing::{ALPHABETS, random_vocabulary, text_of, tricky_text};
use crate::text::Text;

/// Returns the new tokens, and the ids that all the texts end up with.
fn train_plainly(base: &Engine, texts: &[String], goal: Goal) -> (Vec<Vec<u8>>, Vec<u32>) {
    let mut pieces = Vec::new();
    for text in texts {
        let mut add = |piece: &[u8]| {
            pieces.push(base.encode_piece_plainly(piece)?);
            Ok::<_, Error>(())
        };
        base.pipeline.splitter.for_each_piece(text, Origin::Start, &mut add).unwrap();
    }
    let (first_id, mut new) = (base.max_token_id() + 1, Vec::<Vec<u8>>::new());
    while new.len() < goal.new_tokens {
        let mut counts = BTreeMap::new();
        for &pair in pieces.iter().flat_map(|piece| piece.array_windows::<2>()) {
            *counts.entry(pair).or_insert(0) += 1;
        }
        let bytes =
            |id: u32| base.tokens().get(id).unwrap_or_else(|| &new[(id - first_id) as usize]);
        let best = (counts.into_iter())
            .map(|(pair, count)| (count, Reverse(pair), pair.map(bytes).concat()))
            .filter(|(count, _, token)| {
                *count >= goal.min_frequency
                    && token.len() <= goal.max_token_bytes
                    && base.token_id(token).is_none()
            })
            .max();
        let Some((_, Reverse(pair), token)) = best else { break };
        for piece in &mut pieces {
            let mut at = 0;
            while at < piece.len() {
                if piece[at..].starts_with(&pair) {
                    piece.splice(at..at + 2, [first_id + new.len() as u32]);
                }
                at += 1;
            }
        }
        new.push(token);
    }
    (new, pieces.concat())
}

fn check(base: Engine, texts: &[String], random: &mut Rng) {
    let mut goal = Goal::new(&base, random.usize(..60)).unwrap();
    let base = Arc::new(base);
    goal.min_frequency = [0, 1, 2, 5][random.usize(..4)];
    goal.max_token_bytes = [2, 5, 1_000, usize::MAX][random.usize(..4)];
    let census = Census::new(Arc::clone(&base));
    for lot in texts.chunks(random.usize(1..9)) {
        let lot = Vec::from_iter(lot.iter().map(Text::from));
        census.add(&lot, Origin::Start, &AS_TEXT, random.usize(1..4)).unwrap();
    }
    let grown = Engine::compile(grow(&base, census, goal, &Cell::new(0)).unwrap()).unwrap();

    let (tokens, ids) = train_plainly(&base, texts, goal);
    let new = Vec::from_iter(grown.tokens().iter().filter(|&(id, _)| id > base.max_token_id()));
    assert_eq!(Vec::from_iter(new.iter().map(|(_, token)| token.to_vec())), tokens, "{texts:?}");
    let runner = Runner { engine: &grown, cache_bytes: 0 };
    let encoded = texts.iter().flat_map(|text| runner.encode(text, &AS_TEXT).unwrap());
    assert_eq!(Vec::from_iter(encoded), ids, "{texts:?}");
    for (id, token) in new {
        assert_eq!(grown.encode_from_atoms(token).unwrap(), [id], "merging must reach {token:?}");
    }
}

#[test]
fn a_new_vocabulary_is_that_of_the_plain_trainer() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..300 {
        let pattern = ["gpt2", "o200k", "deepseek", r"\S+", r"(?s).+"][random.usize(..5)];
        let texts = Vec::from_iter((0..random.usize(..12)).map(|_| tricky_text(random, 30)));
        check(blank(pattern, &["<end>"][..random.usize(..2)]).unwrap(), &texts, random);
    }
}

#[test]
fn an_extension_is_that_of_the_plain_trainer() {
    let random = &mut Rng::with_seed(2);
    for round in 0..400 {
        let alphabet = Vec::from_iter(ALPHABETS[round % ALPHABETS.len()].chars());
        let (tokens, merges) = random_vocabulary(random, &alphabet);
        let rules = Rules::tiktoken(patterns::GPT2, [("<end>".to_owned(), 5_000)]);
        let texts = Vec::from_iter((0..20).map(|_| text_of(random, &alphabet, 40)));
        let definition = Definition::new(tokens, Model::Bpe(merges), rules).unwrap();
        check(Engine::compile(definition).unwrap(), &texts, random);
    }
}
