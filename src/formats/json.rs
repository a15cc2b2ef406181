//! JSON values that are parsed lazily, one level at a time. Each value remembers its path from the
//! root, so that an error can say where the problem is.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::file::{mistaken_file, without_bom};
use super::sources::Sources;
use crate::error::{Error, Result, excerpt, invalid};

#[derive(Clone)]
pub(crate) struct Json<'a> {
    /// The path from the root to this value, such as `added_tokens[3].content`.
    key: String,
    raw: &'a RawValue,
}

pub(crate) struct Object<'a> {
    key: String,
    entries: Entries<'a>,
}

/// An object's names and unparsed values, in the file's order. Nothing is hashed, and a name is
/// copied only if it contains an escape.
pub(crate) struct Entries<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((name, value)) = map.next_entry()? {
            let name =
                text_of(name).ok_or_else(|| de::Error::custom("a key has a lone surrogate"))?;
            self.0.push((name, value));
        }
        Ok(self)
    }
}

impl<'a> Json<'a> {
    pub fn is_object(&self) -> bool {
        self.raw.get().starts_with('{')
    }

    pub fn is_null(&self) -> bool {
        self.raw.get() == "null"
    }

    /// The value as JSON with no white space. A number keeps its digits, however many there are.
    pub fn compact(&self) -> String {
        match serde_json::from_str(self.raw.get()) {
            Ok(serde_json::Value::Number(_)) | Err(_) => self.raw.get().to_owned(),
            Ok(value) => value.to_string(),
        }
    }

    /// Parses the value as a `T`. `what` describes `T` for the error message, as in "a string".
    pub fn read<T: Deserialize<'a>>(&self, what: &str) -> Result<T> {
        serde_json::from_str(self.raw.get()).map_err(|_| {
            self.invalid(format!("is {}; it must be {what}", excerpt(self.raw.get().as_bytes())))
        })
    }

    pub fn string(&self) -> Result<String> {
        self.read("a string")
    }

    /// The value that goes with this string in `choices`.
    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let name = self.string()?;
        let found = choices.iter().find(|choice| choice.0 == name);
        found.map(|choice| choice.1).ok_or_else(|| self.unsupported(excerpt(name.as_bytes())))
    }

    pub fn id(&self) -> Result<u32> {
        self.read("a whole number of 0 or more, below 2^32")
    }

    pub fn object(&self) -> Result<Object<'a>> {
        Ok(Object { key: self.key.clone(), entries: self.read("an object")? })
    }

    pub fn items(&self) -> Result<impl Iterator<Item = Self> + use<'a>> {
        let (list, items) = (self.clone(), self.read::<Vec<&RawValue>>("a list")?);
        Ok(items.into_iter().enumerate().map(move |(index, raw)| list.item(index, raw)))
    }

    /// Wraps `raw`, which is item `index` of this list, in a value that knows its path.
    pub fn item(&self, index: usize, raw: &'a RawValue) -> Self {
        Self { key: format!("{}[{index}]", self.key), raw }
    }

    pub fn invalid(&self, problem: impl Display) -> Error {
        invalid(format!("`{}` {problem}", self.key))
    }

    /// An error saying that this value is not supported. `what` describes the value.
    pub fn unsupported(&self, what: impl Display) -> Error {
        unsupported(format_args!("`{}` is {what}", self.key))
    }
}

impl<'a> Object<'a> {
    /// Parses the top-level object of a file.
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let file = without_bom(file);
        if let Some(problem) = mistaken_file(file) {
            return Err(invalid(problem));
        }
        let entries = serde_json::from_slice(file).map_err(|cause| {
            let remedy =
                if cause.is_eof() { "it is cut short; download it again" } else { "mend it" };
            invalid(format!("the JSON is not valid: {cause}; {remedy}"))
        })?;
        Ok(Self { key: String::new(), entries })
    }

    /// The value under `name`, unless it is missing or null.
    pub fn get(&self, name: &str) -> Option<Json<'a>> {
        let (_, raw) = self.raw_entries().rfind(|&(other, _)| other == name)?;
        (raw.get() != "null").then(|| Json { key: self.key_of(name), raw })
    }

    pub fn require(&self, name: &str) -> Result<Json<'a>> {
        self.get(name).ok_or_else(|| self.invalid(name, "is missing; restore it"))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.get(name).map(|value| value.read("true or false")).transpose()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.raw_entries().map(|(name, raw)| (name, Json { key: self.key_of(name), raw }))
    }

    /// Like [`Self::iter`], but does not build a path for each value. Use it for a large object,
    /// such as a vocabulary.
    pub fn raw_entries(&self) -> impl DoubleEndedIterator<Item = (&str, &'a RawValue)> {
        self.entries.0.iter().map(|(name, raw)| (&**name, *raw))
    }

    /// An error saying what is wrong with the value under `name`.
    pub fn invalid(&self, name: &str, problem: impl Display) -> Error {
        invalid(format!("`{}` {problem}", self.key_of(name)))
    }

    fn key_of(&self, name: &str) -> String {
        match name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
            true if self.key.is_empty() => name.to_owned(),
            true => format!("{}.{name}", self.key),
            false => format!("{}[{}]", self.key, excerpt(name.as_bytes())),
        }
    }
}

/// The text of a JSON string, or `None` if `raw` is not a valid string. The text is borrowed unless
/// it contains an escape.
pub(crate) fn text_of(raw: &RawValue) -> Option<Cow<'_, str>> {
    let inside = raw.get().strip_prefix('"')?.strip_suffix('"')?;
    match inside.contains('\\') {
        true => serde_json::from_str(raw.get()).ok().map(Cow::Owned),
        false => Some(Cow::Borrowed(inside)),
    }
}

pub(super) fn unsupported(what: impl Display) -> Error {
    Error::Unsupported(format!(
        "{what}, which corebpe cannot reproduce exactly; use the tokenizers library for this model"
    ))
}

/// Passes the settings in one of transformers' files to `read`. Python writes an endless number, as
/// in `"model_max_length": Infinity`, in a way that JSON does not allow. It is read as `null`.
pub(crate) fn with_settings<T>(
    sources: &Sources,
    path: &Path,
    read: impl FnOnce(&Object<'_>) -> Result<T>,
) -> Result<T> {
    // Inside a string, these quotes would have backslashes before them.
    const ENDLESS: &str = r#"([{,]\s*"\w+"\s*:\s*)(?:-?Infinity|NaN)"#;
    sources.with_file(path, |contents| {
        let text =
            str::from_utf8(contents).ok().filter(|t| t.contains("Infinity") || t.contains("NaN"));
        let mended = text.and_then(|text| {
            fancy_regex::Regex::new(ENDLESS).ok()?.try_replacen(text, 0, "${1}null").ok()
        });
        read(&Object::parse(mended.as_deref().map_or(contents, str::as_bytes))?)
    })
}
