//! Finds turns by a template's marks, by its `generation` tags, or by both.

use std::borrow::Cow;
use std::ops::Range;

use super::anchors::Turn;
use super::marks::Marks;
use super::search::between_marks;
use super::tagged::in_generation_tags;
use crate::chat::arrivals::Arrivals;
use crate::chat::atoms::{is_blank, tags};
use crate::chat::data::Data;
use crate::chat::roles::{calls, function, is_assistant};
use crate::chat::shape::{Speaker, Thoughts};
use crate::chat::traced::{Author, Traced};
use crate::error::{Result, unless_refused};

#[derive(Clone, Copy)]
pub(crate) struct Finder<'a> {
    pub speaker: Speaker<'a>,
    /// A template with tags can do without.
    pub marks: Option<&'a Marks>,
    pub has_tags: bool,
}

impl Finder<'_> {
    /// The tokens that can end an answer: the template's closings, and the model's end token.
    pub fn end_tokens(&self) -> Vec<&str> {
        let closings = self.marks.iter().flat_map(|marks| &marks.closings).map(String::as_str);
        let mut variables = self.speaker.renderer.variables();
        let eos = variables.find(|variable| variable.0 == "eos_token").and_then(|eos| eos.1.text());
        closings
            .filter(|closing| tags(closing).next().is_some())
            .chain(eos.filter(|eos| !is_blank(eos)))
            .collect()
    }

    /// The reasoning of `message`, if it must be put after the prompt because `answered` lacks it.
    pub(super) fn unwritten_thought<'m, 'd>(
        &self,
        message: &'m Data<'d>,
        answered: &Traced,
    ) -> Option<&'m Cow<'d, str>> {
        let is_ours = matches!(self.speaker.form.thoughts, Thoughts::AfterPrompt { .. });
        let thought = message.string("reasoning").filter(|thought| is_ours && !thought.is_empty());
        thought.filter(|thought| Arrivals::of(answered).places_of(thought).next().is_none())
    }

    /// Every turn of the assistant in `rendered`, in order.
    pub fn turns_in(&self, rendered: &Traced, messages: &[Data<'_>]) -> Result<Vec<Turn>> {
        let found = self.marks.map(|marks| between_marks(marks, rendered, messages));
        let found = match found {
            Some(found) if !self.has_tags => return found,
            Some(found) => unless_refused(found)?,
            None => None,
        };
        Ok(found.unwrap_or_else(|| in_generation_tags(rendered, messages)))
    }

    /// The bytes to label for `turns`, which are in order. Tags decide that, but a turn whose end
    /// token they leave out would never teach the model to stop, so it gets that too.
    pub fn labelled_bytes(
        &self,
        rendered: &Traced,
        messages: &[Data<'_>],
        turns: &[Turn],
    ) -> Vec<Range<usize>> {
        if !self.has_tags {
            return turns.iter().map(|turn| turn.bytes.clone()).collect();
        }
        let mut ends = vec![None; messages.len()];
        turns.iter().for_each(|turn| ends[turn.message] = Some(turn.bytes.end));
        let mut tagged = in_generation_tags(rendered, messages);
        tagged.retain(|block| ends[block.message].is_some());
        for last in tagged.iter_mut().rev() {
            last.bytes.end = last.bytes.end.max(ends[last.message].take().unwrap_or(0));
        }
        tagged.into_iter().map(|block| block.bytes).collect()
    }

    /// Where the last of `messages` ends in `rendered`, through its closing, if it is the
    /// assistant's. If the template leaves the last turn open, this adds the closing.
    pub fn close_last_turn(
        &self,
        rendered: &mut Traced,
        messages: &[Data<'_>],
        start: usize,
    ) -> Option<usize> {
        let (marks, last) = (self.marks?, messages.last().filter(|last| is_assistant(last))?);
        let after = end_of_own_text(rendered, messages).max(start);
        let is_call = !calls(last).is_empty();
        let closing = marks.closing_in(rendered, after..rendered.text.len(), is_call);
        closing.map(|closing| closing.end).or_else(|| {
            let closing = marks.missing_closing(is_call)?;
            rendered.truncate(marks.before_epilogue(rendered).max(after));
            rendered.push(closing, Author::Template);
            Some(rendered.text.len())
        })
    }
}

/// The end of the last bytes that came from the last of `messages`, or else from those before it.
pub(super) fn end_of_own_text(rendered: &Traced, messages: &[Data<'_>]) -> usize {
    let (index, last) = (messages.len() - 1, &messages[messages.len() - 1]);
    let own = Author::Message(index as u32);
    let is_own = |&at: &usize| {
        let start = at.checked_sub(1).map_or(0, |before| rendered.runs[before].end);
        rendered.runs[at].source == own && start < rendered.runs[at].end
    };
    let of_text = (0..rendered.runs.len()).rfind(is_own).map(|at| rendered.runs[at].end);
    // A name is not traced to its message, and a call may have nothing else.
    let of_name = calls(last).last().and_then(|call| function(call).string("name"));
    let of_name = of_name.and_then(|name| Arrivals::of(rendered).places_of(name).last());
    let of_all = || rendered.end_of_messages(index + 1, rendered.text.len());
    of_text.max(of_name.map(|name| name.end)).unwrap_or_else(of_all)
}
