//! Renders one turn after exactly the prompt that the model gets for it at inference.

use super::anchors::{Turn, not_found};
use super::finder::Finder;
use super::splice::spliced;
use super::tagged::in_generation_tags;
use crate::chat::data::Data;
use crate::chat::roles::role;
use crate::chat::traced::{Author, Traced};
use crate::error::{Result, unless_refused};

pub(crate) struct Alone {
    /// The prompt, the turn, and whatever the template ends a conversation with.
    pub rendered: Traced,
    pub turn: Turn,
    /// How many steps the template took.
    pub steps: u64,
}

impl Finder<'_> {
    /// The turn of the last of `messages`. It is `None` for a greeting that inference could not ask
    /// for, because the template cannot do without a question.
    pub fn alone(&self, messages: &[Data<'_>], tools: &Data<'_>) -> Result<Option<Alone>> {
        let index = messages.len() - 1;
        let (mut prompt, mut answered) = (Traced::default(), Traced::default());
        let mut render = || {
            let of_prompt = self.speaker.render(&messages[..index], tools, true, &mut prompt)?;
            Ok(of_prompt.steps + self.speaker.render(messages, tools, false, &mut answered)?.steps)
        };
        let steps = match messages.iter().any(|message| role(message) == "user") {
            true => Some(render()?),
            false if index == 0 => None,
            false => unless_refused(render())?,
        };
        let Some(steps) = steps else { return Ok(None) };

        let is_whole = self.unwritten_thought(&messages[index], &answered).is_none();
        let (mut rendered, start) = match is_whole && answered.text.starts_with(&prompt.text) {
            true => (answered, prompt.text.len()),
            false => spliced(self, prompt, &answered, messages)?,
        };
        let end = match self.marks {
            Some(_) => self.close_last_turn(&mut rendered, messages, start),
            None => {
                let blocks = in_generation_tags(&rendered, messages);
                blocks.iter().rfind(|block| block.message == index).map(|block| block.bytes.end)
            }
        };
        let bytes =
            start..end.filter(|&end| end >= start).ok_or_else(|| not_found("end", index))?;
        let is_foreign =
            |source| matches!(source, Author::Message(other) if other as usize != index);
        if rendered
            .view()
            .runs_in(bytes.clone())
            .any(|(at, run)| !at.is_empty() && is_foreign(run.source))
        {
            return Err(not_found("start", index));
        }
        Ok(Some(Alone { rendered, turn: Turn { message: index, bytes }, steps }))
    }
}
