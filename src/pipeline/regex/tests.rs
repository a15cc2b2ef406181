//! Checks machines against fancy-regex on random regexes, and their proofs against random texts.

use std::ops::Range;

use fastrand::Rng;

use super::{Backtracking, Cascade, Cut, Machine, Matcher};
use crate::definition::{Behavior, Delimiter, Regex, Syntax, patterns};
use crate::error::Error;
use crate::testing::{text_of, tricky_text};

const ALPHABET: [char; 8] = ['a', 'b', 'B', '1', ' ', '\n', '中', '🦀'];

fn random_regex(random: &mut Rng, depth: usize) -> String {
    const ATOMS: [&str; 11] =
        ["a", "b", "(?i:b)", "[ab]", "[^a]", ".", r"\s", r"\S", r"\d", r"\p{L}", "🦀"];
    const ASSERTIONS: [&str; 8] = ["^", "$", r"\b", r"\B", r"\A", r"\z", "(?<=a)", r"(?<!\s)"];
    const REPEATS: [&str; 12] =
        ["?", "*", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{1,3}", "{1,2}+"];
    let item = |random: &mut Rng| {
        let atom = match random.u8(..12) {
            0 => return ASSERTIONS[random.usize(..ASSERTIONS.len())].to_owned(),
            1 if depth > 0 => {
                let kind = ['=', '!'][random.usize(..2)];
                return format!("(?{kind}{})", random_regex(random, depth - 1));
            }
            2 if depth > 0 => format!("(?>{})", random_regex(random, depth - 1)),
            3 | 4 if depth > 0 => format!("({})", random_regex(random, depth - 1)),
            _ => ATOMS[random.usize(..ATOMS.len())].to_owned(),
        };
        atom + REPEATS.get(random.usize(..2 * REPEATS.len())).unwrap_or(&"")
    };
    let branch = |random: &mut Rng| (0..random.usize(1..4)).map(|_| item(random)).collect();
    (0..random.usize(1..4)).map(|_| branch(random)).collect::<Vec<String>>().join("|")
}

/// A random step that has a machine.
fn random_step(random: &mut Rng, depth: usize) -> (Delimiter, Machine) {
    loop {
        let syntax = [Syntax::Fancy, Syntax::Oniguruma][random.usize(..2)];
        let regex = Regex { text: random_regex(random, depth), syntax };
        let behavior = Behavior::ALL[random.usize(..Behavior::ALL.len())];
        let step = Delimiter { regex, invert: random.bool(), behavior };
        if let Some(machine) = Machine::compile(&step, None) {
            return (step, machine);
        }
    }
}

/// The parts that are kept.
fn pieces(matcher: &Matcher, text: &str) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut collect = |part, is_dropped: bool| {
        pieces.extend((!is_dropped).then_some(part));
        Ok::<_, Error>(())
    };
    matcher.for_each_part(text, &mut collect).unwrap();
    pieces
}

fn shifted(pieces: Vec<Range<usize>>, by: usize) -> impl Iterator<Item = Range<usize>> {
    pieces.into_iter().map(move |piece| piece.start + by..piece.end + by)
}

fn slow(step: &Delimiter) -> Matcher {
    Matcher::Backtracking(Backtracking::compile(step).unwrap())
}

#[test]
fn a_machine_finds_the_parts_that_backtracking_finds() {
    let mut random = Rng::with_seed(9);
    for _ in 0..400 {
        let (step, machine) = random_step(&mut random, 2);
        let (fast, slow) = (Matcher::Machines(Cascade::of(machine)), slow(&step));
        for _ in 0..60 {
            let text = text_of(&mut random, &ALPHABET, 12);
            assert_eq!(pieces(&fast, &text), pieces(&slow, &text), "{step:?} on {text:?}");
        }
    }
}

#[test]
fn a_cascade_applies_each_step_to_the_pieces_of_the_last_across_spans() {
    let mut random = Rng::with_seed(10);
    for _ in 0..60 {
        let [(first, machine), (second, later)] = [0, 0].map(|d| random_step(&mut random, d));
        let mut cascade = Cascade::of(machine);
        cascade.append(Cascade::of(later));
        let text: String = (0..4_000).map(|_| text_of(&mut random, &ALPHABET, 6)).collect();
        let [slow_first, slow_second] = [&first, &second].map(slow);
        let again =
            |piece: Range<usize>| shifted(pieces(&slow_second, &text[piece.clone()]), piece.start);
        let expected: Vec<_> = pieces(&slow_first, &text).into_iter().flat_map(again).collect();
        assert!(pieces(&Matcher::Machines(cascade), &text) == expected, "{first:?}, {second:?}");
    }
}

#[test]
fn a_cut_does_what_was_proved() {
    let (mut random, mut seen) = (Rng::with_seed(11), [0; 4]);
    for _ in 0..300 {
        let (step, machine) = random_step(&mut random, 1);
        let matcher = Matcher::Machines(Cascade::of(machine));
        for _ in 0..40 {
            let text = text_of(&mut random, &ALPHABET, 8);
            let whole = pieces(&matcher, &text);
            for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)) {
                let cut = matcher.cut(before, after);
                seen[cut as usize] += 1;
                let is_inside = |piece: &Range<usize>| piece.start < at && at < piece.end;
                let divided = whole.iter().flat_map(|piece| match is_inside(piece) {
                    true => vec![piece.start..at, at..piece.end],
                    false => vec![piece.clone()],
                });
                let right = shifted(pieces(&matcher, &text[at..]), at);
                let is_harmless =
                    divided.eq(pieces(&matcher, &text[..at]).into_iter().chain(right));
                let holds = match cut {
                    Cut::Unsafe => true,
                    Cut::Harmless => is_harmless,
                    Cut::Inside => is_harmless && whole.iter().any(is_inside),
                    Cut::Boundary => is_harmless && !whole.iter().any(is_inside),
                };
                assert!(holds, "{cut:?} at {at} of {text:?} under {step:?}");
            }
        }
    }
    assert!(seen.iter().all(|&count| count > 100), "{seen:?}");
}

#[test]
fn machines_split_alike_exactly_when_no_text_tells_them_apart() {
    let mut random = Rng::with_seed(12);
    let machine = |pattern: &str| {
        Machine::compile(&Delimiter::isolating(Regex::fancy(pattern)), None).unwrap()
    };
    for (one, other, are_alike) in [
        (patterns::GPT2, patterns::R50K, true),
        (r"a++|\s*\n+", r"(?:a|aa)a*|\s*\n", true),
        (r"a|[^a]+", "a", true),
        (r"\d{1,3}", r"\d{1,3}(?=(?:\d{3})*\b)", false),
        ("a{40}", "a{41}", false),
        ("(?i:s)", "[sS]", false),
        ("a", "a|\u{10ffff}", false),
        (r"a\b", "a", false),
    ] {
        assert_eq!(machine(one).splits_like(&machine(other)), are_alike, "{one} and {other}");
        if are_alike {
            let [one, other] = [one, other].map(|p| Matcher::Machines(Cascade::of(machine(p))));
            let text = tricky_text(&mut random, 2_000);
            assert_eq!(pieces(&one, &text), pieces(&other, &text));
        }
    }
}
