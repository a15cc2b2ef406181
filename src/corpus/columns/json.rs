//! Converts kept fields between JSON and Arrow. Arrow's decoder silently rounds a number that does
//! not fit, and drops a field that is not in the schema. So each value is checked first.

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_json::ReaderBuilder;
use arrow_json::reader::infer_json_schema_from_iterator;
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema};
use rustc_hash::FxBuildHasher;
use serde_json::Value;
use serde_json::value::RawValue;

use super::conform::with_children;

/// The limit on distinct keys. Each key becomes a column, with a cell in every row. If each row had
/// its own keys, memory would grow with the square of the number of rows.
const MAX_KEYS: usize = 1000;

/// Wraps kept fields in a JSON object. For example, `"a":1,"b":2,` becomes `{"a":1,"b":2}`.
pub(crate) fn as_object(kept: &str) -> String {
    format!("{{{}}}", kept.strip_suffix(',').unwrap_or(kept))
}

/// Infers the types of the kept fields from a sample of records.
pub(crate) fn infer(sample: &[String]) -> Result<Schema, String> {
    let mut keys = HashSet::new();
    let records = sample.iter().filter_map(|kept| serde_json::from_str(&as_object(kept)).ok());
    let records = records.take_while(|record| add_keys(record, 0, &mut keys));
    let schema = infer_json_schema_from_iterator(records.map(Ok));
    if keys.len() > MAX_KEYS {
        return Err(format!(
            "they have over {MAX_KEYS} different keys, and each would be a column"
        ));
    }
    schema.map_err(|cause| cause.to_string())
}

/// Adds a hash of each key's full path to `keys`. Returns `false` once there are more than
/// [`MAX_KEYS`].
fn add_keys(value: &Value, path: u64, keys: &mut HashSet<u64>) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| add_keys(item, path, keys)),
        Value::Object(entries) => entries.iter().all(|(key, value)| {
            let path = FxBuildHasher.hash_one((path, key));
            keys.insert(path);
            keys.len() <= MAX_KEYS && add_keys(value, path, keys)
        }),
        _ => true,
    }
}

pub(crate) fn entries(object: &str) -> serde_json::Result<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object)
}

/// Whether a column of type `kind` can hold `value` without changing it.
pub(crate) fn fits(value: &RawValue, kind: &DataType) -> bool {
    let json = value.get();
    let is_whole = || !json.contains(['.', 'e', 'E']);
    let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let is_decoded = || {
        let fields = Fields::from(vec![Field::new("v", kind.clone(), true)]);
        decode(&format!("{{\"v\":{json}}}"), 1, &fields).is_ok()
    };
    match (json.as_bytes()[0], kind) {
        (b'n', _) | (b't' | b'f', DataType::Boolean) => true,
        (_, DataType::Dictionary(_, values)) => fits(value, values),
        (_, DataType::Int64) => json.parse::<i64>().is_ok(),
        _ if is_number && kind.is_integer() => is_whole() && is_decoded(),
        (_, DataType::Float64) if is_whole() => {
            json.parse::<i64>().is_ok_and(|whole| whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS)
        }
        (_, DataType::Float64) => json.parse::<f64>().is_ok_and(f64::is_finite),
        (_, DataType::Float32) => json.parse::<f32>().is_ok_and(|narrow| {
            narrow.to_string().parse() == json.parse::<f64>()
                || json.parse() == Ok(f64::from(narrow))
        }),
        _ if is_number => kind.is_numeric() && is_decoded(),
        // An escape may be a lone surrogate, which UTF-8 cannot hold.
        (b'"', _) if kind.is_string() => {
            !json.contains("\\u") || serde_json::from_str::<String>(json).is_ok()
        }
        (b'"', _) => kind.is_temporal() && is_decoded(),
        (b'[', DataType::List(item) | DataType::LargeList(item)) => {
            let items = serde_json::from_str::<Vec<&RawValue>>(json);
            items.is_ok_and(|items| items.iter().all(|value| fits(value, item.data_type())))
        }
        // Parquet has no struct without fields.
        (b'{', DataType::Struct(fields)) if !fields.is_empty() => {
            entries(json).is_ok_and(|entries| {
                entries.iter().all(|(name, value)| {
                    fields.find(name).is_some_and(|(_, field)| fits(value, field.data_type()))
                })
            })
        }
        (b'{', DataType::Map(..)) => is_decoded(),
        _ => false,
    }
}

/// Decodes `json`, which holds `rows` JSON objects, into one array for each field.
pub(crate) fn decode(
    json: &str,
    rows: usize,
    fields: &Fields,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let plain: Fields = fields.iter().map(|field| without_dictionaries(field)).collect();
    let mut decoder =
        ReaderBuilder::new(Schema::new(plain).into()).with_batch_size(rows).build_decoder()?;
    decoder.decode(json.as_bytes())?;
    let batch = decoder.flush()?;
    let columns = batch.iter().flat_map(RecordBatch::columns).zip(fields);
    columns.map(|(column, field)| arrow_cast::cast(column, field.data_type())).collect()
}

pub(crate) fn without_dictionaries(field: &Field) -> Field {
    match field.data_type() {
        DataType::Dictionary(_, values) => field.clone().with_data_type((**values).clone()),
        _ => with_children(field, without_dictionaries),
    }
}

/// Returns `field` with the keys of its maps changed to strings, because JSON keys must be strings.
pub(crate) fn with_text_keys(field: &Field) -> Field {
    let field = with_children(field, with_text_keys);
    if !matches!(field.data_type(), DataType::Map(..)) {
        return field;
    }
    with_children(&field, |entries| {
        let mut pair = super::conform::children(entries.data_type()).to_vec();
        pair[0] = (*pair[0]).clone().with_data_type(DataType::Utf8).into();
        entries.clone().with_data_type(DataType::Struct(pair.into()))
    })
}
