//! Checks that each span holds the text of its token, and that the ids are those of plain encoding.

use fastrand::Rng;

use super::Aligned;
use crate::definition::{AddedToken, Definition, Model, Rules, patterns};
use crate::engine::{Engine, Runner};
use crate::pipeline::Origin;
use crate::pipeline::policy::AS_TEXT;
use crate::testing::{
    ALPHABETS, random_character_definition, random_unmerged_definition, random_vocabulary, text_of,
};

const ADDED: u32 = 10_000;

/// The ids of `text`, each with the text of its span.
fn spelled<'a>(engine: &Engine, text: &'a str) -> Vec<(u32, &'a str)> {
    let runner = Runner { engine, cache_bytes: 1 << 16 };
    let Aligned { ids, spans, .. } = Aligned::of(runner, Origin::Start, text, &AS_TEXT).unwrap();
    assert_eq!(ids, runner.encode(text, &AS_TEXT).unwrap(), "{text:?}");
    // A piece goes to the log in the first turn, to the front in the second, and is a hit in the third.
    let with_front = Runner { cache_bytes: 1 << 17, ..runner };
    with_front.with_encoder(|encoder| encoder.earn_front());
    for _ in 0..3 {
        let again = Aligned::of(with_front, Origin::Start, text, &AS_TEXT).unwrap();
        assert!(again.ids == ids && again.spans == spans, "{text:?}");
    }
    assert!(ids.len() == spans.len() && spans.is_sorted_by_key(|span| span.start), "{text:?}");
    ids.into_iter().zip(spans.into_iter().map(|span| &text[span])).collect()
}

fn with_added_token(mut definition: Definition, normalized: bool) -> Engine {
    let token = AddedToken { id: ADDED, text: "#".into(), normalized, ..AddedToken::default() };
    definition.rules.added.push(token);
    Engine::compile(definition).unwrap()
}

#[test]
fn byte_level_spans_follow_each_other_across_windows_and_long_pieces() {
    let mut random = Rng::with_seed(17);
    for round in 0..60 {
        let alphabet = Vec::from_iter(["a", "ab", "abc "][round % 3].chars());
        let (tokens, merges) = random_vocabulary(&mut random, &alphabet);
        let rules = Rules::tiktoken([patterns::GPT2, "[^ ]+| "][random.usize(..2)], []);
        let definition = Definition::new(tokens, Model::Bpe(merges), rules).unwrap();
        let engine = with_added_token(definition, random.bool());
        let parts = [9, 0, 3_000, 70_000, 9].map(|len| text_of(&mut random, &alphabet, len));
        let text = parts.join(&"#".repeat([1, 5_000][random.usize(..2)]));
        let mut rest = text.as_str();
        for (id, found) in spelled(&engine, &text) {
            assert_eq!(engine.token_bytes(id), Some(found.as_bytes()));
            assert!(std::ptr::eq(found, &rest[..found.len()]));
            rest = &rest[found.len()..];
        }
        assert_eq!(rest, "");
    }
}

#[test]
fn spans_pass_over_marks_prefixes_and_unknown_characters() {
    let (mut random, mut compared) = (Rng::with_seed(18), 0);
    for round in 0..50 * ALPHABETS.len() {
        let (definition, mut alphabet) = random_character_definition(&mut random, round);
        let engine = with_added_token(definition, false);
        alphabet.push('#');
        let text = text_of(&mut random, &alphabet, if round % 40 == 0 { 60_000 } else { 200 });
        for (id, found) in spelled(&engine, &text) {
            let found = found.replace('▁', " ");
            let is_known = |c: &char| engine.token_id(c.to_string().as_bytes()).is_some();
            // A byte token has the span of its whole character.
            let Ok(token) = str::from_utf8(engine.token_bytes(id).unwrap()) else { continue };
            if token == "<unk>" {
                assert!(!found.is_empty() && !found.chars().any(|c| is_known(&c)), "{text:?}");
                continue;
            }
            let without_dropped = String::from_iter(found.chars().filter(is_known));
            let spells = |text: &str| token == text || token.strip_prefix(' ') == Some(text);
            assert!(
                spells(&found) || spells(&without_dropped),
                "{token:?} at {found:?} in {text:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 50_000, "{compared}");
}

#[test]
fn spans_of_word_piece_and_unigram_hold_their_tokens() {
    let (mut random, mut compared) = (Rng::with_seed(30), 0);
    for round in 0..40 * ALPHABETS.len() {
        let (definition, alphabet) = random_unmerged_definition(&mut random, round);
        let (engine, text) =
            (Engine::compile(definition).unwrap(), text_of(&mut random, &alphabet, 300));
        for (id, found) in spelled(&engine, &text).into_iter().filter(|&(id, _)| id != 0) {
            let (token, found) =
                (str::from_utf8(engine.token_bytes(id).unwrap()).unwrap(), found.replace('▁', " "));
            assert!(
                ["", " ", "##"].iter().any(|prefix| token.strip_prefix(prefix) == Some(&found)),
                "{token:?} at {found:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 10_000, "{compared}");
}
