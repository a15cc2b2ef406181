//! Writes JSON that is safe to print on a terminal. JSON allows some control characters unescaped,
//! and a terminal would act on them, so all of them are escaped here.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

struct EscapingControls;

impl Formatter for EscapingControls {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut done = 0;
        for (at, control) in text.char_indices().filter(|(_, character)| character.is_control()) {
            write!(out, "{}\\u{:04x}", &text[done..at], u32::from(control))?;
            done = at + control.len_utf8();
        }
        out.write_all(&text.as_bytes()[done..])
    }
}

pub(super) fn write(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, EscapingControls))?)
}

/// Serializes `value` now, so that it can be embedded in other JSON later.
pub(super) fn rendered(value: &impl Serialize) -> io::Result<Box<RawValue>> {
    let mut bytes = Vec::new();
    write(&mut bytes, value)?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// The same JSON text, with no control character left bare.
pub(super) fn without_controls(json: &str) -> String {
    let safe = |character: char| match character {
        // JSON allows these only as white space between values.
        '\0'..' ' => " ".to_owned(),
        _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    if json.contains(char::is_control) { json.chars().map(safe).collect() } else { json.into() }
}
