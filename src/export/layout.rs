//! Lays out JSON with one item on each line, so that a vocabulary can be read and compared.

use serde_json::json;

pub(super) fn field(key: &str, value: impl std::fmt::Display) -> String {
    format!("{}: {value}", json!(key))
}

/// A list or an object with one item on each line. `depth` is how deeply it is nested.
pub(super) fn lines(
    brackets: &str,
    depth: usize,
    items: impl IntoIterator<Item = String>,
) -> String {
    let (indent, (open, close)) = ("  ".repeat(depth), brackets.split_at(1));
    let items = Vec::from_iter(items.into_iter().map(|item| format!("\n{indent}  {item}")));
    format!("{open}{}\n{indent}{close}", items.join(","))
}
