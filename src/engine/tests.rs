//! Checks the whole fast path against a naive encoder that shares no BPE table with it.

use std::collections::HashMap;

use fastrand::Rng;

use super::bundled;
use super::encoder::Encoder;
use super::engine::Engine;
use crate::definition::merges::Merges;
use crate::definition::model::{Unigram, WordPiece};
use crate::definition::{AddedToken, Alphabet, Definition, Model, Rules, patterns};
use crate::error::Error;
use crate::pipeline::Origin;
use crate::pipeline::policy::{AS_TEXT, SpecialPolicy};
use crate::sys::simd::Cpu;
use crate::testing::{
    ALPHABETS, random_character_definition, random_unmerged_definition, random_vocabulary, text_of,
    tricky_text,
};
use crate::text::Text;

/// BPE straight from its definition, on byte strings.
struct Naive<'a> {
    definition: &'a Definition,
    merges: &'a Merges,
    ids: HashMap<&'a [u8], u32>,
    listed: HashMap<[u32; 2], usize>,
}

impl<'a> Naive<'a> {
    fn new(definition: &'a Definition) -> Self {
        let Model::Bpe(merges) = &definition.model else { unreachable!() };
        let listed = match merges {
            Merges::Listed { pairs, .. } => pairs.iter().copied().zip(0..).collect(),
            _ => HashMap::new(),
        };
        let ids = definition.tokens.iter().map(|(id, token)| (token, id)).collect();
        Self { definition, merges, ids, listed }
    }

    fn priority(&self, piece: &[u8], [start, middle, end]: [usize; 3]) -> Option<usize> {
        let id = |start: usize, end: usize| self.ids.get(&piece[start..end]).copied();
        match self.merges {
            Merges::ByRank => id(start, end).map(|id| id as usize),
            Merges::ByScore(priorities) => Some(priorities[id(start, end)? as usize] as usize),
            Merges::Listed { .. } => {
                self.listed.get(&[id(start, middle)?, id(middle, end)?]).copied()
            }
        }
    }

    /// The ids of a merged part. It has `None` if it is an unknown atom.
    fn ids_of(&self, part: &[u8]) -> Option<Vec<u32>> {
        let bytes = || part.chunks(1).map(|byte| self.ids.get(byte).copied()).collect();
        self.ids.get(part).map(|&id| vec![id]).or_else(bytes)
    }

    fn encode_piece(&self, piece: &[u8]) -> Vec<u32> {
        let (merges, rules) = (self.merges, &self.definition.rules);
        if let Some(&id) = self.ids.get(piece).filter(|_| merges.whole_pieces_first()) {
            return vec![id];
        }
        let is_kept = |atom: &&[u8]| rules.unknown.is_some() || self.ids_of(atom).is_some();
        let atoms: Vec<_> = rules.alphabet.atoms(piece).filter(is_kept).collect();
        let (piece, mut bounds) = (atoms.concat(), vec![0]);
        atoms.iter().for_each(|atom| bounds.push(bounds[bounds.len() - 1] + atom.len()));

        let priority = |bounds: &[usize], i: usize| {
            let pair = bounds[i..].first_chunk();
            pair.and_then(|&pair| self.priority(&piece, pair)).unwrap_or(usize::MAX)
        };
        let mut priorities: Vec<usize> = (0..atoms.len()).map(|i| priority(&bounds, i)).collect();
        while let Some(&best) = priorities.iter().min().filter(|&&best| best < usize::MAX) {
            let at = priorities.iter().position(|&priority| priority == best).unwrap();
            bounds.remove(at + 1);
            priorities.remove(at + 1);
            (at.saturating_sub(1)..=at).for_each(|i| priorities[i] = priority(&bounds, i));
        }
        let parts = bounds.array_windows().map(|&[start, end]| self.ids_of(&piece[start..end]));
        let mut parts: Vec<_> = parts.collect();
        parts.dedup_by(|a, b| a.is_none() && b.is_none() && rules.unknown.unwrap().fuses);
        parts
            .into_iter()
            .flat_map(|ids| ids.unwrap_or_else(|| vec![rules.unknown.unwrap().id]))
            .collect()
    }

    /// Seams play no part here: each stretch of a SentencePiece-style text is merged whole.
    fn encode(&self, engine: &Engine, text: &str) -> Vec<u32> {
        let (mut ids, splitter) = (Vec::new(), &engine.pipeline.splitter);
        let mut encode = |piece: &[u8]| {
            ids.extend(self.encode_piece(piece));
            Ok::<_, Error>(())
        };
        let text = engine.pipeline.normalizer.normalize(text, Origin::Start).unwrap();
        match &self.definition.rules.alphabet {
            alphabet @ Alphabet::Characters { .. } => {
                splitter.for_each_stretch(&text, Origin::Start, &mut |stretch| {
                    encode(alphabet.unmarked(stretch.text).as_bytes())
                })
            }
            _ => splitter.for_each_piece(&text, Origin::Start, &mut |piece| encode(piece)),
        }
        .unwrap();
        ids
    }
}

