//! Puts U+FFFD in place of bytes that are not UTF-8, as the tokenizer's own library does.
//!
//! A byte-level tokenizer gives one for each broken character. With byte tokens, sentencepiece
//! gives one for each invalid byte. tokenizers gives one for every byte of a run of byte tokens, if
//! any of them is invalid.

use std::iter::repeat_n;

use crate::definition::Rules;

/// Whether one invalid byte token spoils the whole run of byte tokens that it is in.
pub(super) fn spoils_runs(rules: &Rules) -> bool {
    !rules.byte_tokens.is_empty() && rules.conventions().spoils_byte_runs
}

/// Appends `bytes` to `text`. This replaces only the invalid bytes, and spoils no run.
pub(super) fn append(rules: &Rules, bytes: &[u8], text: &mut String) {
    for chunk in bytes.utf8_chunks() {
        let invalid = chunk.invalid().len();
        text.push_str(chunk.valid());
        let count = if rules.byte_tokens.is_empty() { invalid.min(1) } else { invalid };
        text.extend(repeat_n(char::REPLACEMENT_CHARACTER, count));
    }
}
