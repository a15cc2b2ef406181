//! Finds an answer's reasoning, wherever a data set has put it.

use std::borrow::Cow;

use crate::chat::data::Data;
use crate::chat::message::{Content, Message, Role, THOUGHT_TAGS, split_thought};
use crate::chat::template::REASONING_FIELDS;
use crate::error::{Result, refused};

pub(super) fn is_field(name: &str) -> bool {
    REASONING_FIELDS.contains(&name) || ["reasoningcontent", "thought"].contains(&name)
}

/// The reasoning in OpenRouter's `reasoning_details` or LiteLLM's `thinking_blocks`. A block that is
/// encrypted has none.
pub(super) fn in_blocks(blocks: &[Data<'_>]) -> Option<Cow<'static, str>> {
    let names = ["text", "thinking", "summary"];
    let texts = blocks.iter().filter_map(|block| names.iter().find_map(|n| block.get(n)?.text()));
    Some(Vec::from_iter(texts).join("\n")).filter(|text| !text.trim().is_empty()).map(Cow::Owned)
}

/// Leaves an answer with its reasoning in one place. That may be in the text too, or in a message of
/// its own on Harmony's channel `analysis`.
pub(super) fn gather<'a>(answer: &mut Message<'a>, earlier: &mut Vec<Message<'a>>) -> Result<()> {
    let is_analysis =
        |(name, value): &(_, Data<'_>)| name == "channel" && value.text() == Some("analysis");
    let is_only_thought = |message: &mut Message<'_>| {
        message.role == Role::Assistant
            && message.content == Content::Absent
            && message.calls.is_empty()
    };
    if let (Content::Text(text), None) = (&mut answer.content, &answer.reasoning)
        && answer.other.iter().any(is_analysis)
        && answer.calls.is_empty()
        && !text.trim().is_empty()
    {
        answer.reasoning = Some(std::mem::take(text));
        answer.content = Content::Absent;
    } else if answer.reasoning.is_none()
        && let Some(thought) = earlier.pop_if(is_only_thought)
    {
        answer.reasoning = thought.reasoning;
        answer.is_masked |= thought.is_masked;
    }
    if let (Content::Text(text), Some(reasoning)) = (&answer.content, &answer.reasoning)
        && text.trim_start().starts_with(THOUGHT_TAGS[0])
        && let Some((thought, rest)) = split_thought(text)
    {
        if !reasoning.contains(thought.trim()) {
            return Err(refused("it has reasoning, and other reasoning in its text; remove one"));
        }
        answer.content = Content::Text(rest.to_owned().into());
    }
    Ok(())
}
