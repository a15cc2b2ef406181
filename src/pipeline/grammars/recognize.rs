//! Finds the grammar that does what the last split steps of a tokenizer do.
//!
//! A pattern is recognized by its meaning and not by its spelling. A probe text picks the one
//! grammar that could fit. Then the pattern's machine is proved to split every text as that
//! grammar's own pattern does. The best-known spellings skip this, so that they load at once.

use super::cl100k::Cl100k;
use super::deepseek::DeepSeek;
use super::gpt2::Gpt2;
use super::known::KnownGrammar;
use super::o200k::O200k;
use super::parts::{Contractions, DIGITS, number_pattern};
use crate::definition::{Conventions, Delimiter, Regex, SplitStep, Syntax, patterns};
use crate::error::Error;
use crate::pipeline::regex::{Cascade, Machine};

const GPT2: KnownGrammar = KnownGrammar::Gpt2(Gpt2 { isolated_digits: None });

/// Patterns that mean the same in tiktoken and in tokenizers.
pub(crate) const IN_BOTH_SYNTAXES: [(&str, KnownGrammar); 7] = [
    (patterns::GPT2, GPT2),
    (patterns::LLAMA3, KnownGrammar::Cl100k(Cl100k::LLAMA3)),
    (patterns::QWEN, KnownGrammar::Cl100k(Cl100k { digits: Some(1), ..Cl100k::LLAMA3 })),
    (
        patterns::QWEN3_5,
        KnownGrammar::Cl100k(Cl100k { digits: Some(1), marks_are_letters: true, ..Cl100k::LLAMA3 }),
    ),
    (patterns::O200K, KnownGrammar::O200k(O200k::O200K)),
    (
        patterns::TEKKEN,
        KnownGrammar::O200k(O200k {
            digits: Some(1),
            contractions: Contractions::None,
            ..O200k::O200K
        }),
    ),
    (
        patterns::KIMI,
        KnownGrammar::O200k(O200k { tail_has_slashes: false, isolates_han: true, ..O200k::O200K }),
    ),
];

/// Patterns that tokenizers may read differently. In its regex engine, `{1,3}+` repeats `{1,3}` and
/// is not possessive, and `$` matches at the end of every line.
pub(crate) const IN_TIKTOKEN_ONLY: [(&str, KnownGrammar); 2] = [
    (patterns::R50K, GPT2),
    (
        patterns::CL100K,
        KnownGrammar::Cl100k(Cl100k { keeps_final_white_space_whole: true, ..Cl100k::LLAMA3 }),
    ),
];

/// Each parameter of each grammar changes how this text is split.
const PROBE: &str = "it'Sx it'\u{17f}x 1234567 e\u{301}a camelCase中文!\n/ \n ";

/// Every grammar that is one pattern, with that pattern.
pub(crate) fn all() -> impl Iterator<Item = (KnownGrammar, String)> {
    let cl100k = Cl100k::all().map(|grammar| (KnownGrammar::Cl100k(grammar), grammar.pattern()));
    let o200k = O200k::all().map(|grammar| (KnownGrammar::O200k(grammar), grammar.pattern()));
    [(GPT2, patterns::GPT2.to_owned())].into_iter().chain(cl100k).chain(o200k)
}

/// Returns the grammar for some last steps of `steps`, and the steps before those.
pub(crate) fn grammar<'a>(
    steps: &'a [SplitStep],
    conventions: &Conventions,
) -> Option<(&'a [SplitStep], KnownGrammar)> {
    use SplitStep::{Digits, Pattern};
    if let [earlier @ .., Pattern(numbers), Pattern(cjk), Pattern(rest)] = steps
        && !conventions.drops_unmatched_text
        && [numbers, cjk, &escaped(rest)] == patterns::DEEPSEEK
    {
        return Some((earlier, KnownGrammar::DeepSeek(DeepSeek)));
    }
    let (last, earlier) = steps.split_last()?;
    let grammar = by_spelling(last, conventions).or_else(|| by_meaning(last, conventions))?;
    let with_step_before = earlier.split_last().and_then(|(step, earlier)| match (step, grammar) {
        (Digits { individually: true }, GPT2) => {
            Some((earlier, KnownGrammar::Gpt2(Gpt2 { isolated_digits: Some(conventions.edition) })))
        }
        (_, KnownGrammar::Cl100k(grammar)) if !grammar.keeps_final_white_space_whole => {
            let machine = machine_of(step, conventions)?;
            let fits = |digits: &Option<u8>| {
                grammar.digits.is_none_or(|most| digits.is_some_and(|d| d <= most))
            };
            let digits = DIGITS
                .into_iter()
                .filter(fits)
                .find(|&d| splits_like(&machine, &number_pattern(d)))?;
            Some((
                earlier,
                KnownGrammar::Cl100k(Cl100k { digits, isolates_numbers: true, ..grammar }),
            ))
        }
        _ => None,
    });
    with_step_before.or(Some((earlier, grammar)))
}

/// Whether `step` has a grammar under `conventions`, and the same one as a pattern of tiktoken.
pub(crate) fn means_the_same_in_tiktoken(step: &SplitStep, conventions: &Conventions) -> bool {
    let [own, in_tiktoken] = [conventions, &Conventions::TIKTOKEN].map(|conventions| {
        grammar(std::slice::from_ref(step), conventions).map(|(_, grammar)| grammar)
    });
    own.is_some() && own == in_tiktoken
}

/// Some files hold a literal CR and LF in place of the escapes `\r\n`.
fn escaped(pattern: &str) -> String {
    pattern.replace("\r\n", r"\r\n")
}

fn by_spelling(step: &SplitStep, conventions: &Conventions) -> Option<KnownGrammar> {
    let SplitStep::Pattern(pattern) = step else { return None };
    let own = if conventions.pattern_syntax == Syntax::Fancy { &IN_TIKTOKEN_ONLY[..] } else { &[] };
    let pattern = escaped(pattern);
    IN_BOTH_SYNTAXES.iter().chain(own).find(|known| known.0 == pattern).map(|known| known.1)
}

pub(crate) fn by_meaning(step: &SplitStep, conventions: &Conventions) -> Option<KnownGrammar> {
    let cascade = Cascade::of(machine_of(step, conventions)?);
    let mut parts = Vec::new();
    let mut collect = |part, _| {
        parts.push(part);
        Ok::<_, Error>(())
    };
    cascade.for_each_part(PROBE, &mut collect).ok()?;
    let (grammar, pattern) = all().find(|(grammar, _)| {
        parts.iter().all(|part| grammar.first_piece(&PROBE[part.start..]) == part.len())
    })?;
    splits_like(cascade.first(), &pattern).then_some(grammar)
}

fn machine_of(step: &SplitStep, conventions: &Conventions) -> Option<Machine> {
    Machine::compile(&conventions.delimiter_of(step)?, None)
}

fn splits_like(machine: &Machine, pattern: &str) -> bool {
    let other = Machine::compile(&Delimiter::isolating(Regex::fancy(pattern)), None);
    other.is_some_and(|other| machine.splits_like(&other))
}
