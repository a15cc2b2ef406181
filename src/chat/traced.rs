//! Text that knows where each of its bytes came from. That tells a template's own special tokens
//! from text that only looks like one, and shows where each message ended up.

use std::borrow::Cow;
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::Range;
use std::ptr::NonNull;

use crate::sys::memory;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Author {
    /// The template's own text, or a token that the model names.
    Template,
    /// The body of the message with this index.
    Message(u32),
    /// Input that may appear anywhere, such as a tool or a name.
    OtherInput,
    /// A number, or text that an operation made without tracing it.
    Unknown,
}

/// One string of the input. It is the address of the string's `Cow`, so it holds for as long as the
/// input is neither moved nor changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) struct InputString(NonZeroUsize);

impl InputString {
    #[expect(clippy::ptr_arg, reason = "two strings may share their bytes, but not their `Cow`")]
    pub fn of(text: &Cow<'_, str>) -> Self {
        Self(NonNull::from(text).addr())
    }
}

/// Consecutive bytes with one source. A run starts where the one before it ends. Only the run of an
/// empty message may be empty.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct AuthoredRun {
    pub end: usize,
    pub source: Author,
    /// The `generation` block that wrote the bytes, if any did. Each has its own number.
    pub block: Option<NonZeroU32>,
    /// The string that the bytes came from, unless the template wrote them itself.
    pub input: Option<InputString>,
}

impl AuthoredRun {
    pub fn new(end: usize, source: Author) -> Self {
        Self { end, source, block: None, input: None }
    }
}

#[derive(Clone, Default, Debug)]
pub(crate) struct Traced {
    pub text: String,
    pub runs: Vec<AuthoredRun>,
    /// Whether some text is missing, because memory ran out.
    pub is_incomplete: bool,
}

/// Borrowed text with its runs. If there is no run, the text's source is unknown.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub text: &'a str,
    pub runs: &'a [AuthoredRun],
}

impl<'a> View<'a> {
    /// The runs that overlap `range` or lie at its edges, each with its bytes within `range`.
    pub fn runs_in(
        self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, AuthoredRun)> + 'a {
        let first = self.runs.partition_point(|run| run.end < range.start);
        let mut next = first.checked_sub(1).map_or(0, |before| self.runs[before].end);
        self.runs[first..].iter().map_while(move |&run| {
            let start = std::mem::replace(&mut next, run.end);
            (start <= range.end).then(|| (start.max(range.start)..run.end.min(range.end), run))
        })
    }
}

impl Traced {
    pub fn view(&self) -> View<'_> {
        View { text: &self.text, runs: &self.runs }
    }

    /// The bytes that each `generation` block wrote, in order.
    pub fn generated(&self) -> Vec<Range<usize>> {
        let runs = Vec::from_iter(self.view().runs_in(0..self.text.len()));
        let blocks = runs.chunk_by(|one, next| one.1.block == next.1.block);
        let blocks = blocks.filter(|runs| runs[0].1.block.is_some());
        blocks.map(|runs| runs[0].0.start..runs[runs.len() - 1].0.end).collect()
    }

    /// Where the last bytes of the messages before `index` end, of those that end by `limit`.
    pub fn end_of_messages(&self, index: usize, limit: usize) -> usize {
        let before = &self.runs[..self.runs.partition_point(|run| run.end <= limit)];
        let is_earlier =
            |run: &&AuthoredRun| matches!(run.source, Author::Message(at) if (at as usize) < index);
        before.iter().rfind(is_earlier).map_or(0, |run| run.end)
    }

    /// The first place in `range` where the template itself wrote one of `marks`.
    pub fn find_own(&self, marks: &[impl AsRef<str>], range: Range<usize>) -> Option<Range<usize>> {
        if range.is_empty() {
            return None;
        }
        let mut own = self.view().runs_in(range).filter(|(_, run)| run.source == Author::Template);
        own.find_map(|(bytes, _)| {
            let text = &self.text.as_bytes()[bytes.clone()];
            (0..text.len()).find_map(|at| {
                let mut marks = marks.iter().map(|mark| mark.as_ref().as_bytes());
                let mark =
                    marks.find(|mark| text[at] == mark[0] && text[at..].starts_with(mark))?;
                Some(bytes.start + at..bytes.start + at + mark.len())
            })
        })
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.runs.clear();
        self.is_incomplete = false;
    }

    pub fn push(&mut self, text: &str, source: Author) {
        self.push_like(text, AuthoredRun::new(0, source));
    }

    /// Appends `text`, with the source of `like`.
    #[inline]
    pub fn push_like(&mut self, text: &str, like: AuthoredRun) {
        if !self.has_room_for(text) {
            self.is_incomplete = true;
            return;
        }
        self.text.push_str(text);
        let end = self.text.len();
        match self.runs.last_mut() {
            Some(last) if *last == AuthoredRun { end: last.end, ..like } => last.end = end,
            _ if text.is_empty() && !matches!(like.source, Author::Message(_)) => {}
            _ => self.runs.push(AuthoredRun { end, ..like }),
        }
    }

    #[inline]
    fn has_room_for(&mut self, text: &str) -> bool {
        memory::reserve_text(&mut self.text, text.len()).is_ok()
            && memory::reserve(&mut self.runs, 1).is_ok()
    }

    #[inline]
    pub fn append(&mut self, view: View<'_>) {
        let mut start = 0;
        for &run in view.runs {
            self.push_like(&view.text[std::mem::replace(&mut start, run.end)..run.end], run);
        }
        if view.runs.is_empty() {
            self.push(view.text, Author::Unknown);
        }
    }

    pub fn append_part(&mut self, view: View<'_>, part: Range<usize>) {
        self.append_changed(view, part, |text| text);
    }

    /// Appends `change` of each run's text within `part`.
    pub fn append_changed<'a, T: AsRef<str>>(
        &mut self,
        view: View<'a>,
        part: Range<usize>,
        mut change: impl FnMut(&'a str) -> T,
    ) {
        if view.runs.is_empty() {
            return self.push(change(&view.text[part]).as_ref(), Author::Unknown);
        }
        // If nothing is left of a message, an empty run still shows where it was.
        let is_empty = part.is_empty();
        for (bytes, run) in view.runs_in(part).filter(|(bytes, _)| is_empty || !bytes.is_empty()) {
            self.push_like(change(&view.text[bytes]).as_ref(), run);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.runs.truncate(self.runs.partition_point(|run| run.end < len) + 1);
        if let Some(last) = self.runs.last_mut() {
            last.end = len;
        }
    }
}
