//! tokenizers takes lowercase letters and digits from Rust's standard library, so each of its
//! versions has its own edition of Unicode. These are the same, whichever compiler builds corebpe.

use super::class::Class;
use super::properties::{class_of, is_in_unicode_17};
use crate::definition::Edition;

/// The capitals that Unicode 18 added.
const NEW_CAPITALS: &str = "\u{a7dd}\u{a7e2}\u{ab6c}\u{ab6d}\u{1df40}\u{1df48}\u{1df4a}\u{1df4d}\
    \u{1df51}\u{1df68}\u{1df6a}\u{1df6c}\u{1df6e}\u{1df72}\u{1df74}\u{1df76}\u{1df78}\u{1df7a}\
    \u{1df7c}\u{1df7e}";

impl Edition {
    /// Whether the `Digits` step cuts out this character. Our classes are those of Unicode 16.
    pub fn is_numeric(self, character: char) -> bool {
        match character {
            '\u{11de0}'..='\u{11de9}' | '\u{16ff4}'..='\u{16ff6}' => true,
            '\u{1246f}' | '\u{12475}'..='\u{1247f}' | '\u{12550}'..='\u{12686}' => {
                self == Self::Unicode18
            }
            _ => class_of(character) == Class::Number,
        }
    }

    /// What `character` becomes, or `None` if it stays as it is.
    #[inline]
    pub fn lowercased(self, character: char) -> Option<String> {
        if character.is_ascii() || is_in_unicode_17(character) {
            let lowercase = character.to_lowercase();
            return lowercase.clone().ne([character]).then(|| lowercase.to_string());
        }
        if self == Self::Unicode17 || !NEW_CAPITALS.contains(character) {
            return None;
        }
        let lowercase = match character {
            '\u{a7dd}' => '\u{277}',
            '\u{a7e2}' => '\u{27c}',
            '\u{ab6c}' => '\u{ab4b}',
            '\u{ab6d}' => '\u{ab4c}',
            _ => (character..).nth(1)?,
        };
        Some(lowercase.into())
    }
}
