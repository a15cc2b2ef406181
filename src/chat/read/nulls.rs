//! Tells the nulls that Arrow filled in from real ones, in rows that have become Python objects.
//!
//! Arrow gives all the objects at one place in a column the same fields, in the same order. So where
//! two such objects differ, Arrow has not touched them, and their nulls are real.

use crate::chat::data::Data;

/// Removes from each column of `row` the null fields that Arrow may have added.
pub(crate) fn drop_filled(row: &mut Data<'_>) {
    let Data::Object(columns) = row else { return };
    for (_, value) in columns.iter_mut().filter(|column| has_doubtful_null(&column.1)) {
        drop_if_alike(vec![value]);
    }
}

/// A JSON schema has reason for a null as its `default` or `const`, and nowhere else.
fn has_doubtful_null(value: &Data<'_>) -> bool {
    match value {
        Data::List(items) => items.iter().any(has_doubtful_null),
        Data::Object(fields) => fields.iter().any(|(name, value)| match value {
            Data::Null => name != "default" && name != "const",
            _ => has_doubtful_null(value),
        }),
        _ => false,
    }
}

/// `values` are all those at one place.
fn drop_if_alike(values: Vec<&mut Data<'_>>) {
    let (mut items, mut objects, mut has_scalar) = (Vec::new(), Vec::new(), false);
    for value in values {
        match value {
            Data::List(list) => items.extend(list),
            Data::Object(fields) => objects.push(fields),
            other => has_scalar |= !other.is_null(),
        }
    }
    let Some(first) = objects.first() else {
        return if !items.is_empty() && !has_scalar {
            drop_if_alike(items);
        };
    };
    let is_alike = |other: &&mut Vec<(_, _)>| {
        other.iter().map(|field| &field.0).eq(first.iter().map(|field| &field.0))
    };
    if has_scalar || !items.is_empty() || !objects.iter().all(is_alike) {
        return;
    }
    for at in 0..first.len() {
        drop_if_alike(objects.iter_mut().map(|fields| &mut fields[at].1).collect());
    }
    objects.into_iter().for_each(|fields| fields.retain(|field| !field.1.is_null()));
}
