//! Finds each turn of the assistant between a template's marks. Only the template's own text is
//! searched, so nothing in a message can move a boundary.

use std::ops::Range;

use super::anchors::{Anchor, Turn, anchors, not_found};
use super::marks::Marks;
use crate::chat::atoms::common_start;
use crate::chat::data::Data;
use crate::chat::roles::{calls, is_assistant, is_result, is_system};
use crate::chat::traced::Traced;
use crate::error::Result;

/// The assistant's turns, in order. Gemma writes a tool's result in the middle of
/// a message, which then has two turns.
pub(crate) fn between_marks(
    marks: &Marks,
    rendered: &Traced,
    messages: &[Data<'_>],
) -> Result<Vec<Turn>> {
    let anchors = anchors(rendered);
    let mut search = Search {
        marks,
        rendered,
        messages,
        turns: Vec::new(),
        from: 0,
        follows_result: false,
        open_end: None,
    };
    let mut next_message = 0;
    for (at, anchor) in anchors.iter().enumerate() {
        let (index, message) = (anchor.message, &messages[anchor.message]);
        let is_resumed = index < next_message;
        if !is_system(message) {
            search.turns_without_text(next_message..index, anchor.bytes.start)?;
            next_message = next_message.max(index + 1);
        }
        let limit = anchors.get(at + 1).map(|next| next.bytes.start);
        if !is_assistant(message) {
            (search.from, search.open_end) = (anchor.bytes.end, None);
            search.follows_result = is_result(message);
        } else if is_resumed && search.follows_result {
            search.rest_of_message(index, anchor.bytes.clone(), limit);
        } else {
            search.turn(index, Some(anchor), limit)?;
        }
    }
    (next_message..messages.len())
        .filter(|&index| is_assistant(&messages[index]))
        .try_for_each(|index| search.turn(index, None, None))?;
    Ok(search.turns)
}

struct Search<'a> {
    marks: &'a Marks,
    rendered: &'a Traced,
    messages: &'a [Data<'a>],
    turns: Vec<Turn>,
    /// The next turn opens after this byte.
    from: usize,
    follows_result: bool,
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
            && self.rendered.find_own(&self.marks.closings, start..anchor.bytes.start).is_some()
        {
            return Err(not_found("start", index));
        }

        let after_text = anchor.map_or(start, |anchor| anchor.bytes.end.max(start))..end_of_search;
        let is_call = !calls(&self.messages[index]).is_empty();
        let closing = self.marks.closing_in(self.rendered, after_text, is_call);
        let closing = closing.ok_or_else(|| not_found("end", index))?;
        self.turns.push(Turn { message: index, bytes: start..closing.end });
        (self.from, self.follows_result) = (closing.start, false);
        Ok(())
    }

    /// Adds the text that a message has after the results of its own calls.
    fn rest_of_message(&mut self, index: usize, text: Range<usize>, limit: Option<usize>) {
        if !text.is_empty() {
            let after_text = text.end..limit.unwrap_or(self.rendered.text.len());
            let end = self
                .rendered
                .find_own(&self.marks.closings, after_text)
                .map_or(text.end, |at| at.end);
            self.turns.push(Turn { message: index, bytes: text.start..end });
            (self.from, self.follows_result, self.open_end) = (end, false, Some(end));
        }
    }

    /// Where the generation prompt ends, if it starts before `limit`.
    fn start(&self, limit: usize) -> Option<usize> {
        let Marks { after_user, after_tool, .. } = self.marks;
        let after_tool = after_tool.as_ref().filter(|_| self.follows_result);
        after_tool.into_iter().chain([after_user]).find_map(|opening| {
            let end = self
                .rendered
                .find_own(std::slice::from_ref(&opening.header), self.from..limit)?
                .end;
            // After a tool, some templates write the usual header, though their prompt has none.
            let usual =
                self.rendered.find_own(std::slice::from_ref(&after_user.header), end..limit);
            let end = usual.filter(|usual| usual.start == end).map_or(end, |usual| usual.end);
            Some(end + common_start(&opening.rest, &self.rendered.text[end..]).len())
        })
    }
}
