//! Reads values from Arrow arrays. No text is copied.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, downcast_dictionary_array};
use arrow_schema::{DataType, Field};

use crate::chat::data::{Data, too_deep};
use crate::error::{Result, refused};
use crate::sys::memory;

/// Row `index` of a valid array. A field of a struct that is null is left out.
pub(crate) fn value(array: &dyn Array, index: usize) -> Result<Data<'_>> {
    nested(array, index, 0)
}

fn nested(array: &dyn Array, index: usize, depth: usize) -> Result<Data<'_>> {
    let items = |field, values, range: std::ops::Range<usize>| {
        range
            .map(|at| of_field(field, values, at, depth + 1))
            .collect::<Result<_>>()
            .map(Data::List)
    };
    macro_rules! list {
        ($field:expr, $offset:ty) => {{
            let list = array.as_list::<$offset>();
            let [start, end] = [index, index + 1].map(|at| list.value_offsets()[at] as usize);
            items($field, list.values().as_ref(), start..end)?
        }};
    }
    macro_rules! number {
        ($variant:ident, $kind:ty) => {
            Data::$variant(array.as_primitive::<$kind>().value(index).into())
        };
    }
    memory::expect(size_of::<Data<'_>>())?;
    Ok(match array.data_type() {
        _ if depth > Data::MAX_DEPTH => return Err(too_deep()),
        DataType::Null => Data::Null,
        _ if array.is_null(index) => Data::Null,
        DataType::Utf8 => array.as_string::<i32>().value(index).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(index).into(),
        DataType::Utf8View => array.as_string_view().value(index).into(),
        DataType::Struct(fields) => {
            let mut object = Vec::with_capacity(fields.len());
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                let value = of_field(field, column.as_ref(), index, depth + 1)?;
                object.extend((!value.is_null()).then(|| (field.name().into(), value)));
            }
            Data::Object(object)
        }
        DataType::List(field) => list!(field, i32),
        DataType::LargeList(field) => list!(field, i64),
        DataType::FixedSizeList(field, len) => {
            let len = *len as usize;
            items(
                field,
                array.as_fixed_size_list().values().as_ref(),
                index * len..(index + 1) * len,
            )?
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let entries = (map.value_offsets()[index]..map.value_offsets()[index + 1]).map(|at| {
                let Data::Text(key) = nested(map.keys(), at as usize, depth + 1)? else {
                    return Err(refused("a map has keys that are not strings; make them strings"));
                };
                Ok((key, nested(map.values(), at as usize, depth + 1)?))
            });
            Data::Object(entries.collect::<Result<_>>()?)
        }
        DataType::Dictionary(..) => downcast_dictionary_array! {
            array => array.key(index).map_or(Ok(Data::Null), |at| nested(array.values(), at, depth + 1))?,
            _ => Data::Null,
        },
        DataType::Boolean => array.as_boolean().value(index).into(),
        DataType::Int8 => number!(Integer, Int8Type),
        DataType::Int16 => number!(Integer, Int16Type),
        DataType::Int32 => number!(Integer, Int32Type),
        DataType::Int64 => number!(Integer, Int64Type),
        DataType::UInt8 => number!(Integer, UInt8Type),
        DataType::UInt16 => number!(Integer, UInt16Type),
        DataType::UInt32 => number!(Integer, UInt32Type),
        DataType::UInt64 => number!(Integer, UInt64Type),
        DataType::Float16 => number!(Float, Float16Type),
        DataType::Float32 => number!(Float, Float32Type),
        DataType::Float64 => number!(Float, Float64Type),
        other => Data::Opaque(other.to_string()),
    })
}

/// `datasets` stores a value as JSON text where its type differs from row to row.
fn of_field<'a>(
    field: &Field,
    array: &'a dyn Array,
    index: usize,
    depth: usize,
) -> Result<Data<'a>> {
    match nested(array, index, depth)? {
        Data::Text(std::borrow::Cow::Borrowed(json))
            if field.extension_type_name() == Some("arrow.json") =>
        {
            Data::from_json(json)
        }
        value => Ok(value),
    }
}
