//! Renders made-up conversations, to see what a template writes between messages.

use super::anchors::anchors;
use crate::chat::message::Message;
use crate::chat::renderer::Renderer;
use crate::chat::shape::{Speaker, samples};
use crate::error::{Result, refused, unless_refused};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    System,
    User,
    Answer,
    Call,
    TwoCalls,
    ToolResult,
    /// The generation prompt. It can only be the last step.
    Prompt,
}

/// The text after each message, up to the next message or the end.
pub(crate) fn gaps(speaker: &Speaker<'_>, steps: &[Step]) -> Result<Vec<String>> {
    let messages = steps.iter().filter_map(|step| match step {
        Step::System => Some(samples::system()),
        Step::User => Some(samples::question()),
        Step::Answer => Some(samples::answer()),
        Step::Call => Some(samples::calling()),
        Step::TwoCalls => Some(Message { calls: vec![samples::call(); 2], ..samples::calling() }),
        Step::ToolResult => Some(samples::result()),
        Step::Prompt => None,
    });
    let made_up = speaker.make_up(messages.collect())?;
    let rendered = speaker.render_made_up(&made_up, steps.last() == Some(&Step::Prompt))?;

    let mut anchors = anchors(&rendered);
    // A template may write the empty content of a call after the call's result.
    let mut seen = 0;
    anchors.retain(|anchor| {
        let is_next = anchor.message == seen;
        seen += usize::from(is_next);
        is_next
    });
    if seen < made_up.messages.len() {
        return Err(refused("it does not write each message of a plain conversation in order"));
    }
    let ends = anchors.iter().skip(1).map(|next| next.bytes.start).chain([rendered.text.len()]);
    let gaps = anchors.iter().zip(ends).map(|(anchor, end)| &rendered.text[anchor.bytes.end..end]);
    Ok(gaps.map(str::to_owned).collect())
}

/// What a template writes between the messages of a conversation without tools.
pub(crate) struct Framing {
    pub of_turns: String,
    /// The text before a result and after it.
    pub of_results: String,
}

pub(crate) fn framing(renderer: &Renderer, source: &str) -> Result<Framing> {
    use Step::{Answer, Prompt, ToolResult, User};
    let speaker = Speaker::learn_plain(renderer, source, false)?;
    let plain = unless_refused(gaps(&speaker, &[User, Answer, User, Prompt]))?;
    let with_result = unless_refused(gaps(&speaker, &[User, Answer, ToolResult, Answer]))?;
    // If that cannot be seen, any token that the template spells might belong to it.
    Ok(Framing {
        of_turns: plain.map_or_else(|| source.to_owned(), |gaps| gaps.concat()),
        of_results: with_result.map_or_else(|| source.to_owned(), |gaps| gaps[1..3].concat()),
    })
}
