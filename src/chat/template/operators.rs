//! The operators whose results must be traced, or in which minijinja is more lenient than Python.

use std::cmp::Ordering;

use minijinja::value::{Tuple, ValueKind};
use minijinja::{State, Value};

use super::arguments::optional_integer;
use super::piles::{Pile, joined};
use super::printing::{is_tuple, print, replacing};
use super::strings;
use super::tracer::{TraceOutcome, Tracer, invalid};
use super::values::whole_number;

fn is_number(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
}

fn sequence_like(like: &Value, items: impl Iterator<Item = Value>) -> Value {
    if is_tuple(like) { Tuple::from(Vec::from_iter(items)).into() } else { items.collect() }
}

/// `a + b + ...`
pub(super) fn sum(state: &mut State<'_, '_>, terms: &[Value]) -> TraceOutcome {
    if are_plain_strings(state, terms) {
        return concatenate(state, terms);
    }
    if let Some(pile) = terms[0].downcast_object_ref::<Pile>()
        && let Some(longer) = pile.plus(state, &terms[1..])?
    {
        return Ok(longer);
    }
    let first = joined(state, &terms[0])?;
    terms[1..].iter().try_fold(first, |total, term| add(state, &total, term))
}

fn are_plain_strings(state: &mut State<'_, '_>, terms: &[Value]) -> bool {
    !Tracer::of(state).has_markup && terms.iter().all(|term| term.kind() == ValueKind::String)
}

fn add(state: &mut State<'_, '_>, left: &Value, right: &Value) -> TraceOutcome {
    let are_both = |kind| left.kind() == kind && right.kind() == kind;
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        add_strings(Tracer::of(state), [left, right])
    } else if are_both(ValueKind::Seq) && is_tuple(left) == is_tuple(right) {
        state.consume_fuel((left.len().unwrap_or(0) + right.len().unwrap_or(0)) as u64 / 4)?;
        Ok(sequence_like(left, left.try_iter()?.chain(right.try_iter()?)))
    } else if is_number(left) && is_number(right) {
        add_numbers(left, right)
    } else {
        Err(invalid(format!("cannot add {} and {}", left.kind(), right.kind())))
    }
}

fn add_numbers(left: &Value, right: &Value) -> TraceOutcome {
    let integer = |value: &Value| match value.kind() {
        ValueKind::Bool => Some(value.is_true().into()),
        _ => i128::try_from(value.clone()).ok().filter(|_| value.is_integer()),
    };
    let float = |v: &Value| integer(v).map_or_else(|| f64::try_from(v.clone()), |n| Ok(n as f64));
    match (integer(left), integer(right)) {
        (Some(a), Some(b)) => {
            a.checked_add(b).map(whole_number).ok_or_else(|| invalid("a sum is too large"))
        }
        _ => Ok((float(left)? + float(right)?).into()),
    }
}

/// If either string is `Markup`, Python escapes the other for HTML.
fn add_strings(tracer: &mut Tracer, terms: [&str; 2]) -> TraceOutcome {
    let is_markup = terms.iter().any(|term| tracer.known.is_markup(term));
    let entity = |character| match character {
        '&' => Some("&amp;"),
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '\'' => Some("&#39;"),
        '"' => Some("&#34;"),
        _ => None,
    };
    tracer.build_as(is_markup, |known, out| {
        for term in terms {
            match is_markup && !known.is_markup(term) {
                true => {
                    out.append_changed(known.view(term), 0..term.len(), |t| replacing(t, entity))
                }
                false => out.append(known.view(term)),
            }
        }
        Ok(())
    })
}

/// `a ~ b ~ ...`
pub(super) fn concatenate(state: &mut State<'_, '_>, terms: &[Value]) -> TraceOutcome {
    if let Some(pile) = terms[0].downcast_object_ref::<Pile>()
        && let Some(longer) = pile.tilde(state, &terms[1..])?
    {
        return Ok(longer);
    }
    let first = joined(state, &terms[0])?;
    let mut terms = [&first].into_iter().chain(&terms[1..]);
    Tracer::of(state).build(|known, out| terms.try_for_each(|term| print(term, known, out)))
}

