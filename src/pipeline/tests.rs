//! Checks the mask kernels against the scalar matchers, and the scalar matchers against the regex
//! engine.

use super::grammars::{Filled, KnownGrammar, recognize};
use super::splitter::{Finish, Splitter};
use super::stretch::{Origin, Stretch};
use super::window::Window;
use crate::definition::{Conventions, Dialect, Rules, SplitStep, patterns};
use crate::error::Error;
use crate::sys::simd::Cpu;
use crate::testing::tricky_text;

fn pattern(pattern: &str) -> SplitStep {
    SplitStep::Pattern(pattern.to_owned())
}

/// The split steps and dialect of every well-known tokenizer, and of every few members of each
/// family of grammars.
fn spellings() -> Vec<(Vec<SplitStep>, Dialect)> {
    let several_steps = [
        patterns::DEEPSEEK.map(pattern).to_vec(),
        vec![SplitStep::Digits { individually: true }, pattern(patterns::GPT2)],
        vec![pattern(r"\p{N}{1,2}"), pattern(patterns::LLAMA3)],
    ];
    let relatives = recognize::all().step_by(13).map(|(_, spelling)| vec![pattern(&spelling)]);
    let mut all: Vec<_> = several_steps.map(|steps| (steps, Dialect::Tokenizers)).into();
    all.extend(relatives.map(|steps| (steps, Dialect::Tiktoken)));
    for (spelling, _) in recognize::IN_BOTH_SYNTAXES {
        all.push((vec![pattern(spelling)], Dialect::Tokenizers));
    }
    all.extend(
        recognize::IN_TIKTOKEN_ONLY.map(|known| (vec![pattern(known.0)], Dialect::Tiktoken)),
    );
    all
}

fn grammar_of(steps: &[SplitStep], dialect: Dialect) -> KnownGrammar {
    match recognize::grammar(steps, dialect.conventions()) {
        Some(([], grammar)) => grammar,
        _ => panic!("{steps:?} is not recognized"),
    }
}

fn splitter(steps: &[SplitStep], dialect: Dialect, finish: Finish) -> Splitter {
    Splitter::new(steps, &Rules { dialect, ..Rules::default() }, finish).unwrap()
}

fn scalar(grammar: KnownGrammar) -> Splitter {
    splitter(&[], Dialect::Tiktoken, Finish::Grammar(grammar))
}

fn pieces_from(origin: Origin, splitter: &Splitter, text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut collect = |Stretch { text: stretch, place }: Stretch<'_>| {
        assert!(text[place.start..].starts_with(&stretch[place.has_prefix.into()..]));
        splitter.finish.for_each_piece(stretch, &mut |piece| {
            pieces.push(str::from_utf8(piece).unwrap().to_owned());
            Ok::<_, Error>(())
        })
    };
    splitter.for_each_stretch(text, origin, &mut collect).unwrap();
    pieces
}

fn pieces(splitter: &Splitter, text: &str) -> Vec<String> {
    pieces_from(Origin::Start, splitter, text)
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
fn each_grammar_is_recognized_by_the_meaning_of_its_own_pattern() {
    for (grammar, spelling) in recognize::all() {
        assert_eq!(
            recognize::by_meaning(&pattern(&spelling), &Conventions::TIKTOKEN),
            Some(grammar)
        );
    }
    for (spelling, grammar) in recognize::IN_BOTH_SYNTAXES {
        for dialect in [Dialect::Tiktoken, Dialect::Tokenizers] {
            assert_eq!(
                recognize::by_meaning(&pattern(spelling), dialect.conventions()),
                Some(grammar)
            );
        }
    }
    for (spelling, grammar) in recognize::IN_TIKTOKEN_ONLY {
        assert_eq!(
            recognize::by_meaning(&pattern(spelling), &Conventions::TIKTOKEN),
            Some(grammar)
        );
    }
}

#[test]
fn a_pattern_that_differs_on_any_text_is_not_recognized() {
    for (old, new) in
        [(r"\p{L}+", r"[\p{L}\x{200d}]+"), ("'ll", "'l"), (r"\s+(?!\S)", r"\s{1,99}(?!\S)")]
    {
        let changed = pattern(&patterns::LLAMA3.replacen(old, new, 1));
        assert_eq!(recognize::by_meaning(&changed, &Conventions::TOKENIZERS), None, "{new}");
    }
}

#[test]
fn scalar_matchers_agree_with_the_regex_engine() {
    let mut random = fastrand::Rng::with_seed(2);
    for (steps, dialect) in spellings() {
        let fast = scalar(grammar_of(&steps, dialect));
        let slow = splitter(&steps, dialect, Finish::Whole);
        for _ in 0..3_000 {
            let text = tricky_text(&mut random, 30);
            assert_eq!(pieces(&fast, &text), pieces(&slow, &text), "{steps:?} on {text:?}");
        }
    }
}

#[test]
fn kimis_grammar_knows_every_han_character() {
    let steps = [pattern(patterns::KIMI)];
    let grammar = grammar_of(&steps, Dialect::Tiktoken);
    let text: String = ('\0'..'\u{34000}').flat_map(|character| ['中', character, 'a']).collect();
    let expected = pieces(&splitter(&steps, Dialect::Tiktoken, Finish::Whole), &text);
    assert!(pieces_by_masks(grammar, Cpu::fastest(), &text, &mut Window::default()) == expected);
}

#[test]
fn masks_agree_with_scalar_matchers_across_block_and_window_edges() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut window = Window::default();
    for (steps, dialect) in spellings() {
        let grammar = grammar_of(&steps, dialect);
        let scalar = scalar(grammar);
        for round in 0..6_000 {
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
    let digits = || pattern(r"\d{1,3}(?=(?:\d{3})*\b)");
    let earlier_steps = [
        vec![],
        vec![SplitStep::PrefixSpace],
        vec![digits()],
        vec![digits(), SplitStep::PrefixSpace],
    ];
    for ((steps, dialect), earlier) in spellings().into_iter().zip(earlier_steps.iter().cycle()) {
        let finish = Finish::Grammar(grammar_of(&steps, dialect));
        let (splitter, mut cuts) = (splitter(earlier, Dialect::Tokenizers, finish), 0);
        for _ in 0..2_000 {
            let text = tricky_text(&mut random, 20);
            let whole = pieces(&splitter, &text);
            for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)).take(99) {
                if splitter.can_cut(before, after) {
                    let right = pieces_from(Origin::Middle, &splitter, &text[at..]);
                    let halves = [pieces(&splitter, &text[..at]), right];
                    assert_eq!(
                        halves.concat(),
                        whole,
                        "{earlier:?}, {steps:?} on {text:?} at {at}"
                    );
                    cuts += 1;
                }
            }
        }
        assert!(cuts > 50, "{cuts} under {earlier:?}, {steps:?}");
    }
}
