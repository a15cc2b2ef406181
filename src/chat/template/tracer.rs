//! The state of one rendering: its output, and the runs of every string in the template's hands.
//!
//! minijinja's strings cannot carry anything extra, so their runs are kept here under each string's
//! address. The table holds on to the string, so that no other string can get that address.

use std::borrow::Cow;
use std::sync::Arc;

use minijinja::{Error, ErrorKind, State, Value};
use rustc_hash::FxHashMap;

use crate::chat::traced::{Author, AuthoredRun, InputString, Traced, View};
use crate::sys::{interrupt, memory};

pub(super) type TraceOutcome<T = Value> = Result<T, Error>;

pub(super) fn invalid(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem.into())
}

/// The kinds of error that stand for Ctrl-C and for a lack of memory. minijinja raises neither here.
pub(super) const INTERRUPTED: ErrorKind = ErrorKind::EvalBlock;
pub(super) const OUT_OF_MEMORY: ErrorKind = ErrorKind::WriteFailure;

/// One step of a template takes about as long as encoding this many bytes.
const BYTES_PER_STEP: usize = 32;

/// Making a string takes as long as this many steps, and each of its runs as long as some more.
const STEPS_PER_STRING: u64 = 6;
const STEPS_PER_RUN: u64 = 2;

/// The limit on the length of any string is this, and [`GROWTH`] times the size of the input.
const BASE_BYTES: usize = 16 << 20;
const GROWTH: usize = 16;

/// Dropped strings are first looked for once the table holds this much.
const FIRST_SWEEP_BYTES: usize = 1 << 20;

struct Entry {
    text: Arc<str>,
    runs: Runs,
    /// Whether Python would hold the string as `Markup`, which escapes whatever is added to it.
    is_markup: bool,
}

enum Runs {
    One([AuthoredRun; 1]),
    Many(Box<[AuthoredRun]>),
}

/// The runs of some strings.
#[derive(Default)]
pub(super) struct Strings {
    entries: FxHashMap<usize, Entry>,
    /// The memory that the entries hold.
    pub bytes: usize,
}

impl Strings {
    pub fn add(&mut self, text: &str, source: Author) -> Value {
        self.add_view(View { text, runs: &[AuthoredRun::new(text.len(), source)] }, false)
    }

    /// Adds a string of the input, whose bytes can be told from those of any other.
    #[expect(clippy::ptr_arg, reason = "the address of the `Cow` identifies the string")]
    pub fn add_input(&mut self, text: &Cow<'_, str>, source: Author) -> crate::Result<Value> {
        memory::expect(size_of::<Entry>() + text.len())?;
        let input = (source != Author::Template).then(|| InputString::of(text));
        let runs = &[AuthoredRun { input, ..AuthoredRun::new(text.len(), source) }];
        Ok(self.add_view(View { text, runs }, false))
    }

    fn add_view(&mut self, View { text, runs }: View<'_>, is_markup: bool) -> Value {
        self.bytes += size_of::<Entry>() + text.len() + size_of_val(runs);
        let text = Arc::<str>::from(text);
        let runs = if let [run] = *runs { Runs::One([run]) } else { Runs::Many(runs.into()) };
        self.entries.insert(text.as_ptr().addr(), Entry { text: text.clone(), runs, is_markup });
        Value::from(text)
    }

    fn get(&self, text: &str) -> Option<&Entry> {
        // An empty string has no byte of its own, so another may start at its address.
        self.entries.get(&text.as_ptr().addr()).filter(|entry| entry.text.len() == text.len())
    }
}

/// Every string whose runs are known.
#[derive(Default)]
pub(super) struct Known {
    /// The strings in the template's source. They outlive a rendering.
    pub literals: Arc<Strings>,
    /// The input, and whatever was made during this rendering.
    pub made: Strings,
    pub max_bytes: usize,
    next_sweep: usize,
    /// The steps that strings have taken since the last poll. minijinja cannot count them.
    unpaid_steps: u64,
}

impl Known {
    /// `text` must be the whole of a string value.
    #[inline]
    pub fn view<'a>(&'a self, text: &'a str) -> View<'a> {
        let entry = self.literals.get(text).or_else(|| self.made.get(text));
        let runs = entry.map_or(&[][..], |entry| match &entry.runs {
            Runs::One(run) => run,
            Runs::Many(runs) => runs,
        });
        View { text, runs }
    }

    pub fn is_markup(&self, text: &str) -> bool {
        self.made.get(text).is_some_and(|entry| entry.is_markup)
    }

    /// Fails if `text` has grown too long.
    #[inline]
    pub fn check(&self, text: &Traced) -> TraceOutcome<()> {
        match text.is_incomplete {
            true => Err(OUT_OF_MEMORY.into()),
            false => self.check_size(text.text.len() + size_of_val(&*text.runs)),
        }
    }

    #[inline]
    pub fn check_size(&self, bytes: usize) -> TraceOutcome<()> {
        match bytes <= self.max_bytes {
            true => Ok(()),
            false => Err(invalid(format!("the text grows beyond {} MiB", self.max_bytes >> 20))),
        }
    }

