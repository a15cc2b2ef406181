//! Python's operations on strings, which keep the source of every byte. Each takes the string as its
//! first argument.

use std::ops::Range;

use minijinja::{State, Value};

use super::arguments::{items, limit, named, optional_text, text};
use super::printing::print;
use super::tracer::{TraceOutcome, Tracer, invalid};
use crate::chat::traced::Author;

/// Python's white space includes four control characters that Unicode's does not.
pub(crate) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// `str(value)`. A string is returned as it is.
pub(super) fn to_string(state: &mut State<'_, '_>, value: &Value) -> TraceOutcome {
    match value.as_str() {
        Some(_) => Ok(value.clone()),
        None => Tracer::of(state).build(|known, out| print(value, known, out)),
    }
}

pub(super) fn part(state: &mut State<'_, '_>, text: &str, part: Range<usize>) -> TraceOutcome {
    Tracer::of(state).derive(text, |view, out| out.append_part(view, part))
}

/// The range of `part` within `whole`, of which it is a slice.
fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

pub(super) fn strip<const LEFT: bool, const RIGHT: bool>(
    state: &mut State<'_, '_>,
    arguments: &[Value],
) -> TraceOutcome {
    let [value, characters] = named(arguments, ["value", "chars"])?;
    let (whole, characters) = (text(&value)?, optional_text(&characters)?);
    let is_stripped = |c| characters.map_or_else(|| is_space(c), |set| set.contains(c));
    let rest = if LEFT { whole.trim_start_matches(is_stripped) } else { whole };
    let rest = if RIGHT { rest.trim_end_matches(is_stripped) } else { rest };
    if rest.len() == whole.len() { Ok(value) } else { part(state, whole, range_in(whole, rest)) }
}

pub(super) fn remove_affix<const LEFT: bool>(
    state: &mut State<'_, '_>,
    arguments: &[Value],
) -> TraceOutcome {
    let [value, affix] = named(arguments, ["value", "affix"])?;
    let (whole, affix) = (text(&value)?, text(&affix)?);
    let rest = if LEFT { whole.strip_prefix(affix) } else { whole.strip_suffix(affix) };
    part(state, whole, range_in(whole, rest.unwrap_or(whole)))
}

/// A list of new strings, each a slice of `whole`.
fn list_of_parts<'a>(
    state: &mut State<'_, '_>,
    whole: &str,
    parts: impl Iterator<Item = &'a str>,
) -> TraceOutcome<Vec<Value>> {
    let new_string =
        |slice| state.consume_fuel(1).and_then(|()| part(state, whole, range_in(whole, slice)));
    parts.map(new_string).collect()
}

pub(super) fn split(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let [value, separator, most] = named(arguments, ["value", "sep", "maxsplit"])?;
    let (whole, mut splits_left) = (text(&value)?, limit(&most)?);
    let parts = match optional_text(&separator)? {
        Some("") => return Err(invalid("the separator is empty")),
        Some(separator) => {
            list_of_parts(state, whole, whole.splitn(splits_left.saturating_add(1), separator))
        }
        None => {
            let mut rest = whole;
            let words = std::iter::from_fn(|| {
                rest = rest.trim_start_matches(is_space);
                let end = rest.find(is_space).filter(|_| splits_left > 0).unwrap_or(rest.len());
                splits_left = splits_left.saturating_sub(1);
                let word;
                (word, rest) = rest.split_at(end);
                (!word.is_empty()).then_some(word)
            });
            list_of_parts(state, whole, words)
        }
    };
    parts.map(Value::from)
}

pub(super) fn split_from_right(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let [value, separator, most] = named(arguments, ["value", "sep", "maxsplit"])?;
    let (whole, count) = (text(&value)?, limit(&most)?.saturating_add(1));
    let separator = optional_text(&separator)?.filter(|separator| !separator.is_empty());
    let parts = whole.rsplitn(count, separator.ok_or_else(|| invalid("rsplit needs a separator"))?);
    Ok(list_of_parts(state, whole, parts)?.into_iter().rev().collect())
}

/// The lines of `text`, without their ends.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_end =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut rest = text;
    std::iter::from_fn(move || {
        let (line, after) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
        let after = after.strip_prefix("\r\n").or_else(|| after.strip_prefix(is_end));
        (!std::mem::replace(&mut rest, after.unwrap_or_default()).is_empty()).then_some(line)
    })
}

