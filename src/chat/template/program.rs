//! A compiled template. Rendering changes it, so each thread compiles its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use minijinja::machinery::{self, Instructions};
use minijinja::{AutoEscape, Environment, ErrorKind, Value};

use super::hooks::{Handover, TRACER_VARIABLE};
use super::library::{self, RAISED};
use super::rewrite;
use super::source::{Prepared, prepare};
use super::tracer::{INTERRUPTED, OUT_OF_MEMORY, Strings, Tracer};
use super::values::{Converter, RoleValues, dict};
use super::variables::Variables;
use crate::chat::advice;
use crate::chat::data::Data;
use crate::chat::traced::{Author, Traced};
use crate::error::{Error, Result, refused};
use crate::sys::memory;

/// The limit on a template's size. The largest real ones have about 20 kB.
const MAX_SOURCE_BYTES: usize = 256 << 10;

/// A rendering may take this many of minijinja's steps, and more for a large input.
const BASE_FUEL: u64 = 2_000_000;
const FUEL_PER_BYTE: u64 = 32;
/// Some real templates look at all earlier messages for each message.
const FUEL_PER_PAIR_OF_MESSAGES: u64 = 16;
/// Beyond this many steps, which take a few seconds, each byte of input earns only one more.
const MOST_FUEL: u64 = 100_000_000;

/// Escaping a string makes copies that cannot report a lack of memory. They are about this many.
const UNCHECKED_COPIES: usize = 2;

const USUAL_VARIABLES: usize = 8;

self_cell::self_cell! {
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
}

pub(crate) struct Program {
    code: Code,
    environment: Environment<'static>,
    literals: Arc<Strings>,
    roles: RoleValues,
    pub variables: Variables,
    /// It is kept for its buffers. A rendering that fails loses it.
    tracer: Tracer,
    pub has_generation_tags: bool,
}

/// A variable of a template, with its name and the source of its strings.
pub(crate) type Variable<'a> = (&'a str, &'a Data<'a>, Author);

/// What a rendering did, apart from its text.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub steps: u64,
    /// Whether the template looked for something in a message, and found it.
    pub has_matched: bool,
}

impl Program {
    pub fn compile(source: &str) -> Result<Self> {
        if source.len() > MAX_SOURCE_BYTES {
            let (len, limit) = (source.len(), MAX_SOURCE_BYTES >> 10);
            return Err(refused(format!(
                "the chat template has {len} bytes; the limit is {limit} KiB"
            )));
        }
        let Prepared { source, has_generation_tags } =
            prepare(source).map_err(|error| explained(error, &[]))?;
        let mut literals = Strings::default();
        let code = Code::try_new(source, |source| {
            rewrite::compile(source, &mut literals).map_err(|error| explained(error, &[]))
        })?;
        Ok(Self {
            variables: Variables::of(code.borrow_dependent()),
            code,
            environment: library::environment(),
            roles: RoleValues::new(&mut literals),
            literals: Arc::new(literals),
            tracer: Tracer::default(),
            has_generation_tags,
        })
    }

    /// Replaces `out` with the rendering. Of two variables with one name, the last counts.
    pub fn render<'a>(
        &mut self,
        messages: &[Data<'_>],
        keeps_nulls: bool,
        variables: impl Iterator<Item = Variable<'a>>,
        out: &mut Traced,
    ) -> Result<Effort> {
        self.tracer.reset();
        self.tracer.known.literals = Arc::clone(&self.literals);
        let mut converter = Converter(&mut self.tracer.known.made);
        let converted = messages
            .iter()
            .enumerate()
            .map(|(at, message)| converter.message(at, message, keeps_nulls, &self.roles));
        let mut scope = Vec::with_capacity(USUAL_VARIABLES);
        scope.push(("messages".into(), converted.collect::<Result<_>>()?));
        for (name, value, source) in variables.filter(|each| self.variables.may_read(each.0)) {
            scope.push((name.into(), converter.value(value, source)?));
        }
        let bytes = self.tracer.known.made.bytes;
        memory::expect(UNCHECKED_COPIES * bytes)?;
        self.environment.set_fuel(Some(fuel_for(messages.len(), bytes)));
        self.tracer.start();

        let handover = Handover(Mutex::new(std::mem::take(&mut self.tracer)));
        scope.push((TRACER_VARIABLE.into(), Value::from_object(handover)));
        let (no_blocks, mut unused) = (BTreeMap::new(), String::new());
        let (_, mut state) = machinery::eval(
            &self.environment,
            self.code.borrow_dependent(),
            dict(scope),
            &no_blocks,
            &mut machinery::make_string_output(&mut unused),
            AutoEscape::None,
        )
        .map_err(|error| explained(error, messages))?;
        std::mem::swap(&mut self.tracer, Tracer::of(&mut state));
        std::mem::swap(&mut self.tracer.output, out);
        let (steps, _) = state.fuel_levels().unwrap_or_default();
        Ok(Effort { steps, has_matched: self.tracer.has_matched })
    }
}

fn fuel_for(messages: usize, bytes: usize) -> u64 {
    let for_pairs = FUEL_PER_PAIR_OF_MESSAGES.saturating_mul((messages as u64).saturating_pow(2));
    let earned = (BASE_FUEL + FUEL_PER_BYTE * bytes as u64).saturating_add(for_pairs);
    earned.min(MOST_FUEL + bytes as u64)
}

fn explained(error: minijinja::Error, messages: &[Data<'_>]) -> Error {
    let line = error.line().map(|line| format!(" at line {line}")).unwrap_or_default();
    let cause = error
        .detail()
        .map_or_else(|| error.kind().to_string(), |text| text.escape_debug().to_string());
    refused(match error.kind() {
        INTERRUPTED => return Error::Interrupted,
        OUT_OF_MEMORY => return Error::OutOfMemory,
        RAISED => {
            let advice = advice::after_refusal(messages);
            format!("the chat template refuses this conversation{line}: {cause}{advice}")
        }
        ErrorKind::SyntaxError | ErrorKind::BadEscape => {
            format!("the chat template is not valid{line}: {cause}; mend it")
        }
        ErrorKind::OutOfFuel => {
            format!(
                "the chat template was stopped{line}, since it takes too many steps; mend its loops, or shorten the conversation"
            )
        }
        _ => {
            format!("the chat template failed{line}: {cause}; {}", advice::after_failure(messages))
        }
    })
}
