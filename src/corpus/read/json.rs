//! Takes the text, and any kept fields, out of one JSON object.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::block::{Block, Kind};
use crate::chat::Data;
use crate::corpus::options::Options;
use crate::corpus::problems::{Problem, Remedy, as_utf8, shortened, wrong_field};
use crate::error::excerpt;

/// Appends the record's text to `text`. On failure, says at which byte, and what is wrong.
pub(super) fn text(record: &[u8], options: &Options, text: &mut String) -> Result<(), Problem> {
    // This parser accepts raw control characters in the text, and most are harmless. Zero bytes are
    // not: a crash or a broken download can leave zeros in place of whole records.
    if memchr::memchr(0, record).is_some() {
        return Err(diagnose(record, options));
    }
    let mut parser = serde_json::Deserializer::from_slice(record);
    let found = parser.deserialize_map(TextFinder { field: options.field(), record, text });
    match found.and_then(|found| parser.end().map(|()| found)) {
        Ok(true) => Ok(()),
        _ => Err(diagnose(record, options)),
    }
}

/// The whole record, without the fields that are null.
pub(super) fn row(record: &[u8]) -> Result<Data<'_>, Problem> {
    match Data::from_json(as_utf8(record)?) {
        Ok(mut row @ Data::Object(_)) => {
            row.drop_nulls();
            Ok(row)
        }
        Ok(other) => {
            Err(format!("the record is {}; it must be an object with `messages`", other.kind())
                .into())
        }
        Err(cause) => Err(fields(record).err().unwrap_or_else(|| cause.to_string().into())),
    }
}

/// Appends `"name":value,` for each kept field, with `null` for one that is missing.
pub(super) fn kept(record: &[u8], options: &Options, kept: &mut String) -> Result<(), Problem> {
    let fields = fields(record)?;
    for name in &options.keep {
        let value = fields.get(name).map_or("null", |value| value.get());
        *kept += &serde_json::Value::from(&**name).to_string();
        kept.push(':');
        // A JSON string cannot hold a raw line break, so removing line breaks changes no value.
        kept.extend(value.split(['\r', '\n']).map(str::trim_ascii_start));
        kept.push(',');
    }
    Ok(())
}

/// Whether any record of `block` has this field. It is always true if the block is not JSON. (A
/// Parquet file's columns are checked when it is opened.)
pub(crate) fn may_have_field(block: &Block, name: &str) -> bool {
    let mut records = block.records.iter().map(|record| &block.bytes[record.bytes.clone()]);
    let has =
        |record| serde_json::from_slice(record).is_ok_and(|all: Fields| all.contains_key(name));
    block.kind != Kind::Json || records.any(has)
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

fn fields(record: &[u8]) -> Result<Fields<'_>, Problem> {
    let record = as_utf8(record)?;
    serde_json::from_str(record).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let at = record.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        // serde_json counts lines within the record, and the user needs them within the file.
        let cause = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        let start = excerpt(record.as_bytes());
        let message = match error.classify() {
            serde_json::error::Category::Data => {
                let message = format!("the record {start} is not a JSON object");
                return Problem { at, ..Remedy::ReadAsText.mends(message) };
            }
            _ if error.is_eof() => format!(
                "the JSON record {start} is not complete ({cause}); it is cut short, or is spread \
                 over several lines without being in an array"
            ),
            _ => format!("the JSON record {start} is not valid: {cause} at column {column}"),
        };
        Problem { at, ..message.into() }
    })
}

/// Reads the record again, slowly, to say why it has no text.
#[cold]
fn diagnose(record: &[u8], options: &Options) -> Problem {
    let field = options.field();
    let fields = match fields(record) {
        Ok(fields) => fields,
        Err(problem) => return problem,
    };
    let problem = match fields.get(field) {
        Some(value) => {
            format!("the field {field:?} is {}, not a string", shortened(value.get()))
        }
        None => format!("there is no field {field:?}"),
    };
    wrong_field(problem, fields.keys())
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
