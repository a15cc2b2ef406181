//! Makes a column of each field that is asked for, however deeply it lies in structs and maps.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, MapArray, RecordBatch, StructArray, UInt64Array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::batches::guarded;
use crate::corpus::read::nesting::{Nested, columns_for, find};

/// Whether one of the fields `names` may lie in `column`.
pub(super) fn leads_to_any(column: &Field, names: &[String]) -> bool {
    names.iter().flat_map(|name| columns_for(name)).any(|(name, _)| name == column.name())
}

/// The indexes of the columns in which the fields `names` may lie.
pub(super) fn columns_of(schema: &Schema, names: &[String]) -> Vec<usize> {
    (0..schema.fields().len()).filter(|&at| leads_to_any(schema.field(at), names)).collect()
}

pub(super) struct TableColumn {
    pub about: FieldRef,
    values: ArrayRef,
}

impl TableColumn {
    /// All of a table, as one column of structs.
    pub fn of_rows(rows: RecordBatch) -> Self {
        let values = StructArray::from(rows);
        Self {
            about: Field::new("", values.data_type().clone(), true).into(),
            values: Arc::new(values),
        }
    }

    /// A table without rows, in which to look for fields.
    pub fn of_schema(schema: SchemaRef) -> Result<Self, String> {
        guarded("Arrow", || Ok::<_, String>(Self::of_rows(RecordBatch::new_empty(schema))))
    }

    /// The field `name`, under that full name.
    pub fn named(&self, name: &str) -> Option<Self> {
        let Self { about, values } = find(self, name)?;
        Some(Self { about: (*about).clone().with_name(name).with_nullable(true).into(), values })
    }

    /// A table of the fields `names`, which must all be there.
    pub fn select(&self, names: &[String]) -> Result<RecordBatch, String> {
        let columns = names.iter().map(|name| {
            let column =
                self.named(name).ok_or_else(|| format!("the field {name:?} cannot be read"));
            column.map(|Self { about, values }| (about, values))
        });
        let (fields, columns): (Vec<_>, _) = columns.collect::<Result<_, _>>()?;
        let rows =
            StructArray::try_new_with_length(fields.into(), columns, None, self.values.len());
        rows.map(RecordBatch::from).map_err(|cause| cause.to_string())
    }
}

impl Nested for TableColumn {
    fn field(&self, key: &str) -> Option<Self> {
        if let Some(map) = self.values.as_map_opt() {
            return value_at(map, key);
        }
        let structs = self.values.as_struct_opt()?;
        let (index, about) = structs.fields().find(key)?;
        let values = match structs.nulls() {
            None => structs.column(index).clone(),
            // Where a struct is null, its fields may hold anything.
            Some(nulls) => {
                let is_null = BooleanArray::new(!nulls.inner(), None);
                arrow_select::nullif::nullif(structs.column(index), &is_null).ok()?
            }
        };
        Some(Self { about: about.clone(), values })
    }

    fn keys(&self) -> Vec<String> {
        let fields = self.values.as_struct_opt().into_iter().flat_map(StructArray::fields);
        fields.map(|field| field.name().clone()).collect()
    }
}

/// Each row's value for `key`, or null. A map's type does not list its keys. So if its values have
/// fields, a dot is taken to lead into them.
fn value_at(map: &MapArray, key: &str) -> Option<TableColumn> {
    if !map.key_type().is_string() || key.contains('.') && map.value_type().is_nested() {
        return None;
    }
    let keys = arrow_cast::cast(map.keys(), &DataType::LargeUtf8).ok()?;
    let (keys, offsets) = (keys.as_string::<i64>(), map.value_offsets());
    let entry = |row: usize| {
        let mut entries = offsets[row] as usize..offsets[row + 1] as usize;
        entries.rfind(|&at| map.is_valid(row) && keys.value(at) == key).map(|at| at as u64)
    };
    let entries = UInt64Array::from_iter((0..map.len()).map(entry));
    let values = arrow_select::take::take(map.values(), &entries, None).ok()?;
    Some(TableColumn { about: map.entries().fields()[1].clone(), values })
}
