//! The Arrow types that a table's columns are read as.

use arrow_schema::TimeUnit::{Millisecond, Second};
use arrow_schema::{DataType, Field};

use crate::corpus::columns::conform::with_children;

/// Changes a string or binary column to a view type, whose values point into their page. A string
/// that the file stores once for many rows is then held in memory only once.
pub(super) fn viewed(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        _ => return in_offset_time(field),
    })
}

/// Changes each timestamp's time zone to `+00:00`. To write a time in a zone with a name, even
/// "UTC", Arrow needs a time zone database.
pub(super) fn in_offset_time(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        _ => return with_children(field, in_offset_time),
    })
}

/// Gives a dictionary of strings 32-bit keys, and changes any other dictionary to a plain column. A
/// shard combines rows from many files, so its dictionary may outgrow narrower keys.
pub(super) fn widened(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Dictionary(_, values) if values.is_string() => {
            DataType::Dictionary(DataType::Int32.into(), values.clone())
        }
        DataType::Dictionary(_, values) => (**values).clone(),
        DataType::RunEndEncoded(_, values) => widened(values).data_type().clone(),
        _ => return with_children(field, widened),
    })
}

/// Parquet has no unit of seconds, and no date in milliseconds. Most readers would see bare integers.
pub(super) fn in_parquets_units(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(Second, zone) => DataType::Timestamp(Millisecond, zone.clone()),
        DataType::Time32(Second) => DataType::Time32(Millisecond),
        DataType::Date64 => DataType::Date32,
        _ => return with_children(field, in_parquets_units),
    })
}

/// Whether `field` has strings or bytes, once it is [`widened`].
pub(super) fn is_text(field: &Field) -> bool {
    use DataType::{Binary, BinaryView, Dictionary, LargeBinary};
    let field = widened(field);
    let kind = field.data_type();
    kind.is_string() || matches!(kind, Binary | LargeBinary | BinaryView | Dictionary(..))
}
