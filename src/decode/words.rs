//! Decodes the tokens of a WordPiece model, as tokenizers does. They hold no spaces, so a space goes
//! before each that starts a word.

use std::borrow::Cow;

use crate::definition::{Joining, Model};
use crate::engine::Engine;

/// What tidying replaces, in this order. It sees one token at a time, with the space before it.
const TIDIED: [(&str, &str); 11] = [
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
];

/// The bytes that `id` adds to a text, and whether a space goes before them.
#[inline]
pub(super) fn next(engine: &Engine, id: u32, is_first: bool) -> Option<(bool, Cow<'_, [u8]>)> {
    let token = engine.pipeline.added.decoded(id).or_else(|| engine.tokens().get(id))?;
    let joining = engine.definition.rules.decoding.joining;
    let continued = match &engine.definition.model {
        Model::WordPiece(model) if !is_first && joining != Joining::Spaces => {
            token.strip_prefix(model.prefix.as_bytes())
        }
        _ => None,
    };
    let (has_space, token) = (!is_first && continued.is_none(), continued.unwrap_or(token));
    Some(match token {
        _ if joining != Joining::TidyWords => (has_space, token.into()),
        _ if token.contains(&b' ') => {
            let text = String::from_utf8_lossy(token);
            let text = if has_space { format!(" {text}") } else { text.into() };
            (
                false,
                TIDIED
                    .iter()
                    .fold(text, |text, (old, new)| text.replace(old, new))
                    .into_bytes()
                    .into(),
            )
        }
        [b'.' | b'?' | b'!' | b',' | b'\'' | b'n', ..] => {
            let is_tidied = TIDIED.iter().any(|(old, _)| token.starts_with(&old.as_bytes()[1..]));
            (has_space && !is_tidied, token.into())
        }
        _ => (has_space, token.into()),
    })
}
