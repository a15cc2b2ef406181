//! Checks the whole fast path against a naive encoder that shares no BPE table with it.

use std::collections::HashMap;
use std::ops::Range;

use fastrand::Rng;

use super::bundled;
use super::compiled::Engine;
use super::encoder::Encoder;
use crate::bpe::tables::Tables;
use crate::definition::merges::Merges;
use crate::definition::{Definition, Rules, patterns};
use crate::error::Error;
use crate::pipeline::Piece;
use crate::pipeline::policy::AS_TEXT;
use crate::pipeline::unicode::normalize;
use crate::sys::simd::Cpu;
use crate::testing::{ALPHABETS, random_vocabulary, text_of, tricky_text};
use crate::text::Text;

/// BPE straight from its definition, on byte strings.
struct Naive {
    ids: HashMap<Vec<u8>, u32>,
    listed: Option<HashMap<[u32; 2], usize>>,
    whole_pieces_first: bool,
}

impl Naive {
    fn new(definition: &Definition) -> Self {
        let listed = match &definition.merges {
            Merges::ByRank => None,
            Merges::Listed { pairs, .. } => Some(pairs.iter().copied().zip(0..).collect()),
        };
        let ids = definition.tokens.iter().map(|(id, token)| (token.to_vec(), id)).collect();
        Self { ids, listed, whole_pieces_first: definition.merges.whole_pieces_first() }
    }

    fn priority(&self, piece: &[u8], [start, middle, end]: [usize; 3]) -> Option<usize> {
        let id = |range: Range<usize>| self.ids.get(&piece[range]).copied();
        match &self.listed {
            None => id(start..end).map(|id| id as usize),
            Some(listed) => listed.get(&[id(start..middle)?, id(middle..end)?]).copied(),
        }
    }

    fn encode_piece(&self, piece: &[u8]) -> Vec<u32> {
        if let Some(&id) = self.ids.get(piece).filter(|_| self.whole_pieces_first) {
            return vec![id];
        }
        let mut bounds: Vec<usize> = (0..=piece.len()).collect();
        let priority = |bounds: &[usize], i: usize| {
            let pair = bounds[i..].first_chunk();
            pair.and_then(|&pair| self.priority(piece, pair)).unwrap_or(usize::MAX)
        };
        let mut priorities: Vec<usize> = (0..piece.len()).map(|i| priority(&bounds, i)).collect();
        while let Some(&best) = priorities.iter().min().filter(|&&best| best < usize::MAX) {
            let at = priorities.iter().position(|&priority| priority == best).unwrap();
            bounds.remove(at + 1);
            priorities.remove(at + 1);
            (at.saturating_sub(1)..=at).for_each(|i| priorities[i] = priority(&bounds, i));
        }
        bounds.array_windows().map(|&[start, end]| self.ids[&piece[start..end]]).collect()
    }

    fn encode(&self, engine: &Engine, text: &str) -> Vec<u32> {
        let mut ids = Vec::new();
        let mut encode = |piece: Piece<'_>| {
            ids.extend(self.encode_piece(piece.text.as_bytes()));
            Ok::<_, Error>(())
        };
        let normalized = normalize(engine.pipeline.normalizer, text).unwrap();
        engine.pipeline.splitter.for_each_piece(&normalized, &mut encode).unwrap();
        ids
    }
}

fn encode(engine: &Engine, encoder: &mut Encoder, text: &str) -> Vec<u32> {
    let mut ids = Vec::new();
    encoder.encode(engine, text, &AS_TEXT, &mut ids).unwrap();
    ids
}

/// Checks `texts` on every back end. Each text is encoded twice, so that cache hits are tested too.
fn check(engine: &Engine, texts: &[String], cache_bytes: usize) {
    let naive = Naive::new(&engine.definition);
    let expected: Vec<_> = texts.iter().map(|text| naive.encode(engine, text)).collect();
    for cpu in Cpu::supported() {
        let mut encoder = Encoder::new(cpu);
        encoder.select_cache(engine, cache_bytes);
        for (text, expected) in texts.iter().zip(&expected).cycle().take(2 * texts.len()) {
            assert_eq!(&encode(engine, &mut encoder, text), expected, "{cpu:?} on {text:?}");
        }
    }
}

fn random_engine(random: &mut Rng, alphabet: &[char]) -> Engine {
    let (tokens, merges) = random_vocabulary(random, alphabet);
    let pattern = [patterns::O200K, patterns::GPT2, r"[^ ]+| "][random.usize(..3)];
    let definition = Definition::new(tokens, merges, Rules::tiktoken(pattern, [])).unwrap();
    let tables = Tables::compile(&definition.tokens, &definition.merges).unwrap();
    Engine::new(definition, tables).unwrap()
}

#[test]
fn random_vocabularies_with_odd_rank_orders_encode_as_defined() {
    let mut random = Rng::with_seed(6);
    for round in 0..900 {
        let alphabet: Vec<char> = ALPHABETS[round % ALPHABETS.len()].chars().collect();
        let engine = random_engine(&mut random, &alphabet);
        let longest = if round % 10 == 0 { 6_000 } else { 300 };
        let lengths = [3, 8, 8, 20, 20, 50, 100, longest];
        let texts = lengths.map(|len| text_of(&mut random, &alphabet, len));
        check(&engine, &texts, [0, 64, 1024, 1 << 20][random.usize(..4)]);
    }
}

#[test]
fn bundled_vocabularies_encode_as_defined_with_any_cache_size() {
    let mut random = Rng::with_seed(7);
    for (name, cache_bytes) in bundled::names().zip([0, 64, 4096, 1 << 20].into_iter().cycle()) {
        let texts: Vec<_> = (0..1_500).map(|_| tricky_text(&mut random, 80)).collect();
        check(&bundled::engine(name).unwrap(), &texts, cache_bytes);
    }
}

#[test]
fn spans_encode_to_the_ids_of_the_whole() {
    let mut random = Rng::with_seed(8);
    let engine = bundled::engine("qwen").unwrap();
    let mut encoder = Encoder::new(Cpu::fastest());
    encoder.select_cache(&engine, 0);
    for _ in 0..20_000 {
        let text = tricky_text(&mut random, 30);
        let spans = engine.pipeline.spans(Text::from(&text), 0..text.len(), 1);
        let in_spans: Vec<_> =
            spans.flat_map(|span| encode(&engine, &mut encoder, &text[span])).collect();
        assert_eq!(in_spans, encode(&engine, &mut encoder, &text), "{text:?}");
    }
}
