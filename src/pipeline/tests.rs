//! Checks the mask kernels against the scalar matchers, and the scalar matchers against the regex
//! engine.

use super::grammars::{Filled, KnownGrammar, recognize};
use super::piece::Piece;
use super::splitter::Splitter;
use super::window::Window;
use crate::definition::{Dialect, SplitStep, patterns};
use crate::error::Error;
use crate::sys::simd::Cpu;
use crate::testing::tricky_text;

/// The split steps and dialect of every pattern that has a grammar.
fn spellings() -> Vec<(Vec<SplitStep>, Dialect)> {
    let pattern = |pattern: &str| SplitStep::Pattern(pattern.to_owned());
    let mut all = vec![
        (patterns::DEEPSEEK.map(pattern).to_vec(), Dialect::Tokenizers),
        (
            vec![SplitStep::Digits { individually: true }, pattern(patterns::GPT2)],
            Dialect::Tokenizers,
        ),
        (vec![SplitStep::PrefixSpace, pattern(patterns::GPT2)], Dialect::Tokenizers),
    ];
    for (spelling, _) in recognize::IN_BOTH_DIALECTS {
        all.extend([Dialect::Tiktoken, Dialect::Tokenizers].map(|d| (vec![pattern(spelling)], d)));
    }
    all.extend(
        recognize::IN_TIKTOKEN_ONLY.map(|known| (vec![pattern(known.0)], Dialect::Tiktoken)),
    );
    all
}

fn pieces(splitter: &Splitter, text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut collect = |piece: Piece<'_>| {
        assert!(text[piece.start..].starts_with(&piece.text[usize::from(piece.has_prefix)..]));
        pieces.push(piece.text.to_owned());
        Ok::<_, Error>(())
    };
    splitter.for_each_piece(text, &mut collect).unwrap();
    pieces
}

fn pieces_by_masks(
    grammar: KnownGrammar,
    cpu: Cpu,
    mut text: &str,
    window: &mut Window,
) -> Vec<String> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        window.clear();
        let Filled { len, long_len } = grammar.fill(cpu, text, window);
        let in_window = (0..window.pieces() as u16).map(|index| window.piece(index));
        pieces.extend(in_window.map(|(bytes, len)| str::from_utf8(&bytes[..len]).unwrap().into()));
        pieces.extend((long_len > 0).then(|| text[len..len + long_len].to_owned()));
        text = &text[len + long_len..];
    }
    pieces
}

#[test]
fn scalar_matchers_agree_with_the_regex_engine() {
    let mut random = fastrand::Rng::with_seed(2);
    for (steps, dialect) in spellings() {
        let fast = Splitter::compile(&steps, dialect).unwrap();
        assert!(matches!(fast, Splitter::Grammar { .. }), "{steps:?} is not recognized");
        let slow = Splitter::compile_steps(&steps, dialect).unwrap();
        for _ in 0..3_000 {
            let text = tricky_text(&mut random, 30);
            assert_eq!(pieces(&fast, &text), pieces(&slow, &text), "{steps:?} on {text:?}");
        }
    }
}

#[test]
fn masks_agree_with_scalar_matchers_across_block_and_window_edges() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut window = Window::default();
    let mut tested = Vec::new();
    for (steps, dialect) in spellings() {
        let Ok(Splitter::Grammar { grammar, .. }) = Splitter::compile(&steps, dialect) else {
            panic!()
        };
        if tested.contains(&grammar) {
            continue;
        }
        tested.push(grammar);
        let scalar = Splitter::Grammar { grammar, prefix_space: false };
        for round in 0..20_000 {
            let text = tricky_text(&mut random, if round % 1000 == 0 { 40_000 } else { 100 });
            let expected = pieces(&scalar, &text);
            for cpu in Cpu::supported() {
                let found = pieces_by_masks(grammar, cpu, &text, &mut window);
                assert_eq!(found, expected, "{grammar:?} with {cpu:?} on {text:?}");
            }
        }
    }
}

#[test]
fn cutting_where_allowed_changes_no_piece() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut cuts = 0;
    for (steps, dialect) in spellings() {
        let splitter = Splitter::compile(&steps, dialect).unwrap();
        for _ in 0..2_000 {
            let text = tricky_text(&mut random, 20);
            let whole = pieces(&splitter, &text);
            for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)) {
                if splitter.can_cut(before, after) {
                    let halves = [pieces(&splitter, &text[..at]), pieces(&splitter, &text[at..])];
                    assert_eq!(halves.concat(), whole, "{steps:?} on {text:?} at {at}");
                    cuts += 1;
                }
            }
        }
    }
    assert!(cuts > 10_000);
}
