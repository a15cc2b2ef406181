//! Converts a column of an input file to the type that it has in the shards. A conversion that
//! would change any value is refused.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, make_array, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef};

/// The fields inside a nested type.
pub(crate) fn children(kind: &DataType) -> &[FieldRef] {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    match kind {
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            std::slice::from_ref(item)
        }
        ListView(item) | LargeListView(item) => std::slice::from_ref(item),
        Struct(fields) => fields,
        _ => &[],
    }
}

/// Returns `field` with `change` applied to each of its direct children.
pub(crate) fn with_children(field: &Field, change: impl Fn(&Field) -> Field) -> Field {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    field.clone().with_data_type(match field.data_type() {
        List(item) => List(change(item).into()),
        LargeList(item) => LargeList(change(item).into()),
        ListView(item) => ListView(change(item).into()),
        LargeListView(item) => LargeListView(change(item).into()),
        FixedSizeList(item, len) => FixedSizeList(change(item).into(), *len),
        Map(entries, is_sorted) => Map(change(entries).into(), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(|field| change(field)).collect()),
        other => other.clone(),
    })
}

/// Converts `array` to the type `wanted`. Returns `None` if that would change or drop a value.
pub(crate) fn conform(array: &ArrayRef, wanted: &DataType) -> Option<ArrayRef> {
    let (data, found) = (array.to_data(), array.data_type());
    let inner: Vec<ArrayRef> = match (found, wanted) {
        _ if found == wanted => return Some(array.clone()),
        _ if array.logical_null_count() == array.len() => {
            return Some(new_null_array(wanted, array.len()));
        }
        (DataType::Struct(have), DataType::Struct(want)) => {
            have.iter().try_for_each(|field| want.find(field.name()).map(drop))?;
            let column = |field: &FieldRef| match array.as_struct().column_by_name(field.name()) {
                Some(column) => conform(column, field.data_type()),
                None => Some(new_null_array(field.data_type(), array.len())),
            };
            want.iter().map(column).collect::<Option<_>>()?
        }
        // Match the key and the value by position, because writers give them different names.
        (DataType::Map(..), DataType::Map(entries, _)) => {
            let columns = array.as_map().entries().columns().iter();
            let column = |(column, field): (_, &FieldRef)| conform(column, field.data_type());
            let columns = columns.zip(children(entries.data_type())).map(column);
            let columns = columns.collect::<Option<_>>()?;
            vec![rebuilt(array.as_map().entries(), entries.data_type(), columns)?]
        }
        _ if found.is_list() && wanted.is_list() => {
            // First convert the kind of list, such as `LargeList` to `List`. Then convert its
            // items.
            let own_item = |_: &Field| (*children(found)[0]).clone();
            let outer = with_children(&Field::new("", wanted.clone(), true), own_item);
            if found != outer.data_type() {
                return conform(&cast(array, outer.data_type())?, wanted);
            }
            let items = make_array(data.child_data()[0].clone());
            vec![conform(&items, children(wanted)[0].data_type())?]
        }
        _ if family(found)? == family(wanted)? => {
            let converted = cast(array, wanted)?;
            return (cast(&converted, found)?.to_data() == data).then_some(converted);
        }
        _ => return None,
    };
    rebuilt(array, wanted, inner)
}

fn rebuilt(array: &dyn Array, kind: &DataType, inner: Vec<ArrayRef>) -> Option<ArrayRef> {
    let inner = inner.iter().map(|array| array.to_data()).collect();
    let data = array.to_data().into_builder().data_type(kind.clone()).child_data(inner);
    data.build().ok().map(make_array)
}

fn cast(array: &ArrayRef, kind: &DataType) -> Option<ArrayRef> {
    cast_with_options(array, kind, &CastOptions { safe: false, ..Default::default() }).ok()
}

/// A group of types whose values mean the same thing. Casts are tried only within a family, so the
/// number 1 never becomes the string "1".
#[derive(PartialEq)]
enum Family {
    Number,
    Text,
    Bytes,
    Date,
    TimeOfDay,
    Duration,
    Timestamp { has_zone: bool },
}

fn family(kind: &DataType) -> Option<Family> {
    Some(match kind {
        _ if kind.is_numeric() => Family::Number,
        _ if kind.is_string() => Family::Text,
        _ if kind.is_binary() => Family::Bytes,
        DataType::Date32 | DataType::Date64 => Family::Date,
        DataType::Time32(_) | DataType::Time64(_) => Family::TimeOfDay,
        DataType::Duration(_) => Family::Duration,
        DataType::Timestamp(_, zone) => Family::Timestamp { has_zone: zone.is_some() },
        DataType::Dictionary(_, values) => return family(values),
        _ => return None,
    })
}
