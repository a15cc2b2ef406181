//! Matches the arguments of a call to parameters, as Python does.

use minijinja::Value;

use super::printing::entries;
use super::tracer::{TraceOutcome, invalid};

/// The value of each parameter in `names`, be it given by position or by name. One that is not given
/// is undefined.
pub(super) fn named<const N: usize>(
    arguments: &[Value],
    names: [&str; N],
) -> TraceOutcome<[Value; N]> {
    let (by_name, by_position) = match arguments.split_last() {
        Some((last, others)) if last.is_kwargs() => (Some(last), others),
        _ => (None, arguments),
    };
    if by_position.len() > N {
        return Err(invalid("there are too many arguments"));
    }
    let mut values = std::array::from_fn(|at| by_position.get(at).cloned().unwrap_or_default());
    for (name, value) in by_name.into_iter().flat_map(entries) {
        match names.iter().position(|known| name.as_str() == Some(known)) {
            Some(at) if at >= by_position.len() => values[at] = value,
            _ => return Err(invalid(format!("the argument `{name}` is unknown or repeated"))),
        }
    }
    Ok(values)
}

pub(super) fn text(value: &Value) -> TraceOutcome<&str> {
    value.as_str().ok_or_else(|| invalid(format!("a string is needed, not {}", value.kind())))
}

fn is_absent(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

pub(super) fn optional_text(value: &Value) -> TraceOutcome<Option<&str>> {
    (!is_absent(value)).then(|| text(value)).transpose()
}

pub(super) fn optional_integer(value: &Value) -> TraceOutcome<Option<i64>> {
    match value.as_i64().filter(|_| value.is_integer()) {
        None if !is_absent(value) => {
            Err(invalid(format!("a whole number is needed, not {}", value.kind())))
        }
        integer => Ok(integer),
    }
}

/// How many times to split or replace. A negative number means no limit.
pub(super) fn limit(value: &Value) -> TraceOutcome<usize> {
    Ok(optional_integer(value)?.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX))
}

/// The items that a `for` loop over `value` visits. minijinja would take none for an empty list.
pub(super) fn items(value: &Value) -> TraceOutcome<impl Iterator<Item = Value> + use<>> {
    match value.is_none() {
        true => Err(invalid("none is not iterable")),
        false => value.try_iter(),
    }
}