fn encode(engine: &Engine, encoder: &mut Encoder, text: &str, origin: Origin) -> Vec<u32> {
    let mut ids = Vec::new();
    encoder.encode(engine, text, origin, &AS_TEXT, &mut ids).unwrap();
    ids
}

/// Checks `texts` on every back end. Each text is encoded four times: when it is new, when the log has
/// its pieces, when a front lacks them, and when the front has them.
fn check(engine: &Engine, texts: &[String], cache_bytes: usize) {
    let naive = Naive::new(&engine.definition);
    check_by(|text| naive.encode(engine, text), engine, texts, cache_bytes);
}

fn check_by(
    right: impl Fn(&str) -> Vec<u32>,
    engine: &Engine,
    texts: &[String],
    cache_bytes: usize,
) {
    let expected: Vec<_> = texts.iter().map(|text| right(text)).collect();
    for cpu in Cpu::supported() {
        let mut encoder = Encoder::new(cpu);
        encoder.select_cache(engine, cache_bytes);
        for pass in 0..4 {
            if pass == 2 {
                encoder.earn_front();
            }
            for (text, expected) in texts.iter().zip(&expected) {
                let found = encode(engine, &mut encoder, text, Origin::Start);
                assert_eq!(&found, expected, "{cpu:?} in pass {pass} on {text:?}");
            }
        }
    }
}

fn random_engine(random: &mut Rng, alphabet: &[char]) -> Engine {
    let (tokens, merges) = random_vocabulary(random, alphabet);
    let pattern = [patterns::O200K, patterns::GPT2, r"[^ ]+| "][random.usize(..3)];
    compile(Definition::new(tokens, Model::Bpe(merges), Rules::tiktoken(pattern, [])).unwrap())
}

