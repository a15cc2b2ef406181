//! Reads the assistant's turns from a template's `generation` tags.

use super::anchors::Turn;
use crate::chat::data::Data;
use crate::chat::roles::is_assistant;
use crate::chat::traced::{Author, Traced};

/// The text inside the tags, in order. A block belongs to the message whose text it
/// has. If it has none, it belongs to the assistant's message that it is in, or that comes next.
pub(crate) fn in_generation_tags(rendered: &Traced, messages: &[Data<'_>]) -> Vec<Turn> {
    let mut turns = Vec::<Turn>::new();
    let (mut current, mut open_block, mut has_text) = (0, None, false);
    for (bytes, run) in rendered.view().runs_in(0..rendered.text.len()) {
        let is_text = matches!(run.source, Author::Message(_));
        if let Author::Message(index) = run.source {
            current = index as usize;
        }
        if run.block.is_none() {
            continue;
        }
        while current + 1 < messages.len() && !is_assistant(&messages[current]) {
            current += 1;
        }
        let is_same_block = std::mem::replace(&mut open_block, run.block) == run.block;
        match turns.last_mut().filter(|turn| is_same_block && turn.bytes.end == bytes.start) {
            Some(turn) if !has_text || turn.message == current => {
                *turn = Turn { message: current, bytes: turn.bytes.start..bytes.end };
                has_text |= is_text;
            }
            _ => {
                turns.push(Turn { message: current, bytes });
                has_text = is_text;
            }
        }
    }
    turns
}
