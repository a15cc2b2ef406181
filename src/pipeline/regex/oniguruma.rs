//! Rewrites the few things in a pattern that Oniguruma, the regex engine of tokenizers, reads
//! otherwise than fancy-regex's imitation of it does.

use crate::error::{Error, Result};

/// `\w` has no joiners there.
const WORD_IN_CLASS: &str = r"[\w&&[^\x{200c}\x{200d}]]";

/// Outside a class, it also has the superscripts and fractions of Latin-1.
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

/// Whether the group that `group` is the inside of sets flags whose meaning or reach differs.
fn has_odd_flags(group: &str) -> bool {
    group.strip_prefix('?').is_some_and(|flags| {
        flags.starts_with(|first: char| first.is_ascii_alphabetic() || first == '-')
            && !flags.starts_with("i:")
    })
}
