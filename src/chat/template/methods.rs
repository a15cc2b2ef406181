//! The methods of Python's strings and dicts. One that is not here is an error, so none can differ
//! from Python's in silence.

use minijinja::value::{Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

use super::arguments::{items, named, text};
use super::format::format;
use super::printing::{entries, is_dict};
use super::strings::{self, Capitals, change_case, is_space};
use super::tracer::{TraceOutcome, Tracer};

pub(super) fn call(
    state: &mut State<'_, '_>,
    value: &Value,
    name: &str,
    arguments: &[Value],
) -> TraceOutcome {
    match value.as_str() {
        Some(text) => {
            of_string(state, text, name, &[std::slice::from_ref(value), arguments].concat())
        }
        None if is_dict(value) => {
            state.consume_fuel(if name == "get" { 0 } else { value.len().unwrap_or(0) as u64 })?;
            of_dict(value, name, arguments)
        }
        None => Err(ErrorKind::UnknownMethod.into()),
    }
}

/// `arguments` starts with the string itself.
fn of_string(
    state: &mut State<'_, '_>,
    whole: &str,
    name: &str,
    arguments: &[Value],
) -> TraceOutcome {
    let operand = || named(arguments, ["self", "operand"]).map(|[_, operand]| operand);
    let any_affix = |has: fn(&str, &str) -> bool| match operand()? {
        tuple if tuple.downcast_object_ref::<Tuple>().is_some() => {
            items(&tuple)?.try_fold(false, |found, affix| Ok(found || has(whole, text(&affix)?)))
        }
        affix => TraceOutcome::Ok(has(whole, text(&affix)?)),
    };
    let index_of = |at: Option<usize>| at.map_or(-1, |at| whole[..at].chars().count() as i64);
    // These methods of `Markup` escape their arguments.
    let is_plain = !Tracer::of(state).known.is_markup(whole);
    let result = match name {
        "strip" => strings::strip::<true, true>(state, arguments)?,
        "lstrip" => strings::strip::<true, false>(state, arguments)?,
        "rstrip" => strings::strip::<false, true>(state, arguments)?,
        "removeprefix" => strings::remove_affix::<true>(state, arguments)?,
        "removesuffix" => strings::remove_affix::<false>(state, arguments)?,
        "split" => strings::split(state, arguments)?,
        "rsplit" => strings::split_from_right(state, arguments)?,
        "splitlines" => strings::split_lines(state, arguments)?,
        "replace" if is_plain => strings::replace(state, arguments)?,
        "format" if is_plain => format(state, arguments)?,
        "join" if is_plain => {
            items(&operand()?)?.try_for_each(|item| text(&item).map(drop))?;
            strings::join(state, &[operand()?, arguments[0].clone()])?
        }
        "lower" => change_case(state, arguments, Capitals::None)?,
        "upper" => change_case(state, arguments, Capitals::All)?,
        "capitalize" => change_case(state, arguments, Capitals::First)?,
        "title" => change_case(state, arguments, Capitals::AfterNonLetter)?,
        "startswith" => any_affix(|whole, affix| whole.starts_with(affix))?.into(),
        "endswith" => any_affix(|whole, affix| whole.ends_with(affix))?.into(),
        "count" => whole.matches(text(&operand()?)?).count().into(),
        "find" => index_of(whole.find(text(&operand()?)?)).into(),
        "rfind" => index_of(whole.rfind(text(&operand()?)?)).into(),
        "isspace" => (!whole.is_empty() && whole.chars().all(is_space)).into(),
        _ => return Err(ErrorKind::UnknownMethod.into()),
    };
    if matches!(name, "startswith" | "endswith") && result.is_true() {
        Tracer::of(state).note_match_in(whole);
    }
    Ok(result)
}

fn of_dict(dict: &Value, name: &str, arguments: &[Value]) -> TraceOutcome {
    let view = |items: Vec<Value>| {
        Value::make_object_iterable(items, |items| Box::new(items.iter().cloned()))
    };
    Ok(match name {
        "keys" => view(entries(dict).map(|(key, _)| key).collect()),
        "values" => view(entries(dict).map(|(_, value)| value).collect()),
        "items" => {
            view(entries(dict).map(|(key, value)| Tuple::from([key, value]).into()).collect())
        }
        "copy" => dict.clone(),
        "get" => {
            let [key, default] = named(arguments, ["key", "default"])?;
            match dict.get_item(&key)? {
                found if !found.is_undefined() => found,
                _ if arguments.len() > 1 => default,
                _ => Value::from(()),
            }
        }
        _ => return Err(Error::from(ErrorKind::UnknownMethod)),
    })
}

/// A method that is named but not called. Like Python's, it is defined and true.
#[derive(Debug)]
struct Method;

impl Object for Method {
    fn repr(self: &std::sync::Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// The methods of each type whose names are also plausible names of fields.
const DICT_METHODS: [&str; 5] = ["items", "keys", "values", "get", "copy"];
const LIST_METHODS: [&str; 3] = ["count", "index", "copy"];
const STRING_METHODS: [&str; 6] = ["count", "index", "format", "title", "split", "find"];

pub(super) fn may_be_method(name: &str) -> bool {
    DICT_METHODS.contains(&name) || STRING_METHODS.contains(&name)
}

fn method(value: &Value, name: &str) -> Option<Value> {
    let names: &[&str] = match value.kind() {
        ValueKind::String => &STRING_METHODS,
        ValueKind::Seq => &LIST_METHODS,
        _ if is_dict(value) => &DICT_METHODS,
        _ => &[],
    };
    names.contains(&name).then(|| Value::from_object(Method))
}

/// `value.name`, which prefers a method to a field.
pub(super) fn attribute(value: &Value, name: &str) -> TraceOutcome {
    method(value, name).map_or_else(|| value.get_attr(name), Ok)
}

/// `value[name]`, which prefers a field to a method.
pub(super) fn item(value: &Value, name: &str) -> TraceOutcome {
    let field = value.get_attr(name)?;
    Ok(method(value, name).filter(|_| field.is_undefined()).unwrap_or(field))
}
