//! The filters, tests and functions that a template may use. They are Jinja's, as transformers sets
//! it up. None of them touches a file. minijinja's own are used where they equal Jinja's.

use std::cmp::Ordering;
use std::fmt::Write;

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters, functions, tests};

use super::arguments::{items, named};
use super::hooks::Hook;
use super::printing::{is_dict, print};
use super::strings::{self, Capitals, change_case, is_space, to_string};
use super::tracer::{TraceOutcome, Tracer, invalid};
use super::{json, methods, nesting, operators};

/// This is minijinja's most. It lets a macro walk the deepest value, and fits in a thread's stack.
const RECURSION_LIMIT: usize = 500;

/// What `raise_exception` fails with.
pub(super) const RAISED: ErrorKind = ErrorKind::BadInclude;

pub(super) fn environment() -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_recursion_limit(RECURSION_LIMIT);
    environment.set_unknown_method_callback(methods::call);
    Hook::register_all(&mut environment);
    add_text_filters(&mut environment);
    add_other_filters(&mut environment);
    add_tests(&mut environment);
    environment.add_function("range", |from: isize, to: Option<isize>, step: Option<isize>| {
        functions::range(from, to, step)?.try_iter().map(Value::from_iter)
    });
    environment.add_function("dict", |state: &State<'_, '_>, from, fields| {
        nesting::built(state, &functions::dict(from, fields)?)
    });
    environment.add_function("namespace", |state: &State<'_, '_>, fields| {
        nesting::built(state, &functions::namespace(fields)?)
    });
    environment.add_function("raise_exception", |message: String| {
        TraceOutcome::<()>::Err(Error::new(RAISED, message))
    });
    environment.add_function("strftime_now", |format: &str| {
        let mut now = String::new();
        let written = write!(now, "{}", chrono::Local::now().naive_local().format(format));
        written.map(|()| now).map_err(|_| invalid("strftime_now does not know this format"))
    });
    environment
}

type Operation = fn(&mut State<'_, '_>, &[Value]) -> TraceOutcome;

/// Adds a filter that takes arguments by name too. The first `printed` are turned into strings.
fn add(environment: &mut Environment<'_>, name: &'static str, printed: usize, filter: Operation) {
    environment.add_filter(name, move |state: &mut State<'_, '_>, given: Rest<ValueOrKwargs>| {
        let mut arguments = Vec::from_iter(given.0.into_iter().map(Value::from));
        for argument in arguments.iter_mut().take(printed).filter(|given| !given.is_kwargs()) {
            *argument = to_string(state, argument)?;
        }
        filter(state, &arguments)
    });
}

fn add_text_filters(environment: &mut Environment<'_>) {
    add(environment, "trim", 1, strings::strip::<true, true>);
    add(environment, "replace", 3, strings::replace);
    add(environment, "join", 0, strings::join);
    add(environment, "indent", 0, strings::indent);
    add(environment, "tojson", 0, json::tojson);
    add(environment, "lower", 1, |state, given| change_case(state, given, Capitals::None));
    add(environment, "upper", 1, |state, given| change_case(state, given, Capitals::All));
    add(environment, "capitalize", 1, |state, given| change_case(state, given, Capitals::First));
    add(environment, "title", 1, |state, given| change_case(state, given, Capitals::AfterSpace));
    environment.add_filter("string", to_string);
    environment.add_filter("safe", |state: &mut State<'_, '_>, value: &Value| {
        Tracer::of(state).build_as(true, |known, out| print(value, known, out))
    });
}

