//! The ways in which any value may be spelt: a name in another case, or JSON inside a text.

use std::borrow::Cow;

use crate::chat::data::Data;
use crate::error::{Result, excerpt, refused};

/// `name` in lower case, without the space around it, and with `_` between its words.
pub(crate) fn folded(name: &str) -> Cow<'_, str> {
    match name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
        true => name.into(),
        false => name.trim().to_lowercase().replace([' ', '-'], "_").into(),
    }
}

/// Whether `given` could be `meant` with a slip or two of the finger.
pub(crate) fn is_slip(given: &str, meant: &str) -> bool {
    let most = if meant.len() < 6 { 1 } else { 2 };
    given.len().abs_diff(meant.len()) <= most && strsim::damerau_levenshtein(given, meant) <= most
}

/// `value`, or what it spells if it is JSON text. A blank text is null.
pub(crate) fn parsed<'a>(value: Data<'a>, what: &str) -> Result<Data<'a>> {
    let Data::Text(json) = value else { return Ok(value) };
    let parsed = match json {
        _ if json.trim().is_empty() => Ok(Data::Null),
        Cow::Borrowed(json) => Data::from_json(json),
        Cow::Owned(ref json) => Data::from_json(json).map(Data::into_owned),
    };
    parsed.map_err(|cause| {
        cause.reworded(|cause| {
            let is_printed = json.trim_start_matches(['[', ' ']).starts_with("{'");
            let hint = if is_printed { " (write it with Python's `json.dumps`)" } else { "" };
            format!("{what} is the text {}, and {cause}{hint}", excerpt(json.as_bytes()))
        })
    })
}

/// The items of a list that may be JSON text. Any other value is a list of one.
pub(super) fn listed<'a>(value: Data<'a>, what: &str) -> Result<Vec<Data<'a>>> {
    Ok(match parsed(value, what)? {
        Data::Null => Vec::new(),
        Data::List(items) => items,
        other => vec![other],
    })
}

pub(super) fn text<'a>(value: Data<'a>, name: &str) -> Result<Cow<'a, str>> {
    match value {
        Data::Text(text) => Ok(text),
        other => {
            other.check_written(&format!("`{name}`"))?;
            Err(refused(format!("`{name}` has {}; it must have text there", other.kind())))
        }
    }
}

/// A name or an id, which may be a number. An empty one is none.
pub(super) fn identifier<'a>(value: Data<'a>, name: &str) -> Result<Option<Cow<'a, str>>> {
    match value {
        Data::Integer(number) => Ok(Some(number.to_string().into())),
        other => text(other, name).map(|text| Some(text).filter(|text| !text.is_empty())),
    }
}
