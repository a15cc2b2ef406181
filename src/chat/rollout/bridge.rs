//! Finds what a template writes from the end of a sample through the next prompt.

use std::ops::Range;

use crate::chat::account::{Account, Reasoning};
use crate::chat::arrivals::Arrivals;
use crate::chat::data::Data;
use crate::chat::roles::{calls, is_system};
use crate::chat::traced::{Author, Traced};
use crate::chat::turns::Finder;
use crate::error::{Error, Result, refused};

pub(super) struct Bridge {
    /// A whole rendering, which ends with the bridge.
    pub rendered: Traced,
    /// From the stand-in's last own byte to the first of the next message.
    pub gap: Range<usize>,
    /// The text in the gap that ends the stand-in's turn.
    pub closing: Range<usize>,
    pub follows_calls: bool,
    /// Whether the template found something that it looked for in a message.
    pub has_matched: bool,
}

impl Bridge {
    /// Renders `messages`, of which the one at `stand_in` is the last stand-in. It fails unless all the
    /// later ones are in the bridge.
    pub fn find(
        finder: &Finder<'_>,
        messages: &[Data<'_>],
        stand_in: usize,
        tools: &Data<'_>,
    ) -> Result<Self> {
        let mut rendered = Traced::default();
        let has_matched = finder.speaker.render(messages, tools, true, &mut rendered)?.has_matched;
        let (len, follows_calls) = (rendered.text.len(), !calls(&messages[stand_in]).is_empty());
        let of_messages = |range| {
            rendered.view().runs_in(range).filter_map(|(bytes, run)| match run.source {
                Author::Message(index) => Some((bytes, index as usize)),
                _ => None,
            })
        };
        let own =
            of_messages(0..len).filter(|(bytes, index)| *index == stand_in && !bytes.is_empty());
        let Some((Range { end: start, .. }, _)) = own.last() else {
            let what = if follows_calls { "a call" } else { "an answer" };
            return Err(uncertain(&format!(
                "the chat template leaves out {what} that is followed by these messages"
            )));
        };
        let next = of_messages(start..len).find(|(_, index)| *index > stand_in);
        let gap = start..next.map_or(len, |(bytes, _)| bytes.start);
        // Mistral repeats the system prompt beside the last question, as it does at inference.
        let is_earlier = |(bytes, index): (Range<usize>, usize)| {
            index < stand_in && !bytes.is_empty() && !is_system(&messages[index])
        };
        if of_messages(start..len).any(is_earlier) {
            return Err(uncertain("the chat template moves an earlier message past the sample"));
        }

        let arrivals = [Arrivals::within(&rendered, start..len)];
        let account = Account::new(&arrivals, finder.speaker.source);
        let new = &messages[stand_in + 1..];
        (0..new.len()).try_for_each(|index| account.require(new, index, Reasoning::Excused))?;
        let closing_of = |is_call| finder.marks?.closing_in(&rendered, gap.clone(), is_call);
        let closing =
            [follows_calls, false].into_iter().filter_map(closing_of).min_by_key(|at| at.start);
        let closing = closing.ok_or_else(|| {
            uncertain("the chat template does not end the sample's turn before them")
        })?;
        Ok(Self { rendered, gap, closing, follows_calls, has_matched })
    }

    pub fn text(&self) -> &str {
        &self.rendered.text[self.gap.start..]
    }
}

pub(super) fn uncertain(cause: &str) -> Error {
    refused(format!(
        "the next prompt cannot be certain, since {cause}; start a new rollout from the whole conversation"
    ))
}
