//! Takes the text, and any kept fields, out of one JSON object.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::block::{Block, Kind};
use super::nesting::{Nested, find, names_near};
use super::non_finite;
use crate::chat::Data;
use crate::corpus::options::Options;
use crate::corpus::problems::{Problem, Remedy, as_utf8, shortened, wrong_field};
use crate::error::excerpt;

/// Appends the record's `field` to `text`. On failure, says at which byte, and what is wrong.
pub(super) fn text(record: &[u8], field: &str, text: &mut String) -> Result<(), Problem> {
    // This parser accepts raw control characters in the text, and most are harmless. Zero bytes are
    // not: a crash or a broken download can leave zeros in place of whole records.
    if memchr::memchr(0, record).is_some() {
        return Err(diagnose(record, field));
    }
    let mut parser = serde_json::Deserializer::from_slice(record);
    let found = parser.deserialize_map(TextFinder { field, record, text });
    match found.and_then(|found| parser.end().map(|()| found)) {
        Ok(true) => Ok(()),
        Ok(false) if nested_text(record, field, text).is_some() => Ok(()),
        _ => Err(diagnose(record, field)),
    }
}

fn nested_text(record: &[u8], field: &str, text: &mut String) -> Option<()> {
    string(find(&Value::of_record(record).ok()?, field)?.json.as_bytes(), text).ok()
}

/// Appends the string that `json` is to `text`.
pub(super) fn string(json: &[u8], text: &mut String) -> Result<(), Problem> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    let reader = StringAsBytes(|bytes: &[u8]| append(bytes, json, text));
    let read = reader.deserialize(&mut parser).and_then(|()| parser.end());
    read.map_err(|_| format!("{} is not a string", excerpt(json)).into())
}

/// The whole record, without the fields that are null.
pub(super) fn row(record: &[u8]) -> Result<Data<'_>, Problem> {
    match Data::from_json(as_utf8(record)?) {
        Ok(row @ Data::Object(_)) => Ok(row),
        Ok(other) => {
            Err(format!("the record is {}; it must be an object with `messages`", other.kind())
                .into())
        }
        Err(cause) => {
            Err(Value::of_record(record).err().unwrap_or_else(|| cause.to_string().into()))
        }
    }
}

/// Appends `"name":value,` for each kept field, with `null` for one that is missing.
pub(super) fn kept(record: &[u8], options: &Options, kept: &mut String) -> Result<(), Problem> {
    let record = Value::of_record(record)?;
    for name in &options.keep {
        let value = find(&record, name).map_or("null", |value| value.json);
        *kept += &serde_json::Value::from(&**name).to_string();
        kept.push(':');
        // A JSON string cannot hold a raw line break, so removing line breaks changes no value.
        kept.extend(value.split(['\r', '\n']).map(str::trim_ascii_start));
        kept.push(',');
    }
    Ok(())
}

/// Whether any record of `block` has this field. It is always true if the block is not JSON. (A
/// table's columns are checked when it is opened.)
pub(crate) fn may_have_field(block: &Block, name: &str) -> bool {
    let mut records = block.records.iter().map(|record| &block.bytes[record.bytes.clone()]);
    let has = |record: &[u8]| Ok(find(&Value::of_record(record)?, name).is_some());
    !matches!(block.kind, Kind::Json)
        || records.any(|record| non_finite::allowing(record, has).unwrap_or(false))
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// A JSON value. If it is an object, its fields are parsed when they are first asked for.
struct Value<'a> {
    json: &'a str,
    fields: OnceCell<Fields<'a>>,
}

impl<'a> Value<'a> {
    fn of_record(record: &'a [u8]) -> Result<Self, Problem> {
        let json = as_utf8(record)?;
        Ok(Self { json, fields: fields(json)?.into() })
    }

    fn fields(&self) -> &Fields<'a> {
        self.fields.get_or_init(|| serde_json::from_str(self.json).unwrap_or_default())
    }
}

impl Nested for Value<'_> {
    fn field(&self, key: &str) -> Option<Self> {
        Some(Self { json: self.fields().get(key)?.get(), fields: OnceCell::new() })
    }

    fn keys(&self) -> Vec<String> {
        self.fields().keys().cloned().collect()
    }
}

fn fields(record: &str) -> Result<Fields<'_>, Problem> {
    serde_json::from_str(record).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let at = record.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        // serde_json counts lines within the record, and the user needs them within the file.
        let cause = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        let start = excerpt(record.as_bytes());
        let message = match error.classify() {
            serde_json::error::Category::Data => {
                format!("the record {start} is not a JSON object; check that the file is whole, and is JSON")
            }
            _ if error.is_eof() => format!(
                "the JSON record {start} is not complete ({cause}); it is cut short, or is spread \
                 over several lines without being in an array"
            ),
            _ => format!("the JSON record {start} is not valid: {cause} at column {column}"),
        };
        // A lone brace opens a file of settings, such as a source tree has.
        Problem { at, remedy: (record == "{").then_some(Remedy::ReadAsText), ..message.into() }
    })
}

/// Reads the record again, slowly, to say why it has no text.
#[cold]
fn diagnose(record: &[u8], field: &str) -> Problem {
    let record = match Value::of_record(record) {
        Ok(record) => record,
        Err(problem) => return problem,
    };
    let problem = match find(&record, field) {
        Some(value) => format!("the field {field:?} is {}, not a string", shortened(value.json)),
        None => format!("there is no field {field:?}"),
    };
    wrong_field(problem, &names_near(&record, field))
}

struct TextFinder<'a> {
    field: &'a str,
    record: &'a [u8],
    text: &'a mut String,
}

impl<'de> Visitor<'de> for TextFinder<'_> {
    /// Whether the field is there.
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<bool, M::Error> {
        let (start, mut is_found) = (self.text.len(), false);
        let is_field = |key: &[u8]| Some(key == self.field.as_bytes());
        while let Some(is_field) = map.next_key_seed(StringAsBytes(is_field))? {
            if is_field {
                // If a key is repeated, the last counts, as in Python.
                self.text.truncate(start);
                map.next_value_seed(StringAsBytes(|bytes: &[u8]| {
                    append(bytes, self.record, self.text)
                }))?;
                is_found = true;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(is_found)
    }
}

/// Appends the bytes of a parsed string to `text`. An escaped lone surrogate, such as `\ud800`,
/// becomes U+FFFD. Returns `None` if the string is not UTF-8 and neither is `record` itself.
fn append(bytes: &[u8], record: &[u8], text: &mut String) -> Option<()> {
    if let Ok(valid) = simdutf8::basic::from_utf8(bytes) {
        text.push_str(valid);
        return Some(());
    }
    simdutf8::basic::from_utf8(record).ok()?;
    // The record is valid UTF-8, so every invalid byte comes from an escaped lone surrogate. Each
    // surrogate has become three invalid bytes, of which the first is 0xed.
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend((chunk.invalid() == [0xed]).then_some(char::REPLACEMENT_CHARACTER));
    }
    Some(())
}

/// Reads a JSON string as bytes, because `serde_json` accepts lone surrogates only that way.
struct StringAsBytes<F>(F);

impl<'de, T, F: FnOnce(&[u8]) -> Option<T>> DeserializeSeed<'de> for StringAsBytes<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<T, D::Error> {
        parser.deserialize_bytes(self)
    }
}

impl<T, F: FnOnce(&[u8]) -> Option<T>> Visitor<'_> for StringAsBytes<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T, E> {
        self.0(bytes).ok_or_else(|| E::custom("not UTF-8"))
    }
}
