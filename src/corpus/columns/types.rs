//! The Arrow types of the kept fields. Every shard must have the same types, so they are chosen
//! before the job starts. They come from the schemas of Parquet or Arrow inputs, or else from the first
//! records.

use arrow_schema::{DataType, Field, Fields, IntervalUnit, Schema};

use super::conform::{children, with_children};
use super::json;
use crate::corpus::choices::Format;
use crate::corpus::problems::{Problem, Remedy, shortened};
use crate::error::naming::Naming;
use crate::error::{Result, refused};

/// JSON Lines can hold any value.
const AS_JSONL: Remedy = Remedy::WriteAs(Format::Jsonl);

/// The most memory that the kept fields of one record may take as Arrow.
const MAX_WEIGHT: usize = 64 << 20;

#[derive(Clone, Default)]
pub(crate) struct Columns {
    pub fields: Fields,
    /// The number of leaf columns that Parquet needs for these fields.
    leaves: usize,
}

impl Columns {
    /// Takes the types from the first of `schemas`. If a type is unknown there, as in a column of
    /// nulls, it comes from a later schema. Returns `None` if there are no schemas.
    pub fn of_schemas(
        names: &[String],
        schemas: impl Iterator<Item = Result<Schema>>,
        naming: Naming,
    ) -> Result<Option<Self>> {
        let mut fields: Option<Vec<Field>> = None;
        for schema in schemas {
            let found = named(names, &schema?);
            let fields = fields.get_or_insert_with(|| found.clone());
            for (field, later) in fields.iter_mut().zip(found) {
                if is_open(field) && !is_open(&later) {
                    *field = later;
                }
            }
            if !fields.iter().any(is_open) {
                break;
            }
        }
        if let Some(field) = fields.iter().flatten().find(|field| !fits_parquet(field)) {
            return Err(refused(format!(
                "the kept field {:?} is {}, which Parquet cannot hold; leave it out, or {}",
                field.name(),
                field.data_type(),
                AS_JSONL.in_words(naming)
            )));
        }
        Ok(fields.map(Self::new))
    }

    /// Infers the types from `sample`. Each item holds one record's kept fields as JSON.
    pub fn of_sample(names: &[String], sample: &[String], naming: Naming) -> Result<Self> {
        let schema = json::infer(sample).map_err(|cause| {
            refused(format!(
                "the kept fields vary too much for Parquet: {cause}; {}",
                AS_JSONL.in_words(naming)
            ))
        })?;
        Ok(Self::new(named(names, &schema)))
    }

    fn new(fields: Vec<Field>) -> Self {
        let leaves = fields.iter().map(count_leaves).sum();
        Self { fields: fields.iter().map(settled).collect(), leaves }
    }

    /// An upper bound on the memory that these kept fields take as Arrow. It assumes that each
    /// object needs a cell in every leaf column.
    pub fn weight(&self, kept: &str) -> usize {
        const CELL: usize = 8;
        let objects = 1 + memchr::memchr_iter(b'{', kept.as_bytes()).count();
        kept.len() + objects * self.leaves * CELL
    }

    /// Fails unless the columns can hold these kept fields without changing any value.
    pub fn check(&self, kept: &str) -> Result<(), Problem> {
        let cannot = |cause| AS_JSONL.mends(format!("a kept field cannot go in Parquet ({cause})"));
        let object = json::as_object(kept);
        let values = json::entries(&object).map_err(|cause| cannot(cause.to_string()))?;
        if self.weight(kept) > MAX_WEIGHT {
            return Err(cannot("it has too many objects with different keys".into()));
        }
        let mut pairs = self.fields.iter().map(|field| (field, values[field.name()]));
        match pairs.find(|(field, value)| !json::fits(value, field.data_type())) {
            None => Ok(()),
            Some((field, value)) => Err(misfit(field, shortened(value.get()))),
        }
    }
}

/// The problem for a kept field that does not fit its column. `found` is its value or its type.
pub(super) fn misfit(column: &Field, found: impl std::fmt::Display) -> Problem {
    AS_JSONL.mends(format!(
        "the kept field {:?} is {found}, which a Parquet column of {} (by the first records) \
         cannot hold",
        column.name(),
        column.data_type(),
    ))
}

impl std::fmt::Display for Columns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fields
            .iter()
            .try_for_each(|field| writeln!(f, "{}: {}", field.name(), field.data_type()))
    }
}

fn named(names: &[String], schema: &Schema) -> Vec<Field> {
    let field = |name: &String| match schema.field_with_name(name) {
        Ok(field) => field.clone().with_nullable(true),
        Err(_) => Field::new(name, DataType::Null, true),
    };
    names.iter().map(field).collect()
}

/// Arrow has a few types that Parquet lacks.
fn fits_parquet(field: &Field) -> bool {
    match field.data_type() {
        DataType::Union(..) | DataType::Interval(IntervalUnit::MonthDayNano) => false,
        DataType::Struct(fields) if fields.is_empty() => false,
        kind => children(kind).iter().all(|field| fits_parquet(field)),
    }
}

/// Whether some part of its type is unknown, as with a list that was always empty.
fn is_open(field: &Field) -> bool {
    field.data_type().is_null() || children(field.data_type()).iter().any(|field| is_open(field))
}

/// Replaces each part of the type that is still unknown with a string type.
fn settled(field: &Field) -> Field {
    match field.data_type() {
        DataType::Null => field.clone().with_data_type(DataType::Utf8),
        _ => with_children(field, settled),
    }
}

fn count_leaves(field: &Field) -> usize {
    children(field.data_type()).iter().map(|field| count_leaves(field)).sum::<usize>().max(1)
}
