//! Finds each turn of the assistant between a template's marks. Only the template's own text is
//! searched, so nothing in a message can move a boundary.

use std::ops::Range;

use super::anchors::{Anchor, Turn, anchors};
use super::atoms::common_start;
use super::marks::Marks;
use crate::chat::data::Data;
use crate::chat::roles::{has_calls, is_assistant, is_system, role};
use crate::chat::traced::{Source, Traced};
use crate::error::{Error, Result, refused};

/// Appends the assistant's turns to `turns`, in order. Gemma writes a tool's result in the middle of
/// a message, which then has two turns.
pub(crate) fn between_marks(
    marks: &Marks,
    rendered: &Traced,
    messages: &[Data<'_>],
    turns: &mut Vec<Turn>,
) -> Result<()> {
    let anchors = anchors(rendered);
    let (from, previous_role, open_end) = Default::default();
    let mut search = Search { marks, rendered, messages, turns, from, previous_role, open_end };
    let mut next_message = 0;
    for (at, anchor) in anchors.iter().enumerate() {
        let is_resumed = anchor.message.is_some_and(|index| index < next_message);
        if let Some(index) = anchor.message.filter(|&index| !is_system(&messages[index])) {
            search.turns_without_text(next_message..index, anchor.bytes.start)?;
            next_message = next_message.max(index + 1);
        }
        let limit = anchors.get(at + 1).map(|next| next.bytes.start);
        match anchor.message {
            Some(index) if is_assistant(&messages[index]) => {
                match is_resumed && search.previous_role == "tool" {
                    true => search.rest_of_message(index, anchor.bytes.clone(), limit),
                    false => search.turn(index, Some(anchor), limit)?,
                }
            }
            other => {
                (search.from, search.open_end) = (anchor.bytes.end, None);
                search.previous_role = other.map_or("tool", |index| role(&messages[index]));
            }
        }
    }
    (next_message..messages.len())
        .filter(|&index| is_assistant(&messages[index]))
        .try_for_each(|index| search.turn(index, None, None))
}

struct Search<'a> {
    marks: &'a Marks,
    rendered: &'a Traced,
    messages: &'a [Data<'a>],
    turns: &'a mut Vec<Turn>,
    /// The next turn opens after this byte.
    from: usize,
    previous_role: &'a str,
    /// Where the last turn ended, if the next may follow it with no header.
    open_end: Option<usize>,
}

impl Search<'_> {
    /// Finds the turns of messages that left no trace, such as a call with no arguments.
    fn turns_without_text(&mut self, mut indexes: Range<usize>, limit: usize) -> Result<()> {
        indexes.try_for_each(|index| match is_assistant(&self.messages[index]) {
            true => self.turn(index, None, Some(limit)),
            false => Ok(()),
        })
    }

    /// `limit` is where the next message starts.
    fn turn(&mut self, index: usize, anchor: Option<&Anchor>, limit: Option<usize>) -> Result<()> {
        let end_of_search = limit.unwrap_or(self.rendered.text.len());
        let start = self.start(anchor.map_or(end_of_search, |anchor| anchor.bytes.start));
        let start = start.or(self.open_end.take()).ok_or_else(|| not_found("start", index))?;
        if let Some(anchor) = anchor
            && self.first_of(&self.marks.closings, start..anchor.bytes.start).is_some()
        {
            return Err(not_found("start", index));
        }

        let after_text = anchor.map_or(start, |anchor| anchor.bytes.end.max(start))..end_of_search;
        let is_call = has_calls(&self.messages[index]);
        let of_calls = if is_call { self.marks.call_closing.as_slice() } else { &[] };
        let closing = (self.first_of(of_calls, after_text.clone()))
            .or_else(|| self.first_of(&self.marks.closings, after_text))
            .or((limit.is_none() && self.marks.is_last_turn_open)
                .then_some(end_of_search..end_of_search))
            .ok_or_else(|| not_found("end", index))?;
        self.turns.push(Turn { message: index, bytes: start..closing.end });
        (self.from, self.previous_role) = (closing.start, "assistant");
        Ok(())
    }

    /// Adds the text that a message has after the results of its own calls.
    fn rest_of_message(&mut self, index: usize, text: Range<usize>, limit: Option<usize>) {
        if !text.is_empty() {
            let after_text = text.end..limit.unwrap_or(self.rendered.text.len());
            let end = self.first_of(&self.marks.closings, after_text).map_or(text.end, |at| at.end);
            self.turns.push(Turn { message: index, bytes: text.start..end });
            (self.from, self.previous_role, self.open_end) = (end, "assistant", Some(end));
        }
    }

    /// Where the generation prompt ends, if it starts before `limit`.
    fn start(&self, limit: usize) -> Option<usize> {
        let Marks { after_user, after_tool, .. } = self.marks;
        let after_tool = after_tool
            .as_ref()
            .filter(|_| !matches!(self.previous_role, "user" | "assistant" | "system" | ""));
        after_tool.into_iter().chain([after_user]).find_map(|opening| {
            let end = self.first_of(std::slice::from_ref(&opening.header), self.from..limit)?.end;
            // After a tool, some templates write the usual header, though their prompt has none.
            let usual = self.first_of(std::slice::from_ref(&after_user.header), end..limit);
            let end = usual.filter(|usual| usual.start == end).map_or(end, |usual| usual.end);
            Some(end + common_start(&opening.rest, &self.rendered.text[end..]).len())
        })
    }

    /// The first place in `range` where the template itself wrote one of `marks`.
    fn first_of(&self, marks: &[String], range: Range<usize>) -> Option<Range<usize>> {
        if range.is_empty() {
            return None;
        }
        let mut own =
            self.rendered.view().runs_in(range).filter(|(_, run)| run.source == Source::Template);
        own.find_map(|(bytes, _)| {
            let text = &self.rendered.text.as_bytes()[bytes.clone()];
            (0..text.len()).find_map(|at| {
                let mark = marks.iter().find(|mark| {
                    text[at] == mark.as_bytes()[0] && text[at..].starts_with(mark.as_bytes())
                })?;
                Some(bytes.start + at..bytes.start + at + mark.len())
            })
        })
    }
}

fn not_found(edge: &str, index: usize) -> Error {
    refused(format!(
        "the {edge} of the assistant's turn in message {index} cannot be found for certain; check \
         the order of the roles, or mark the turn in the chat template with {{% generation %}}"
    ))
}