fn compile(definition: Definition) -> Engine {
    Engine::compile(definition).unwrap()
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

fn check_spans(engine: &Engine, texts: impl Iterator<Item = String>) -> usize {
    let (mut encoder, mut cuts) = (Encoder::new(Cpu::fastest()), 0);
    encoder.select_cache(engine, 0);
    for text in texts {
        let mut in_spans = Vec::new();
        for span in engine.pipeline.spans(Text::from(&text), 0..text.len(), 1) {
            cuts += usize::from(span.start > 0);
            let origin = Origin::Start.at(span.start);
            in_spans.extend(encode(engine, &mut encoder, &text[span], origin));
        }
        let rules = &engine.definition.rules;
        assert_eq!(
            in_spans,
            encode(engine, &mut encoder, &text, Origin::Start),
            "{text:?}, {rules:?}"
        );
    }
    cuts
}

#[test]
fn spans_encode_to_the_ids_of_the_whole() {
    let mut random = Rng::with_seed(8);
    let texts = (0..20_000).map(|_| tricky_text(&mut random, 30));
    assert!(check_spans(&bundled::engine("qwen").unwrap(), texts) > 10_000);
}

#[test]
fn rough_spans_end_only_at_cuts_and_find_some_after_a_long_piece() {
    let pipeline = &bundled::engine("qwen").unwrap().pipeline;
    for run in [10, 16_383, 16_384, 16_385, 50_000] {
        let text = "a".repeat(run) + &" word".repeat(2_000);
        let ends = pipeline.rough_spans(Text::from(&text), 0..text.len(), 1).map(|span| span.end);
        let cuts = Vec::from_iter(ends.filter(|&end| end < text.len()));
        assert!(cuts.len() > 1_500 && cuts.iter().all(|&cut| text[cut..].starts_with(' ')));
    }
}

#[test]
fn the_parts_between_tokens_are_normalized_as_they_would_be_alone() {
    let (engine, mut random) = (bundled::engine("qwen").unwrap(), Rng::with_seed(15));
    let id = engine.pipeline.added.special_id("<|endoftext|>").unwrap();
    let mut encoder = Encoder::new(Cpu::fastest());
    encoder.select_cache(&engine, 0);
    for _ in 0..5_000 {
        let (parts, mut found) = ([(); 3].map(|()| tricky_text(&mut random, 4)), Vec::new());
        let text = parts.join("<|endoftext|>");
        encoder.encode(&engine, &text, Origin::Start, &SpecialPolicy::ALLOW, &mut found).unwrap();
        let alone = parts.map(|part| encode(&engine, &mut encoder, &part, Origin::Start));
        assert_eq!(found, alone.join(&id), "{text:?}");
    }
}

#[test]
fn character_vocabularies_with_ties_and_unknown_characters_encode_as_defined() {
    let mut random = Rng::with_seed(13);
    for round in 0..600 {
        let (definition, alphabet) = random_character_definition(&mut random, round);
        let longest = if round % 10 == 0 { 3_000 } else { 300 };
        let texts =
            [3, 8, 8, 20, 20, 50, 100, longest].map(|len| text_of(&mut random, &alphabet, len));
        check(&compile(definition), &texts, [0, 1024, 1 << 20][random.usize(..3)]);
    }
}

#[test]
fn spans_of_a_character_vocabulary_get_no_second_prefix_and_lose_none() {
    let (mut random, mut cuts) = (Rng::with_seed(14), 0);
    for round in 0..600 {
        let (mut definition, mut alphabet) = random_character_definition(&mut random, round);
        let [normalized, lstrip, rstrip] = [(); 3].map(|()| random.bool());
        let token = AddedToken {
            id: 10_000,
            text: "#".into(),
            normalized,
            lstrip,
            rstrip,
            ..AddedToken::default()
        };
        definition.rules.added.push(token);
        alphabet.extend(['#', '\n']);
        let texts = (0..30).map(|_| text_of(&mut random, &alphabet, 30));
        cuts += check_spans(&compile(definition), texts);
    }
    assert!(cuts > 10_000);
}

fn naive_word_piece(model: &WordPiece, ids: &HashMap<&[u8], u32>, piece: &str) -> Option<Vec<u32>> {
    let (mut found, mut rest) = (Vec::new(), piece);
    while !rest.is_empty() && piece.chars().count() <= model.max_characters as usize {
        let prefix = if found.is_empty() { "" } else { &model.prefix };
        let id = |end| Some((end, *ids.get(format!("{prefix}{}", rest.get(..end)?).as_bytes())?));
        let (end, id) = (1..=rest.len().min(40)).rev().find_map(id)?;
        found.push(id);
        rest = &rest[end..];
    }
    rest.is_empty().then_some(found)
}

/// Works back from each end, where the real search works on from each start.
fn naive_unigram(model: &Unigram, ids: &HashMap<&[u8], u32>, piece: &str) -> Vec<u32> {
    let bounds = Vec::from_iter(piece.char_indices().map(|(at, _)| at).chain([piece.len()]));
    let mut best = vec![(0.0, 0, 0)];
    for end in 1..bounds.len() {
        let ways = (end.saturating_sub(10)..end).filter_map(|start| {
            let id = ids.get(&piece.as_bytes()[bounds[start]..bounds[end]]);
            let known = id.map(|&id| (model.scores[id as usize], id));
            let (score, id) = known.or((start + 1 == end).then_some((model.unknown_score, 0)))?;
            Some((best[start].0 + score.get(), start, id))
        });
        let way = ways.reduce(|earlier, later| if later.0 > earlier.0 { later } else { earlier });
        best.extend(way);
    }
    let ends = std::iter::successors(Some(bounds.len() - 1), |&end| Some(best[end].1));
    let mut found = Vec::from_iter(ends.take_while(|&end| end > 0).map(|end| best[end].2));
    found.dedup_by(|one, other| (*one, *other) == (0, 0));
    found.reverse();
    found
}

#[test]
fn word_piece_and_unigram_encode_as_defined() {
    let mut random = Rng::with_seed(30);
    for round in 0..40 * ALPHABETS.len() {
        let (definition, alphabet) = random_unmerged_definition(&mut random, round);
        let engine = compile(definition);
        let Definition { tokens, model, rules, .. } = &engine.definition;
        let ids: HashMap<_, _> = tokens.iter().map(|(id, token)| (token, id)).collect();
        let right = |text: &str| {
            let mut all = Vec::new();
            let mut encode = |piece: &[u8]| {
                let piece = rules.alphabet.unmarked(str::from_utf8(piece).unwrap());
                all.extend(match model {
                    Model::WordPiece(model) => {
                        naive_word_piece(model, &ids, &piece).unwrap_or(vec![0])
                    }
                    Model::Unigram(model) => naive_unigram(model, &ids, &piece),
                    Model::Bpe(_) => unreachable!(),
                });
                Ok::<_, Error>(())
            };
            engine.pipeline.splitter.for_each_piece(text, Origin::Start, &mut encode).unwrap();
            all
        };
        let letters =
            Vec::from_iter(alphabet.iter().copied().filter(|c| !" ，!\u{3000}▁".contains(*c)));
        let longest = if round % 20 == 0 { 70_000 } else { 300 };
        let texts = [
            text_of(&mut random, &alphabet, longest),
            text_of(&mut random, &letters, longest / 5 + 1_100),
            tricky_text(&mut random, longest / 3),
        ];
        check_by(right, &engine, &texts, [0, 1 << 12, 1 << 20][round % 3]);
    }
}
