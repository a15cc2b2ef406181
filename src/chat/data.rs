//! The values that conversations, tools and rows are made of.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::error::{Error, Result, excerpt, refused};
use crate::formats::json::{Entries, text_of};
use crate::sys::memory;

/// A value like JSON's, which may borrow its text. An object keeps the order of its fields, since
/// templates print them in that order.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Data<'a> {
    /// JSON's `null`, or Python's `None`.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i128),
    /// Any other number.
    Float(f64),
    /// A string.
    Text(Cow<'a, str>),
    /// A list.
    List(Vec<Data<'a>>),
    /// Named fields, in order.
    Object(Vec<(Cow<'a, str>, Data<'a>)>),
    /// A value that JSON cannot hold, such as an image or a date. Only the name of its type is known.
    #[doc(hidden)]
    Opaque(String),
}

impl<'a> Data<'a> {
    /// How deeply lists and objects may be nested.
    pub const MAX_DEPTH: usize = 64;

    /// A message with a role, such as `"user"`, and a text.
    pub fn message(role: impl Into<Cow<'a, str>>, content: impl Into<Cow<'a, str>>) -> Self {
        Self::object([("role", Self::Text(role.into())), ("content", Self::Text(content.into()))])
    }

    /// An object with these fields.
    pub fn object(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// Parses JSON. As in Python, a number is whole if it has no point and no exponent.
    pub fn from_json(json: &'a str) -> Result<Self> {
        Self::from_raw(serde_json::from_str(json).map_err(not_json)?, 0)
    }

    fn from_raw(raw: &'a RawValue, depth: usize) -> Result<Self> {
        let (json, inner) = (raw.get(), |raw| Self::from_raw(raw, depth + 1));
        memory::expect(size_of::<Self>() + if depth == 0 { json.len() } else { 0 })?;
        Ok(match json.as_bytes() {
            _ if depth > Self::MAX_DEPTH => return Err(too_deep()),
            b"null" => Self::Null,
            b"true" | b"false" => Self::Bool(json == "true"),
            [b'"', ..] => Self::Text(text_of(raw).ok_or_else(|| {
                refused("a string has half of a surrogate pair; mend or remove it")
            })?),
            // A row that is already written has thousands of ids.
            [b'[', b'0'..=b'9' | b'-', ..] if has_only_short_numbers(json) => {
                let numbers: Vec<i64> = serde_json::from_str(json).map_err(not_json)?;
                memory::expect(numbers.len() * size_of::<Self>())?;
                Self::List(numbers.into_iter().map(|number| Self::Integer(number.into())).collect())
            }
            [b'[', ..] => {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(not_json)?;
                Self::List(items.into_iter().map(inner).collect::<Result<_>>()?)
            }
            [b'{', ..] => {
                let Entries(fields) = serde_json::from_str(json).map_err(not_json)?;
                let fields = fields.into_iter().map(|(name, raw)| Ok((name, inner(raw)?)));
                Self::Object(fields.collect::<Result<_>>()?)
            }
            _ if json.contains(['.', 'e', 'E']) => Self::Float(json.parse().map_err(not_json)?),
            _ => Self::Integer(json.parse().map_err(|_| too_large(json))?),
        })
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Data<'static> {
        let owned = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Data::Null,
            Self::Bool(value) => Data::Bool(value),
            Self::Integer(value) => Data::Integer(value),
            Self::Float(value) => Data::Float(value),
            Self::Text(text) => Data::Text(owned(text)),
            Self::Opaque(kind) => Data::Opaque(kind),
            Self::List(items) => Data::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(fields) => Data::Object(
                fields.into_iter().map(|(name, value)| (owned(name), value.into_owned())).collect(),
            ),
        }
    }

    /// A copy that borrows its strings.
    pub(crate) fn borrowed(&self) -> Data<'_> {
        match self {
            Self::Text(text) => Data::from(&**text),
            Self::List(items) => Data::List(items.iter().map(Self::borrowed).collect()),
            Self::Object(fields) => {
                Data::object(fields.iter().map(|(name, value)| (&**name, value.borrowed())))
            }
            other => other.clone(),
        }
    }

    /// The field `name` of an object, unless it is missing or null. Of two with one name, the last
    /// counts.
    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().rfind(|field| field.0 == name).map(|field| &field.1).filter(|v| !v.is_null())
    }

    /// The field `name`, if it is a string.
    pub(crate) fn string(&self, name: &str) -> Option<&Cow<'a, str>> {
        if let Self::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        let Self::Object(fields) = self else { return None };
        let field = fields.iter_mut().rfind(|field| field.0 == name);
        field.map(|field| &mut field.1).filter(|value| !value.is_null())
    }

    /// Like [`Self::get`], but removes the field.
    pub(crate) fn take(&mut self, name: &str) -> Option<Self> {
        let Self::Object(fields) = self else { return None };
        let taken = fields.extract_if(.., |field| field.0 == name).last();
        taken.map(|field| field.1).filter(|value| !value.is_null())
    }

    /// Sets a field of an object. A field that is there already keeps its place.
    pub(crate) fn set(&mut self, name: &'a str, value: Self) {
        if let Self::Object(fields) = self {
            match fields.iter_mut().rfind(|field| field.0 == name) {
                Some(field) => field.1 = value,
                None => fields.push((name.into(), value)),
            }
        }
    }

    /// The names of an object's fields.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let fields = if let Self::Object(fields) = self { &fields[..] } else { &[] };
        fields.iter().map(|field| &*field.0)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Whether any string in this value passes `test`. The names of fields count too.
    pub(crate) fn has_text(&self, test: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Text(text) => test(text),
            Self::List(items) => items.iter().any(|item| item.has_text(test)),
            Self::Object(fields) => fields.iter().any(|(name, v)| test(name) || v.has_text(test)),
            _ => false,
        }
    }

    /// Fails if this value, which is `what`, holds one that cannot be written as text.
    pub(crate) fn check_written(&self, what: &str) -> Result<()> {
        match self {
            Self::Opaque(kind) => Err(refused(format!(
                "{what} has a value of the type {kind}; make it a string, and if a loader has parsed \
                 one as a date, tell it the type"
            ))),
            Self::List(items) => items.iter().try_for_each(|item| item.check_written(what)),
            Self::Object(fields) => fields.iter().try_for_each(|field| field.1.check_written(what)),
            _ => Ok(()),
        }
    }

    /// What this value is, for an error message.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "true or false",
            Self::Integer(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
            Self::Opaque(_) => "a value that JSON lacks, such as a date or bytes",
        }
    }
}

