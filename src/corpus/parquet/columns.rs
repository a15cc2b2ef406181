//! The types of the kept fields. Every shard must have the same, so they are settled before the job
//! starts: from a Parquet input's own schema, or else from the first records.

use std::path::Path;

use arrow_json::reader::infer_json_schema_from_iterator;
use arrow_schema::{DataType, Field, Fields};
use serde_json::Value;

use super::read::schema_of;
use crate::corpus::read::shortened;
use crate::corpus::refused;
use crate::error::Result;

#[derive(Clone, Default)]
pub(in crate::corpus) struct Columns(pub(super) Fields);

/// Kept fields, each `"name":value,`, as a JSON object.
pub(super) fn as_object(kept: &str) -> String {
    format!("{{{}}}", kept.strip_suffix(',').unwrap_or(kept))
}

impl Columns {
    pub fn new(names: &[String], first_input: &Path, sample: &[String]) -> Result<Self> {
        let records =
            sample.iter().filter_map(|kept| serde_json::from_str::<Value>(&as_object(kept)).ok());
        let schema = match schema_of(first_input) {
            Ok(schema) => schema,
            Err(_) => infer_json_schema_from_iterator(records.map(Ok)).map(Into::into).map_err(
                |cause| {
                    refused(format!(
                        "the kept fields vary too much for Parquet ({cause}); use --format jsonl"
                    ))
                },
            )?,
        };
        let field = |name: &String| match schema.field_with_name(name) {
            Ok(field) => field.clone().with_nullable(true),
            Err(_) => Field::new(name, DataType::Null, true),
        };
        Ok(Self(names.iter().map(field).map(|field| settled(&field)).collect()))
    }

    /// Arrow would round a number to fit, or drop a field that it has no place for.
    pub fn check(&self, kept: &str) -> std::result::Result<(), String> {
        let record: Value = serde_json::from_str(&as_object(kept)).map_err(|cause| {
            format!("a kept field cannot go in Parquet ({cause}); use --format jsonl")
        })?;
        match self.0.iter().find(|field| !fits(&record[field.name()], field.data_type())) {
            None => Ok(()),
            Some(field) => Err(format!(
                "the kept field {:?} is {}, which a Parquet column of {} (by the first records) cannot hold; use --format jsonl",
                field.name(),
                shortened(&record[field.name()].to_string()),
                field.data_type(),
            )),
        }
    }
}

/// What the sample left open, as with a list that was always empty, is taken for text.
fn settled(field: &Field) -> Field {
    match field.data_type() {
        DataType::Null => field.clone().with_data_type(DataType::Utf8),
        _ => with_children(field, settled),
    }
}

/// `field`, with `change` applied to the item of a list or the fields of a struct.
pub(super) fn with_children(field: &Field, change: fn(&Field) -> Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::List(item) => DataType::List(change(item).into()),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| change(field)).collect())
        }
        other => other.clone(),
    })
}

fn fits(value: &Value, kind: &DataType) -> bool {
    match (value, kind) {
        (Value::Null, _) | (Value::Bool(_), DataType::Boolean) => true,
        (Value::Number(number), DataType::Int64) => number.is_i64(),
        (Value::Number(number), _) if kind.is_integer() => !number.is_f64(),
        (Value::Number(number), _) if kind.is_floating() && !number.is_f64() => {
            number.as_i64().is_some_and(|whole| whole.unsigned_abs() <= 1 << 53)
        }
        (Value::Number(_), _) => kind.is_numeric(),
        (Value::String(_), _) => {
            !(kind.is_numeric() || kind.is_nested() || *kind == DataType::Boolean)
        }
        (Value::Array(items), DataType::List(item)) => {
            items.iter().all(|value| fits(value, item.data_type()))
        }
        // Parquet has no struct without fields.
        (Value::Object(entries), DataType::Struct(fields)) if !fields.is_empty() => {
            entries.iter().all(|(name, value)| {
                fields.find(name).is_some_and(|(_, field)| fits(value, field.data_type()))
            })
        }
        (Value::Object(_), DataType::Map(..)) => true,
        _ => false,
    }
}
