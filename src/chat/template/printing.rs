//! Writes values as Python's `str` and `repr` do.

use std::borrow::Cow;

use minijinja::Value;
use minijinja::value::{Tuple, ValueKind};

use super::tracer::{Known, TraceOutcome, invalid};
use crate::chat::traced::{Author, Traced};

/// The entries of a mapping, in order.
pub(super) fn entries(map: &Value) -> impl Iterator<Item = (Value, Value)> + use<> {
    map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten()
}

/// Whether `value` is a `dict` in Python. minijinja also counts namespaces, loops and macros as
/// mappings.
pub(super) fn is_dict(value: &Value) -> bool {
    let is_internal = |name: &str| name.starts_with("minijinja::");
    value.kind() == ValueKind::Map && value.as_object().is_some_and(|v| !is_internal(v.type_name()))
}

pub(super) fn is_tuple(value: &Value) -> bool {
    value.downcast_object_ref::<Tuple>().is_some()
}

/// Appends `str(value)`. An undefined value is empty.
#[inline]
pub(super) fn print(value: &Value, known: &Known, out: &mut Traced) -> TraceOutcome<()> {
    match value.as_str() {
        Some(text) => out.append(known.view(text)),
        None if value.is_undefined() => {}
        None => represent(value, known, out)?,
    }
    known.check(out)
}

/// Appends `repr(value)`.
fn represent(value: &Value, known: &Known, out: &mut Traced) -> TraceOutcome<()> {
    let mark = |out: &mut Traced, text: &str| out.push(text, Author::Unknown);
    match value.kind() {
        ValueKind::Undefined => mark(out, "Undefined"),
        ValueKind::None => mark(out, "None"),
        ValueKind::Bool => mark(out, if value.is_true() { "True" } else { "False" }),
        ValueKind::Number => mark(out, &number(value)),
        ValueKind::String => {
            let text = value.as_str().unwrap_or_default();
            let quote = if text.contains('\'') && !text.contains('"') { "\"" } else { "'" };
            mark(out, quote);
            out.append_changed(known.view(text), 0..text.len(), |part| escaped(part, quote));
            mark(out, quote);
        }
        ValueKind::Seq => {
            let is_tuple = is_tuple(value);
            mark(out, if is_tuple { "(" } else { "[" });
            for (index, item) in value.try_iter()?.enumerate() {
                mark(out, if index > 0 { ", " } else { "" });
                represent(&item, known, out)?;
            }
            mark(out, if is_tuple && value.len() == Some(1) { "," } else { "" });
            mark(out, if is_tuple { ")" } else { "]" });
        }
        _ if is_dict(value) => {
            mark(out, "{");
            for (index, (key, item)) in entries(value).enumerate() {
                mark(out, if index > 0 { ", " } else { "" });
                represent(&key, known, out)?;
                mark(out, ": ");
                represent(&item, known, out)?;
            }
            mark(out, "}");
        }
        _ => return Err(invalid("only data can be printed, not a function or an iterator")),
    }
    known.check(out)
}

fn escaped<'a>(text: &'a str, quote: &str) -> Cow<'a, str> {
    replacing(text, |character| match character {
        '\n' | '\r' | '\t' | '\\' => Some(character.escape_default().to_string()),
        _ if quote.starts_with(character) => Some(format!("\\{character}")),
        _ if is_printable(character) => None,
        '\0'..='\u{ff}' => Some(format!("\\x{:02x}", u32::from(character))),
        '\u{100}'..='\u{ffff}' => Some(format!("\\u{:04x}", u32::from(character))),
        _ => Some(format!("\\U{:08x}", u32::from(character))),
    })
}

/// Rust escapes the same characters as Python, except at the start of a string.
fn is_printable(character: char) -> bool {
    match character.is_ascii() {
        true => !character.is_ascii_control(),
        false => String::from_iter(['a', character]).escape_debug().count() == 2,
    }
}

/// `text`, with each character for which `replacement` gives something replaced by that.
pub(super) fn replacing<T: AsRef<str>>(
    text: &str,
    replacement: impl Fn(char) -> Option<T>,
) -> Cow<'_, str> {
    let (mut replaced, mut done) = (String::new(), 0);
    for (at, character) in text.char_indices() {
        if let Some(new) = replacement(character) {
            replaced.extend([&text[done..at], new.as_ref()]);
            done = at + character.len_utf8();
        }
    }
    if done == 0 { text.into() } else { (replaced + &text[done..]).into() }
}

/// Python writes a float with the fewest digits that identify it, as Rust does. They differ in when
/// and how they write an exponent.
pub(super) fn number(value: &Value) -> String {
    let Some(float) = f64::try_from(value.clone()).ok().filter(|_| !value.is_integer()) else {
        return value.to_string();
    };
    let scientific = format!("{float:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..16 if float.fract() == 0.0 => format!("{float:.1}"),
        -4..16 => float.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}