/// Whether each item of the valid JSON list `json` is a whole number that serde reads as an `i64`.
fn has_only_short_numbers(json: &str) -> bool {
    let is_short = |item: &[u8]| {
        let item = item.trim_ascii();
        item.len() < 19
            && item != b"-0"
            && item.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-')
    };
    json.as_bytes()[1..json.len() - 1].split(|&byte| byte == b',').all(is_short)
}

fn not_json(cause: impl std::fmt::Display) -> Error {
    refused(format!("the JSON is not valid: {cause}; mend it"))
}

/// The error for a whole number that does not fit in a [`Data::Integer`].
pub fn too_large(digits: &str) -> Error {
    refused(format!("the number {} is too large; give it as a string", excerpt(digits.as_bytes())))
}

/// The error for a value that is nested beyond [`Data::MAX_DEPTH`].
pub fn too_deep() -> Error {
    refused(format!("a value is nested more than {} deep; flatten it", Data::MAX_DEPTH))
}

impl<'a> From<&'a str> for Data<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Data<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Data<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl<'a> From<Vec<Data<'a>>> for Data<'a> {
    fn from(items: Vec<Data<'a>>) -> Self {
        Self::List(items)
    }
}

impl<'a, const N: usize> From<[Data<'a>; N]> for Data<'a> {
    fn from(items: [Data<'a>; N]) -> Self {
        Self::List(items.into())
    }
}
