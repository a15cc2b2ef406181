//! Python's `str.format`, for fields that have no format specification.

use minijinja::{State, Value};

use super::arguments::text;
use super::printing::print;
use super::tracer::{TraceOutcome, Tracer, invalid};

/// `arguments` starts with the string itself.
pub(super) fn format(state: &mut State<'_, '_>, arguments: &[Value]) -> TraceOutcome {
    let whole = text(&arguments[0])?;
    let (by_name, by_position) = match arguments[1..].split_last() {
        Some((last, others)) if last.is_kwargs() => (Some(last), others),
        _ => (None, &arguments[1..]),
    };
    let (mut unnumbered, mut has_numbers) = (0, false);
    let mut value_of = |field: &str| {
        let value = match field.parse::<usize>() {
            _ if field.is_empty() => {
                unnumbered += 1;
                by_position.get(unnumbered - 1).cloned()
            }
            Ok(index) => {
                has_numbers = true;
                by_position.get(index).cloned()
            }
            Err(_) => {
                by_name.and_then(|all| all.get_attr(field).ok()).filter(|v| !v.is_undefined())
            }
        };
        value.filter(|_| !(has_numbers && unnumbered > 0)).ok_or_else(|| {
            invalid(format!("`format` has no argument for {{{field}}}, or cannot write that field"))
        })
    };
    Tracer::of(state).build(|known, out| {
        let (view, mut done) = (known.view(whole), 0);
        while let Some(brace) = whole[done..].find(['{', '}']).map(|at| done + at) {
            let (this, after) = whole[brace..].split_at(1);
            if after.starts_with(this) {
                out.append_part(view, done..brace + 1);
                done = brace + 2;
                continue;
            }
            let field = after.split_once('}').filter(|_| this == "{");
            let (field, _) =
                field.ok_or_else(|| invalid("`format` has a brace with no partner"))?;
            out.append_part(view, done..brace);
            print(&value_of(field)?, known, out)?;
            done = brace + field.len() + 2;
        }
        out.append_part(view, done..whole.len());
        Ok(())
    })
}