    fn keep(&mut self, text: &Traced, is_markup: bool) -> TraceOutcome {
        self.check(text)?;
        let bytes = text.text.len() + size_of_val(&*text.runs);
        self.unpaid_steps += STEPS_PER_STRING + STEPS_PER_RUN * text.runs.len() as u64;
        self.unpaid_steps += (text.text.len() / BYTES_PER_STEP) as u64;
        interrupt::poll(bytes).map_err(|_| INTERRUPTED)?;
        memory::expect(size_of::<Entry>() + bytes).map_err(|_| OUT_OF_MEMORY)?;
        if self.made.bytes > self.next_sweep {
            self.made.entries.retain(|_, entry| Arc::strong_count(&entry.text) > 1);
            let sizes = self.made.entries.values().map(|e| size_of::<Entry>() + e.text.len());
            self.made.bytes = sizes.sum();
            self.next_sweep = FIRST_SWEEP_BYTES.max(2 * self.made.bytes);
            if self.made.bytes > GROWTH * self.max_bytes {
                return Err(invalid("the template holds too much text at once"));
            }
        }
        Ok(self.made.add_view(text.view(), is_markup))
    }
}

#[derive(Default)]
pub(super) struct Tracer {
    pub known: Known,
    /// Where the template writes now.
    pub output: Traced,
    /// The outputs that wait for a macro or a block to end.
    pub suspended: Vec<Traced>,
    /// The output of the macro that has just ended.
    pub returned: Option<Value>,
    /// Whether any string has been made `Markup`.
    pub has_markup: bool,
    /// How many `generation` blocks have ended.
    pub blocks: u32,
    /// Whether the template has looked for something in a message, and found it.
    pub has_matched: bool,
    /// How many steps had been taken at the last poll.
    polled_steps: u64,
    scratch: Traced,
}

impl Tracer {
    pub fn of<'a>(state: &'a mut State<'_, '_>) -> &'a mut Self {
        state.get_or_insert_extension_with(Self::default)
    }

    /// Fails if the caller has asked to stop, or if there have been too many steps. Each round of a
    /// loop and each macro starts with this.
    pub fn poll(state: &mut State<'_, '_>) -> TraceOutcome<()> {
        let unpaid = std::mem::take(&mut Self::of(state).known.unpaid_steps);
        state.consume_fuel(unpaid)?;
        let (steps, _) = state.fuel_levels().unwrap_or_default();
        let new_steps = steps - std::mem::replace(&mut Self::of(state).polled_steps, steps);
        interrupt::poll(new_steps as usize * BYTES_PER_STEP).map_err(|_| INTERRUPTED.into())
    }

    /// Records that a search in `text` has succeeded.
    pub fn note_match_in(&mut self, text: &str) {
        let is_of_message = |run: &AuthoredRun| matches!(run.source, Author::Message(_));
        self.has_matched |= self.known.view(text).runs.iter().any(is_of_message);
    }

    /// Sets the limits from the size of the input, which has been added by now.
    pub fn start(&mut self) {
        self.known.max_bytes = BASE_BYTES + GROWTH * self.known.made.bytes;
        self.known.next_sweep = FIRST_SWEEP_BYTES + 2 * self.known.made.bytes;
    }

    /// Forgets the last rendering.
    pub fn reset(&mut self) {
        self.known.made.entries.clear();
        self.known.made.entries.shrink_to(FIRST_SWEEP_BYTES / size_of::<Entry>());
        self.known.made.bytes = 0;
        self.output.clear();
        self.suspended.clear();
        (self.returned, self.has_markup, self.blocks) = (None, false, 0);
        (self.has_matched, self.polled_steps, self.known.unpaid_steps) = (false, 0, 0);
    }

    /// A new string, which `write` fills.
    pub fn build(
        &mut self,
        write: impl FnOnce(&Known, &mut Traced) -> TraceOutcome<()>,
    ) -> TraceOutcome {
        self.build_as(false, write)
    }

    pub fn build_as(
        &mut self,
        is_markup: bool,
        write: impl FnOnce(&Known, &mut Traced) -> TraceOutcome<()>,
    ) -> TraceOutcome {
        self.has_markup |= is_markup;
        self.scratch.clear();
        write(&self.known, &mut self.scratch)?;
        self.known.keep(&self.scratch, is_markup)
    }

    /// A new string that is made from `text`. As in Python, it is `Markup` if `text` is.
    pub fn derive(
        &mut self,
        text: &str,
        write: impl FnOnce(View<'_>, &mut Traced),
    ) -> TraceOutcome {
        self.build_as(self.known.is_markup(text), |known, out| {
            write(known.view(text), out);
            Ok(())
        })
    }

    /// Sends what the template writes from now on into a string.
    pub fn begin_capture(&mut self) {
        self.suspended.push(std::mem::take(&mut self.output));
    }

    pub fn end_capture(&mut self) -> TraceOutcome {
        let outer = self.suspended.pop().unwrap_or_default();
        self.known.keep(&std::mem::replace(&mut self.output, outer), false)
    }
}
