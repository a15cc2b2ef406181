//! Makes `{% set ns.text = ns.text + more %}` take time for `more` alone.
//!
//! Templates gather their tools in that way, and copying the whole at each step would take quadratic
//! time. So such an attribute holds a pile of pieces, which are joined only when it is read. The
//! template itself never sees a pile.

use std::sync::{Arc, Mutex, OnceLock};

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{State, Value};

use super::nesting::storable;
use super::printing::{is_tuple, print};
use super::strings::to_string;
use super::tracer::{TraceOutcome, Tracer};
use crate::sys::threads::mutex::lock;

/// A string or a list, as the first `count` of some pieces. Longer piles share those pieces.
#[derive(Debug)]
pub(super) struct Pile {
    pieces: Arc<Mutex<Vec<Value>>>,
    count: usize,
    kind: ValueKind,
    /// The bytes of the string, or the items of the list.
    len: usize,
    joined: OnceLock<Value>,
}

impl Object for Pile {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.len > 0
    }
}

fn len_of(value: &Value) -> usize {
    value.as_str().map_or_else(|| value.len().unwrap_or(0), str::len)
}

/// Whether adding `value` to another of its kind only puts the two end to end.
fn is_plain(state: &mut State<'_, '_>, value: &Value) -> bool {
    match value.as_str() {
        Some(text) => !Tracer::of(state).known.is_markup(text),
        None => value.kind() == ValueKind::Seq && !is_tuple(value),
    }
}

/// `value` as a pile, if it can be one.
pub(super) fn start(state: &mut State<'_, '_>, value: &Value) -> Value {
    let pile = value.downcast_object_ref::<Pile>();
    let first = pile.and_then(|pile| pile.joined.get()).unwrap_or(value);
    if !is_plain(state, first) {
        return value.clone();
    }
    Value::from_object(Pile {
        pieces: Arc::new(Mutex::new(vec![first.clone()])),
        count: 1,
        kind: first.kind(),
        len: len_of(first),
        joined: OnceLock::new(),
    })
}

/// The string or list that `value` stands for, if it is a pile. Otherwise it is `value`.
pub(super) fn joined(state: &mut State<'_, '_>, value: &Value) -> TraceOutcome {
    let Some(pile) = value.downcast_object_ref::<Pile>() else { return Ok(value.clone()) };
    if let Some(joined) = pile.joined.get() {
        return Ok(joined.clone());
    }
    let pieces = lock(&pile.pieces);
    let mut pieces = pieces[..pile.count].iter();
    let joined = match pile.kind {
        ValueKind::String => Tracer::of(state)
            .build(|known, out| pieces.try_for_each(|piece| print(piece, known, out)))?,
        _ => pieces.flat_map(Value::try_iter).flatten().collect(),
    };
    Ok(pile.joined.get_or_init(|| joined).clone())
}

impl Pile {
    /// `self + terms...`, or `None` if that takes more than putting them end to end.
    pub fn plus(&self, state: &mut State<'_, '_>, terms: &[Value]) -> TraceOutcome<Option<Value>> {
        if !terms.iter().all(|term| term.kind() == self.kind && is_plain(state, term)) {
            return Ok(None);
        }
        let pieces = terms.iter().map(|term| storable(state, term)).collect::<TraceOutcome<_>>()?;
        self.with(state, pieces).map(Some)
    }

    /// `self ~ terms...`, or `None` if this is a list.
    pub fn tilde(&self, state: &mut State<'_, '_>, terms: &[Value]) -> TraceOutcome<Option<Value>> {
        if self.kind != ValueKind::String {
            return Ok(None);
        }
        let pieces =
            terms.iter().map(|term| to_string(state, term)).collect::<TraceOutcome<_>>()?;
        self.with(state, pieces).map(Some)
    }

    fn with(&self, state: &mut State<'_, '_>, more: Vec<Value>) -> TraceOutcome {
        let len = self.len + more.iter().map(len_of).sum::<usize>();
        let count = self.count + more.len();
        let item_bytes = if self.kind == ValueKind::String { 1 } else { size_of::<Value>() };
        Tracer::of(state).known.check_size(len * item_bytes + count * size_of::<Value>())?;
        let mut shared = lock(&self.pieces);
        let pieces = if shared.len() == self.count {
            shared.extend(more);
            Arc::clone(&self.pieces)
        } else {
            state.consume_fuel(count as u64)?;
            Arc::new(Mutex::new([&shared[..self.count], &more].concat()))
        };
        Ok(Value::from_object(Self { pieces, count, len, joined: OnceLock::new(), ..*self }))
    }
}