pub(super) fn split_lines(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let [value] = named(arguments, ["value"])?;
    let whole = text(&value)?;
    list_of_parts(state, whole, lines(whole)).map(Value::from)
}

pub(super) fn indent(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    /// No real template indents by more.
    const MAX_WIDTH: usize = 1024;
    let [value, width, first, blank] = named(arguments, ["s", "width", "first", "blank"])?;
    let margin =
        match (width.as_str(), if width.is_undefined() { Some(4) } else { width.as_usize() }) {
            (Some(margin), _) => margin.to_owned(),
            (_, Some(width @ ..=MAX_WIDTH)) => " ".repeat(width),
            _ => return Err(invalid("indent's width must be a small number or a string")),
        };
    // Jinja adds a line end, so that one at the end of the text starts a last, empty line.
    let (whole, ended) = (text(&value)?, format!("{}\n", text(&value)?));
    Tracer::of(state).build(|known, out| {
        lines(&ended).enumerate().try_for_each(|(index, line)| {
            let has_margin =
                if index == 0 { first.is_true() } else { blank.is_true() || !line.is_empty() };
            out.push(if index > 0 { "\n" } else { "" }, Author::Unknown);
            out.push(if has_margin { &margin } else { "" }, Author::Unknown);
            out.append_part(known.view(whole), range_in(&ended, line));
            known.check(out)
        })
    })
}

pub(super) fn replace(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let [value, old, new, most] = named(arguments, ["value", "old", "new", "count"])?;
    let (whole, old, new, most) = (text(&value)?, text(&old)?, text(&new)?, limit(&most)?);
    Tracer::of(state).build(|known, out| {
        let (view, new, mut done) = (known.view(whole), known.view(new), 0);
        for (at, _) in whole.match_indices(old).take(most) {
            out.append_part(view, done..at);
            out.append(new);
            known.check(out)?;
            done = at + old.len();
        }
        out.append_part(view, done..whole.len());
        Ok(())
    })
}

/// The `join` filter, which prints each item.
pub(super) fn join(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let [list, separator, attribute] = named(arguments, ["value", "d", "attribute"])?;
    let mut parts = Vec::new();
    for item in items(&list)? {
        state.consume_fuel(1)?;
        parts.push(if attribute.is_undefined() { item } else { item.get_item(&attribute)? });
    }
    Tracer::of(state).build(|known, out| {
        parts.iter().enumerate().try_for_each(|(index, part)| {
            if index > 0 {
                print(&separator, known, out)?;
            }
            print(part, known, out)
        })
    })
}

/// Which letters become capitals. All others become small.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Capitals {
    None,
    All,
    First,
    /// Each letter that does not follow a letter, as in Python's `title`.
    AfterNonLetter,
    /// The start of each word, as in Jinja's `title`.
    AfterSpace,
}

pub(super) fn change_case(
    state: &mut State<'_, '_>,
    arguments: &[Value],
    capitals: Capitals,
) -> TraceOutcome {
    let [value] = named(arguments, ["value"])?;
    let whole = text(&value)?;
    // The small sigma depends on its neighbours, and Rust has no table of title case.
    let has_title_case =
        |c: char| c.to_uppercase().len() > 1 || matches!(c, 'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' | 'ა'..='ჿ');
    let is_uncertain = match capitals {
        Capitals::None | Capitals::All => false,
        Capitals::First => whole.starts_with(has_title_case) || whole.contains('Σ'),
        _ => whole.contains(has_title_case) || whole.contains('Σ'),
    };
    if is_uncertain {
        return Err(invalid("corebpe cannot put this text in title case exactly as Python does"));
    }
    let mut previous = None;
    let mut change = |character: char, out: &mut String| {
        let is_capital = match (capitals, previous.replace(character)) {
            (Capitals::All, _) | (_, None) => true,
            (Capitals::AfterNonLetter, Some(c)) => !(c.is_lowercase() || c.is_uppercase()),
            (Capitals::AfterSpace, Some(c)) => is_space(c) || "-({[<".contains(c),
            _ => false,
        };
        if is_capital {
            out.extend(character.to_uppercase())
        } else {
            out.extend(character.to_lowercase())
        }
    };
    Tracer::of(state).derive(whole, |view, out| {
        out.append_changed(view, 0..whole.len(), |part| match capitals {
            Capitals::None => part.to_lowercase(),
            _ => part.chars().fold(String::new(), |mut changed, character| {
                change(character, &mut changed);
                changed
            }),
        });
    })
}
