//! What one id adds to a decoded text. For a byte-level tokenizer, that is just its bytes. For a
//! SentencePiece-style or WordPiece one, it also depends on whether the text has started.

use std::borrow::Cow;

use super::words;
use crate::definition::{FirstSpace, Joining};
use crate::engine::Engine;

/// The bytes that `id` adds in the middle of a text.
#[inline]
pub(super) fn in_text(engine: &Engine, id: u32) -> Option<&[u8]> {
    let is_hidden = engine.definition.rules.decoding.hides_special && engine.is_special(id);
    if is_hidden { Some(&[]) } else { engine.token_bytes(id) }
}

/// Whether ids must go through [`next`] one by one, because [`in_text`] would not do.
#[inline]
pub(super) fn needs_care(engine: &Engine, is_at_start: bool) -> bool {
    let decoding = engine.definition.rules.decoding;
    is_at_start && decoding.first_space != FirstSpace::Kept
        || decoding.names_bytes
        || decoding.joining != Joining::Nothing
}

/// The bytes that `id` adds next. `is_at_start` must be true for the first id of a text, and is
/// cleared once no more spaces are to be removed.
#[inline]
pub(super) fn next<'a>(
    engine: &'a Engine,
    id: u32,
    is_at_start: &mut bool,
) -> Option<Cow<'a, [u8]>> {
    let (rules, bytes) = (&engine.definition.rules, in_text(engine, id)?);
    if !needs_care(engine, *is_at_start) {
        return Some(bytes.into());
    }
    if rules.decoding.joining != Joining::Nothing {
        let (has_space, bytes) = words::next(engine, id, std::mem::take(is_at_start))?;
        return Some(if has_space { [b" ", &*bytes].concat().into() } else { bytes });
    }
    let (was_at_start, byte) = (std::mem::take(is_at_start), rules.byte_of(id));
    if let Some(byte) = byte.filter(|_| rules.decoding.names_bytes) {
        return Some(format!("<0x{byte:02X}>").into_bytes().into());
    }
    // These tokens had no mark in their file. Any spaces in them are real ones.
    let has_space = |(other, text): (u32, &str)| other == id && text.contains(' ');
    let is_literal = was_at_start
        && bytes.contains(&b' ')
        && (byte.is_some()
            || engine.tokens().get(id).is_none() && rules.other_tokens().any(has_space));
    let stripped = bytes.strip_prefix(b" ").unwrap_or(bytes);
    Some(match rules.decoding.first_space {
        _ if !was_at_start => bytes.into(),
        FirstSpace::AllOfFirstToken if !is_literal => {
            bytes.iter().copied().filter(|&byte| byte != b' ').collect()
        }
        FirstSpace::Kept | FirstSpace::AllOfFirstToken => bytes.into(),
        FirstSpace::OfFirstToken | FirstSpace::OfFirstTokens if is_literal => bytes.into(),
        FirstSpace::OfText | FirstSpace::OfFirstToken => {
            *is_at_start = bytes.is_empty();
            stripped.into()
        }
        FirstSpace::OfFirstTokens => {
            *is_at_start = stripped.is_empty();
            stripped.into()
        }
    })
}