fn add_other_filters(environment: &mut Environment<'_>) {
    for name in ["length", "count"] {
        environment.add_filter(
            name,
            |v: &Value| if v.is_undefined() { Ok(0) } else { filters::length(v) },
        );
    }
    for name in ["default", "d"] {
        add(environment, name, 0, |_, given| {
            let [value, default, also_if_false] =
                named(given, ["value", "default_value", "boolean"])?;
            let is_replaced = value.is_undefined() || also_if_false.is_true() && !value.is_true();
            let default = if given.len() > 1 { default } else { "".into() };
            Ok(if is_replaced { default } else { value })
        });
    }
    environment.add_filter("items", |value: &Value| match value.is_undefined() {
        true => Ok(Value::from(Vec::<Value>::new())),
        false => filters::items(value),
    });
    environment.add_filter("list", |value: &Value| items(value).map(Value::from_iter));
    environment
        .add_filter("first", |v: &Value| items(v).map(|mut all| all.next().unwrap_or_default()));
    environment.add_filter("last", |state: &State<'_, '_>, value: &Value| {
        state.consume_fuel(value.len().unwrap_or(0) as u64)?;
        items(value).map(|all| all.last().unwrap_or_default())
    });
    environment.add_filter("reverse", |state: &State<'_, '_>, value: &Value| {
        nesting::built(state, &filters::reverse(&operators::iterable(value)?)?)
    });
    environment.add_filter(
        "float",
        |state: &State<'_, '_>, value: &Value, default: Option<Value>, options: Kwargs| {
            filters::float(state, &numeral(value)?, default.or(Some(0.0.into())), options)
        },
    );
    environment.add_filter(
        "int",
        |state: &State<'_, '_>, value: &Value, default: Option<Value>, options: Kwargs| {
            filters::int(state, &numeral(value)?, default.or(Some(0.into())), None, options)
        },
    );
    environment.add_filter("abs", filters::abs);
    environment.add_filter("dictsort", filters::dictsort);
    environment.add_filter("map", filters::map);
    environment.add_filter("max", filters::max);
    environment.add_filter("min", filters::min);
    environment.add_filter("reject", filters::reject);
    environment.add_filter("rejectattr", filters::rejectattr);
    environment.add_filter("select", filters::select);
    environment.add_filter("selectattr", filters::selectattr);
    environment.add_filter("sort", filters::sort);
    environment.add_filter("sum", filters::sum);
    environment.add_filter("unique", filters::unique);
}

/// Prepares a value to be read as a number. Python allows white space around one, and an underscore
/// between two digits.
fn numeral(value: &Value) -> TraceOutcome {
    match value.as_str() {
        _ if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        Some(text) if text.chars().any(|c| c.is_numeric() && !c.is_ascii()) => {
            Err(invalid("only the digits 0 to 9 can be read as a number"))
        }
        Some(text) => {
            let text = text.trim_matches(is_space);
            let is_digit = |c: char| c.is_ascii_digit();
            let parts_digits =
                |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
            Ok(if text.match_indices('_').all(parts_digits) {
                text.replace('_', "").into()
            } else {
                text.into()
            })
        }
        None => Ok(value.clone()),
    }
}

fn add_tests(environment: &mut Environment<'_>) {
    use ValueKind::{Bool, Iterable, Number, Seq, String, Undefined};
    environment.add_test("defined", tests::is_defined);
    environment.add_test("undefined", tests::is_undefined);
    environment.add_test("none", tests::is_none);
    environment.add_test("boolean", tests::is_boolean);
    environment.add_test("true", tests::is_true);
    environment.add_test("false", tests::is_false);
    environment.add_test("integer", tests::is_integer);
    environment.add_test("float", tests::is_float);
    environment.add_test("string", tests::is_string);
    environment.add_test("sameas", tests::is_sameas);
    environment.add_test("odd", tests::is_odd);
    environment.add_test("even", tests::is_even);
    environment.add_test("divisibleby", tests::is_divisibleby);
    environment.add_test("in", operators::contains);
    environment.add_test("mapping", is_dict);
    environment.add_test("number", |value: &Value| matches!(value.kind(), Number | Bool));
    environment.add_test("sequence", |v: &Value| {
        matches!(v.kind(), Seq | String | Undefined) || is_dict(v)
    });
    environment.add_test("iterable", |value: &Value| {
        matches!(value.kind(), Seq | Iterable | String | Undefined) || is_dict(value)
    });
    for name in ["eq", "equalto", "=="] {
        environment.add_test(name, tests::is_eq);
    }
    for name in ["ne", "!="] {
        environment.add_test(name, tests::is_ne);
    }
    type Holds = fn(Ordering) -> bool;
    let orders: [(&[&str], Holds); 4] = [
        (&["lt", "lessthan", "<"], Ordering::is_lt),
        (&["le", "<="], Ordering::is_le),
        (&["gt", "greaterthan", ">"], Ordering::is_gt),
        (&["ge", ">="], Ordering::is_ge),
    ];
    for (names, holds) in orders {
        for &name in names {
            environment
                .add_test(name, move |a: &Value, b: &Value| operators::order(a, b).map(holds));
        }
    }
}
