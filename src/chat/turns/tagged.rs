//! Reads the assistant's turns from a template's `generation` tags.

use super::anchors::{Turn, is_assistant};
use crate::chat::data::Data;
use crate::chat::traced::{Source, Traced};

/// Appends the text inside the tags to `turns`, in order.
pub(crate) fn in_generation_tags(rendered: &Traced, messages: &[Data<'_>], turns: &mut Vec<Turn>) {
    // The assistant's message that comes next, or that the text is inside.
    let mut current = 0;
    let mut is_turn_open = false;
    for (bytes, run) in rendered.view().runs_in(0..rendered.text.len()) {
        if let Source::Message(index) = run.source {
            current = index as usize;
        }
        if !run.is_generated {
            is_turn_open &= bytes.is_empty();
            continue;
        }
        while current + 1 < messages.len() && !is_assistant(&messages[current]) {
            current += 1;
        }
        match turns.last_mut().filter(|_| is_turn_open) {
            Some(turn) => *turn = Turn { message: current, bytes: turn.bytes.start..bytes.end },
            None => turns.push(Turn { message: current, bytes }),
        }
        is_turn_open = true;
    }
}
