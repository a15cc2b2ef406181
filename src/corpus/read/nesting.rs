//! Finds a field by a name such as `page.body`, in any kind of record.
//!
//! A key may have a dot in it, so a name can be read in several ways. At each level, the longest key
//! that leads to a value wins.

use std::sync::Arc;

/// Where the document is, in a cell of a table.
#[derive(Clone)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) enum InCell {
    Whole,
    /// The cell is a string in JSON.
    JsonString,
    /// The cell is an object in JSON, and the document is its field of this name.
    JsonField(Arc<str>),
}

/// A value that may have fields.
pub(super) trait Nested: Sized {
    fn field(&self, key: &str) -> Option<Self>;

    fn keys(&self) -> Vec<String>;
}

/// Each way to cut `name` at a dot, with the longest first part first.
fn cuts(name: &str) -> impl Iterator<Item = (&str, &str)> {
    name.rmatch_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]))
}

pub(super) fn find<T: Nested>(record: &T, name: &str) -> Option<T> {
    let inside = |(key, rest)| find(&record.field(key)?, rest);
    record.field(name).or_else(|| cuts(name).find_map(inside))
}

/// The keys of `record`, and the full names of the fields that lie beside the way to `name`.
pub(super) fn names_near<T: Nested>(record: &T, name: &str) -> Vec<String> {
    let mut names = record.keys();
    for (key, rest) in cuts(name).chain([(name, "")]) {
        let inner = record.field(key).filter(|_| !name.is_empty());
        let inner = inner.map_or(Vec::new(), |inner| names_near(&inner, rest));
        names.extend(inner.iter().map(|inner| format!("{key}.{inner}")));
    }
    names
}

/// The columns of a table that may hold the field `name`, in order of preference. With all but the
/// first comes the rest of the name, which is to be found in the JSON text of each cell.
pub(super) fn columns_for(name: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    [(name, None)].into_iter().chain(cuts(name).map(|(column, rest)| (column, Some(rest))))
}
