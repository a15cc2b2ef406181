//! Escapes users' text, so that showing it can neither send commands to a terminal nor reorder a page.

/// Escapes each control character and each bidirectional override in `text`, except those in
/// `kept`.
pub(crate) fn escaped(text: &str, kept: &[char]) -> String {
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

/// Like [`escaped`], but for bytes. Each byte that is not valid UTF-8 becomes `\xNN`.
pub(crate) fn escaped_bytes(bytes: &[u8], kept: &[char]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks
        .map(|chunk| format!("{}{}", escaped(chunk.valid(), kept), chunk.invalid().escape_ascii()))
        .collect()
}