/// `{{ a ~ b ~ ... }}`, or `{{ a }}`.
pub(super) fn emit(state: &mut State<'_, '_>, terms: &[Value]) -> TraceOutcome<()> {
    let Tracer { known, output, .. } = Tracer::of(state);
    let before = output.text.len();
    terms.iter().try_for_each(|term| print(term, known, output))?;
    let written = output.text.len() - before;
    state.consume_fuel(written as u64 / 64)
}

/// `{{ a + b + ... }}`
pub(super) fn emit_sum(state: &mut State<'_, '_>, terms: &[Value]) -> TraceOutcome<()> {
    if are_plain_strings(state, terms) {
        return emit(state, terms);
    }
    let total = sum(state, terms)?;
    emit(state, &[total])
}

/// `value[start:stop:step]`
pub(super) fn slice(
    state: &mut State<'_, '_>,
    value: &Value,
    start: &Value,
    stop: &Value,
    step: &Value,
) -> TraceOutcome {
    let len = match value.kind() {
        ValueKind::String | ValueKind::Seq => value.len().unwrap_or(0) as i64,
        kind => return Err(invalid(format!("cannot slice {kind}"))),
    };
    let step = optional_integer(step)?.unwrap_or(1);
    let (lowest, highest) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let bound = |given: &Value, usual| {
        let given = optional_integer(given)?.map(|at| if at < 0 { at + len } else { at });
        TraceOutcome::Ok(given.map_or(usual, |at| at.clamp(lowest, highest)))
    };
    let (start, stop) = match step.cmp(&0) {
        Ordering::Greater => (bound(start, lowest)?, bound(stop, highest)?),
        Ordering::Less => (bound(start, highest)?, bound(stop, lowest)?),
        Ordering::Equal => return Err(invalid("the step of a slice is zero")),
    };
    let indexes = std::iter::successors(Some(start), |at| at.checked_add(step))
        .take_while(|&at| if step > 0 { at < stop } else { at > stop })
        .map(|at| at as usize);
    let Some(text) = value.as_str() else {
        state.consume_fuel(indexes.clone().count() as u64)?;
        return Ok(sequence_like(value, indexes.filter_map(|at| value.get_item_by_index(at).ok())));
    };
    if step == 1 {
        let byte =
            |at: i64| text.char_indices().nth(at as usize).map_or(text.len(), |(byte, _)| byte);
        return strings::part(state, text, byte(start)..byte(stop.max(start)));
    }
    let characters = Vec::from_iter(text.chars());
    Ok(String::from_iter(indexes.map(|at| characters[at])).into())
}

/// How two values are ordered. Python orders only numbers, strings and lists, each among themselves.
pub(super) fn order(left: &Value, right: &Value) -> TraceOutcome<Ordering> {
    let are_both = |kind| left.kind() == kind && right.kind() == kind;
    match is_number(left) && is_number(right)
        || are_both(ValueKind::String)
        || are_both(ValueKind::Seq)
    {
        true => Ok(left.cmp(right)),
        false => Err(invalid(format!("cannot order {} and {}", left.kind(), right.kind()))),
    }
}

/// `item in container`
pub(super) fn contains(
    state: &mut State<'_, '_>,
    item: &Value,
    container: &Value,
) -> TraceOutcome<bool> {
    if container.kind() == ValueKind::String && item.kind() != ValueKind::String {
        return Err(invalid(format!("cannot look for {} in a string", item.kind())));
    }
    let is_found = minijinja::tests::is_in(state, item, &iterable(container)?)?;
    if let Some(text) = container.as_str().filter(|_| is_found) {
        Tracer::of(state).note_match_in(text);
    }
    Ok(is_found)
}

/// Fails unless a `for` loop can run over `value`.
pub(super) fn iterable(value: &Value) -> TraceOutcome {
    match value.kind() {
        ValueKind::None | ValueKind::Bool | ValueKind::Number => {
            Err(invalid(format!("{} is not iterable", value.kind())))
        }
        _ => Ok(value.clone()),
    }
}
