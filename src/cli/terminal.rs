//! Keeps users' text from acting on a terminal.

use std::fmt::Display;
use std::io::{self, Write};

/// `text`, with an escape in place of each character that a terminal would obey, except `kept` ones.
pub(super) fn escaped(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match (character.is_control() || reorders) && !kept.contains(&character) {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe
}

/// As [`escaped`], with `\xNN` for each byte that is not part of a character.
pub(super) fn escaped_bytes(bytes: &[u8], kept: &[char]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks
        .map(|chunk| format!("{}{}", escaped(chunk.valid(), kept), chunk.invalid().escape_ascii()))
        .collect()
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
pub(super) fn say(message: impl Display) {
    drop(io::stderr().write_all((escaped(&message.to_string(), &[]) + "\n").as_bytes()));
}
