//! The functions that rewritten instructions call. minijinja knows them as filters, under names that
//! no template can spell.

use std::num::NonZeroU32;
use std::sync::Mutex;

use minijinja::value::Object;
use minijinja::{Environment, State, Value};

use super::tracer::{TraceOutcome, Tracer, invalid};
use super::{methods, nesting, operators, piles};
use crate::sys::threads::mutex::lock;

/// The filter that stands for a `generation` tag.
pub(super) const GENERATION_FILTER: &str = "__generation__";

/// The variable that brings a [`Handover`] into a rendering.
pub(super) const TRACER_VARIABLE: &str = "#tracer";

/// Carries a tracer into minijinja's state, which does not exist until the rendering starts.
pub(super) struct Handover(pub Mutex<Tracer>);

impl std::fmt::Debug for Handover {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Handover")
    }
}

impl Object for Handover {}

macro_rules! hooks {
    ($($hook:ident => $function:expr,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Hook {
            $($hook,)*
        }

        impl Hook {
            const COUNT: u8 = [$(Self::$hook),*].len() as u8;

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$hook => concat!("#", stringify!($hook)),)*
                }
            }

            pub fn register_all(environment: &mut Environment<'_>) {
                $(environment.add_filter(Self::$hook.name(), $function);)*
                environment.add_filter(GENERATION_FILTER, mark_generated);
            }
        }
    };
}

hooks! {
    Start => |state: &mut State<'_, '_>, from: &Handover| {
        std::mem::swap(Tracer::of(state), &mut lock(&from.0));
    },
    Emit => operators::emit,
    EmitSum => operators::emit_sum,
    Sum => operators::sum,
    Concatenate => operators::concatenate,
    Slice => operators::slice,
    Contains => operators::contains,
    Less => |a: &Value, b: &Value| operators::order(a, b).map(|order| order.is_lt()),
    LessOrEqual => |a: &Value, b: &Value| operators::order(a, b).map(|order| order.is_le()),
    Greater => |a: &Value, b: &Value| operators::order(a, b).map(|order| order.is_gt()),
    GreaterOrEqual => |a: &Value, b: &Value| operators::order(a, b).map(|order| order.is_ge()),
    Attribute => methods::attribute,
    Item => methods::item,
    Iterable => operators::iterable,
    Pile => piles::start,
    Joined => piles::joined,
    Poll => Tracer::poll,
    Built => nesting::built,
    Storable => nesting::storable,
    Begin => |state: &mut State<'_, '_>| Tracer::of(state).begin_capture(),
    End => |state: &mut State<'_, '_>| Tracer::of(state).end_capture(),
    // minijinja makes a macro's result from its own output, which is empty. So `Return` puts the
    // true result aside, and `Receive` follows each call to pick it up.
    Return => |state: &mut State<'_, '_>| {
        let tracer = Tracer::of(state);
        tracer.end_capture().map(|result| tracer.returned = Some(result))
    },
    Receive => |state: &mut State<'_, '_>, result: &Value| {
        Tracer::of(state).returned.take().unwrap_or_else(|| result.clone())
    },
    Unsupported => |_: &Value| TraceOutcome::<()>::Err(invalid("`autoescape` is not supported")),
}

impl Hook {
    /// minijinja remembers this many filters, each in the slot that its instruction names.
    const CACHE_SLOTS: u8 = 50;

    pub fn cache_slot(self) -> u8 {
        self as u8
    }

    /// Moves the slot of one of the template's own filters past those of the hooks.
    pub fn slot_for_filter(slot: u8) -> u8 {
        Some(slot.saturating_add(Self::COUNT))
            .filter(|&slot| slot < Self::CACHE_SLOTS)
            .unwrap_or(!0)
    }
}

fn mark_generated(state: &mut State<'_, '_>, text: &str) -> TraceOutcome {
    let tracer = Tracer::of(state);
    let block = Some(NonZeroU32::MIN.saturating_add(tracer.blocks));
    tracer.blocks = tracer.blocks.saturating_add(1);
    tracer.derive(text, |view, out| {
        out.append(view);
        out.runs.iter_mut().for_each(|run| run.block = block);
    })
}
