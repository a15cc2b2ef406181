//! Translates a tokenizers pattern for fancy-regex. tokenizers uses the Oniguruma regex engine, and
//! fancy-regex's Oniguruma mode differs from it in a few constructs. Those are rewritten or refused
//! here.

use crate::error::{Error, Result};

/// Oniguruma's `\w` inside a character class. It excludes the zero-width joiner and non-joiner.
const WORD_IN_CLASS: &str = r"[\w&&[^\x{200c}\x{200d}]]";

/// Oniguruma's `\w` outside a character class. It also matches the superscripts and fractions of
/// Latin-1.
const WORD: &str = r"[²³¹¼½¾[\w&&[^\x{200c}\x{200d}]]]";

pub(super) fn translate(pattern: &str) -> Result<String> {
    let refuse = |what: &str| {
        Err(Error::Unsupported(format!(
            "the `pre_tokenizer` pattern {pattern:?} has {what}, which corebpe cannot reproduce \
             exactly; use the tokenizers library for this model"
        )))
    };
    let (mut translated, mut class_depth) = (String::new(), 0usize);
    let mut rest = pattern.chars();
    while let Some(character) = rest.next() {
        let next = rest.as_str();
        match character {
            '\\' => {
                let word = if class_depth > 0 { WORD_IN_CLASS } else { WORD };
                translated += &match rest.next() {
                    Some('w') => word.to_owned(),
                    Some('W') => format!("[^{word}]"),
                    Some('b') if class_depth == 0 => {
                        format!("(?:(?<={word})(?!{word})|(?<!{word})(?={word}))")
                    }
                    Some('B') if class_depth == 0 => {
                        format!("(?:(?<={word})(?={word})|(?<!{word})(?!{word}))")
                    }
                    escaped => ['\\'].into_iter().chain(escaped).collect(),
                };
                continue;
            }
            '[' if class_depth > 0 && next.starts_with(':') => return refuse("a POSIX class"),
            '[' => class_depth += 1,
            ']' => class_depth = class_depth.saturating_sub(1),
            '(' if class_depth == 0 && has_odd_flags(next) => {
                return refuse("a flag other than (?i:...)");
            }
            _ => {}
        }
        translated.push(character);
    }
    Ok(translated)
}

/// Whether a group sets flags that differ between the two engines in meaning or in scope. `group`
/// is the rest of the pattern after the opening parenthesis.
fn has_odd_flags(group: &str) -> bool {
    group.strip_prefix('?').is_some_and(|flags| {
        flags.starts_with(|first: char| first.is_ascii_alphabetic() || first == '-')
            && !flags.starts_with("i:")
    })
}
