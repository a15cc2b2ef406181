//! The `tojson` filter. transformers defines it as Python's `json.dumps`.

use std::borrow::Cow;

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::arguments::named;
use super::printing::{entries, is_dict, number, replacing};
use super::tracer::{Known, TraceOutcome, Tracer, invalid};
use super::values::Converter;
use crate::chat::data::Data;
use crate::chat::traced::{Author, Traced};

/// No real template indents by more.
const MAX_INDENT: usize = 1024;

pub(super) fn tojson(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let [value, ensure_ascii, indent, separators, sort_keys] =
        named(arguments, ["value", "ensure_ascii", "indent", "separators", "sort_keys"])?;
    let indent = match (indent.as_str(), indent.as_i64()) {
        _ if indent.is_none() || indent.is_undefined() => None,
        (Some(text), _) => Some(text.to_owned()),
        (_, Some(width)) if width <= MAX_INDENT as i64 => Some(" ".repeat(width.max(0) as usize)),
        _ => return Err(invalid("tojson's indent must be a small number or a string")),
    };
    let separator = |index, usual: &str| match separators.is_true() {
        true => Ok(separators.get_item_by_index(index)?.to_string()),
        false => TraceOutcome::Ok(usual.to_owned()),
    };
    let style = Style {
        comma: separator(0, if indent.is_some() { "," } else { ", " })?,
        colon: separator(1, ": ")?,
        indent,
        is_ascii: ensure_ascii.is_true(),
        is_sorted: sort_keys.is_true(),
    };
    Tracer::of(state).build(|known, out| JsonWriter { style: &style, known, out }.value(&value, 0))
}

/// `data` as Python's `json.dumps` writes it, with every character as it is.
pub(crate) fn json_text(data: &Data<'_>) -> crate::Result<String> {
    let (mut known, mut out) = (Known::default(), Traced::default());
    known.max_bytes = usize::MAX;
    let value = Converter(&mut known.made).value(data, Author::Template)?;
    let (comma, colon) = (", ".into(), ": ".into());
    let style = Style { comma, colon, indent: None, is_ascii: false, is_sorted: false };
    let written = JsonWriter { style: &style, known: &known, out: &mut out }.value(&value, 0);
    // Data has nothing that JSON lacks, and there is no limit, so nothing else can fail.
    written.map(|()| out.text).map_err(|_| crate::Error::OutOfMemory)
}

struct Style {
    comma: String,
    colon: String,
    indent: Option<String>,
    is_ascii: bool,
    is_sorted: bool,
}

struct JsonWriter<'a> {
    style: &'a Style,
    known: &'a Known,
    out: &'a mut Traced,
}

impl JsonWriter<'_> {
    fn mark(&mut self, text: &str) {
        self.out.push(text, Author::Unknown);
    }

    fn value(&mut self, value: &Value, depth: usize) -> TraceOutcome<()> {
        match value.kind() {
            ValueKind::String => self.string(value.as_str().unwrap_or_default()),
            ValueKind::Seq => {
                self.container(["[", "]"], value.try_iter()?.map(|item| (None, item)), depth)?;
            }
            _ if is_dict(value) => {
                let mut fields = Vec::from_iter(entries(value).map(|(key, v)| (Some(key), v)));
                if self.style.is_sorted {
                    fields.sort_by(|a, b| a.0.cmp(&b.0));
                }
                self.container(["{", "}"], fields.into_iter(), depth)?;
            }
            _ => self.mark(&scalar(value)?),
        }
        self.known.check(self.out)
    }

    fn container(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = (Option<Value>, Value)>,
        depth: usize,
    ) -> TraceOutcome<()> {
        self.mark(open);
        let mut is_empty = true;
        for (key, item) in items {
            self.mark(if std::mem::take(&mut is_empty) { "" } else { &self.style.comma });
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                match key.as_str() {
                    Some(text) => self.string(text),
                    None => self.string(&scalar(&key)?),
                }
                self.mark(&self.style.colon);
            }
            self.value(&item, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth)?;
        }
        self.mark(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> TraceOutcome<()> {
        let Some(indent) = &self.style.indent else { return Ok(()) };
        self.mark("\n");
        (0..depth).try_for_each(|_| {
            self.mark(indent);
            self.known.check(self.out)
        })
    }

    fn string(&mut self, text: &str) {
        self.mark("\"");
        let escape = |part| escaped(part, self.style.is_ascii);
        self.out.append_changed(self.known.view(text), 0..text.len(), escape);
        self.mark("\"");
    }
}

fn scalar(value: &Value) -> TraceOutcome<String> {
    Ok(match value.kind() {
        ValueKind::None => "null".into(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number => number(value).replace("inf", "Infinity").replace("nan", "NaN"),
        kind => return Err(invalid(format!("tojson cannot write a value of the kind {kind}"))),
    })
}

fn escaped(text: &str, is_ascii: bool) -> Cow<'_, str> {
    replacing(text, |character| match character {
        '"' | '\\' | '\n' | '\r' | '\t' => Some(character.escape_default().to_string()),
        '\x08' => Some("\\b".into()),
        '\x0c' => Some("\\f".into()),
        ' '..='~' => None,
        '\x7f'.. if !is_ascii => None,
        _ => Some(
            character.encode_utf16(&mut [0; 2]).iter().map(|u| format!("\\u{u:04x}")).collect(),
        ),
    })
}
