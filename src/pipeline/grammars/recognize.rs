//! Recognizes a split pattern by its exact text, and maps it to a grammar. Tests check every entry
//! of these lists against the regex engine.

use super::cl100k::Cl100k;
use super::deepseek::DeepSeek;
use super::gpt2::Gpt2;
use super::known::KnownGrammar;
use super::o200k::O200k;
use crate::definition::{Dialect, SplitStep, patterns};

const GPT2: KnownGrammar = KnownGrammar::Gpt2(Gpt2 { isolates_digits: false });

const fn cl100k(digits: u8, keeps_final_white_space_whole: bool) -> KnownGrammar {
    KnownGrammar::Cl100k(Cl100k { digits, keeps_final_white_space_whole })
}

/// Patterns that mean the same in tiktoken and in tokenizers.
pub(crate) const IN_BOTH_DIALECTS: [(&str, KnownGrammar); 7] = [
    (patterns::GPT2, GPT2),
    (r"'s|'t|'re|'ve|'m|'ll|'d| ?[\p{L}]+| ?[\p{N}]+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", GPT2),
    (r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", GPT2),
    (patterns::LLAMA3, cl100k(3, false)),
    (patterns::QWEN, cl100k(1, false)),
    (patterns::O200K, KnownGrammar::O200k(O200k { digits: 3, contractions: true })),
    (patterns::TEKKEN, KnownGrammar::O200k(O200k { digits: 1, contractions: false })),
];

/// Patterns that tokenizers may read differently. In its regex engine, `{1,3}+` repeats `{1,3}` and
/// is not possessive, and `$` matches at the end of every line.
pub(crate) const IN_TIKTOKEN_ONLY: [(&str, KnownGrammar); 3] = [
    (patterns::R50K, GPT2),
    (patterns::CL100K, cl100k(3, true)),
    (
        concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}",
            r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        cl100k(3, false),
    ),
];

pub(crate) fn grammar(steps: &[SplitStep], dialect: Dialect) -> Option<KnownGrammar> {
    use SplitStep::{Digits, Pattern};
    // Some files hold a literal CR and LF in place of the escapes `\r\n`.
    let escaped = |pattern: &str| pattern.replace("\r\n", r"\r\n");
    match steps {
        [Pattern(pattern)] => {
            let own = if dialect == Dialect::Tiktoken { &IN_TIKTOKEN_ONLY[..] } else { &[] };
            let pattern = escaped(pattern);
            IN_BOTH_DIALECTS.iter().chain(own).find(|known| known.0 == pattern).map(|known| known.1)
        }
        [Digits { individually: true }, rest @ ..] if grammar(rest, dialect) == Some(GPT2) => {
            Some(KnownGrammar::Gpt2(Gpt2 { isolates_digits: true }))
        }
        [Pattern(numbers), Pattern(cjk), Pattern(rest)] if dialect == Dialect::Tokenizers => {
            ([numbers, cjk, &escaped(rest)] == patterns::DEEPSEEK)
                .then_some(KnownGrammar::DeepSeek(DeepSeek))
        }
        _ => None,
    }
}
