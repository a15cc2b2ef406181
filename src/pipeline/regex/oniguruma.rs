//! Translates an Oniguruma pattern for fancy-regex's Oniguruma mode. The two differ in which
//! characters belong to a word. Patterns that differ in any other way are refused when their file
//! is read, by `formats/oniguruma.rs`.

/// Oniguruma's `\w` inside a character class. It excludes the zero-width joiner and non-joiner.
const WORD_IN_CLASS: &str = r"[\w&&[^\x{200c}\x{200d}]]";

/// Oniguruma's `\w` outside a character class. It also matches the superscripts and fractions of
/// Latin-1.
const WORD: &str = r"[²³¹¼½¾[\w&&[^\x{200c}\x{200d}]]]";

pub(super) fn translate(pattern: &str) -> String {
    let (mut translated, mut class_depth) = (String::new(), 0usize);
    let mut rest = pattern.chars();
    while let Some(character) = rest.next() {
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
            '[' => class_depth += 1,
            ']' => class_depth = class_depth.saturating_sub(1),
            _ => {}
        }
        translated.push(character);
    }
    translated
}
