//! Bounds how deeply a template and its values nest. Compiling, comparing and dropping them all
//! recurse, and would otherwise overflow the stack.

use minijinja::machinery::Token;
use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, State, Value};

use super::arguments::items;
use super::printing::{entries, is_dict};
use super::tracer::{TraceOutcome, invalid};
use crate::chat::data::Data;

/// Real templates have fewer than 100 of either.
const MAX_OPERATORS_IN_A_TAG: usize = 500;
const MAX_ELIFS: usize = 500;

/// Counts what nests without brackets, as in `a.b.c`. minijinja limits the rest itself.
#[derive(Default)]
pub(super) struct Chains {
    operators: usize,
    elifs: usize,
}

impl Chains {
    pub fn count(&mut self, token: &Token<'_>) -> TraceOutcome<()> {
        use Token::*;
        match token {
            VariableStart | BlockStart => self.operators = 0,
            Ident("elif") => self.elifs += 1,
            Ident("and" | "or" | "not" | "if" | "in" | "is") => self.operators += 1,
            Ident(_) | Str(_) | String(_) | Int(_) | Float(_) | Comma | Colon | Assign => {}
            BraceOpen | BraceClose | BracketClose | ParenClose => {}
            _ => self.operators += 1,
        }
        match self.operators <= MAX_OPERATORS_IN_A_TAG && self.elifs <= MAX_ELIFS {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::SyntaxError,
                "a tag has too many operators, or there are too many `elif` tags",
            )),
        }
    }
}

/// Checks a container that the template has just built. An iterator becomes a list, since it might
/// wrap another.
pub(super) fn built(state: &State<'_, '_>, value: &Value) -> TraceOutcome {
    if value.kind() != ValueKind::Iterable {
        return walk(state, value, 0, &|_| Ok(())).map(|()| value.clone());
    }
    let list = items(value)?.map(|item| state.consume_fuel(1).map(|()| item));
    built(state, &list.collect::<TraceOutcome>()?)
}

/// Checks a value for a namespace. A namespace can be changed, so it could come to hold itself.
pub(super) fn storable(state: &State<'_, '_>, value: &Value) -> TraceOutcome {
    let value =
        if value.kind() == ValueKind::Iterable { built(state, value)? } else { value.clone() };
    let only_data = |part: &Value| match part.kind() == ValueKind::Map && !is_dict(part) {
        true => Err(invalid("a namespace can hold only data")),
        false => Ok(()),
    };
    walk(state, &value, 0, &only_data).map(|()| value)
}

/// Visits every part of `value`, and pays for each. So a part that is shared many times over cannot
/// make a later comparison take exponential time.
fn walk(
    state: &State<'_, '_>,
    value: &Value,
    depth: usize,
    check: &dyn Fn(&Value) -> TraceOutcome<()>,
) -> TraceOutcome<()> {
    let inner = |part| walk(state, &part, depth + 1, check);
    check(value)?;
    match value.kind() {
        _ if depth > 2 * Data::MAX_DEPTH => Err(invalid("a value is nested too deeply")),
        ValueKind::Seq | ValueKind::Iterable => {
            state.consume_fuel(1 + value.len().unwrap_or(0) as u64 / 4)?;
            items(value)?.try_for_each(inner)
        }
        ValueKind::Map => {
            state.consume_fuel(1 + value.len().unwrap_or(0) as u64 / 4)?;
            entries(value).try_for_each(|(key, part)| inner(key).and_then(|()| inner(part)))
        }
        _ => Ok(()),
    }
}
