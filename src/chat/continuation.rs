//! Renders a conversation up to the end of its last message's text, so that a model can go on from
//! there. As in transformers, a tag is added to that text, and the rendering is cut at the tag.

use super::data::Data;
use super::renderer::{Conversation, Renderer};
use super::template::{REASONING_FIELDS, is_space};
use super::traced::Traced;
use super::verbatim;
use crate::error::{Result, refused};

const TAG: &str = "CONTINUE_FINAL_MESSAGE_TAG ";

/// `field` names the part of the last message to continue, such as `content`.
pub(crate) fn render(
    renderer: &Renderer,
    source: &str,
    conversation: Conversation<'_>,
    field: &str,
    out: &mut Traced,
) -> Result<()> {
    let cannot =
        |why: &str| refused(format!("the last message's {field:?} cannot be continued: {why}"));
    let mut messages = conversation.messages.to_vec();
    let last = messages.last_mut().ok_or_else(|| cannot("there is no message"))?;
    let original = last.get(field).cloned().ok_or_else(|| cannot("it is missing"))?;
    // The reasoning may be there under several names, and is given to the template under two more.
    let is_reasoning = REASONING_FIELDS.contains(&field);
    let fields = if is_reasoning { &REASONING_FIELDS[..] } else { &[field] };
    if !fields.iter().any(|name| source.contains(name)) {
        return Err(cannot("the chat template does not use it"));
    }
    let mut text = None;
    for name in fields {
        if let Some(value) = last.get_mut(name).filter(|value| **value == original) {
            text = add_tag(value);
        }
    }
    let text = text.ok_or_else(|| cannot("it has no text"))?;

    verbatim::render(renderer, source, Conversation { messages: &messages, ..conversation }, out)?;
    let tag_start =
        out.text.rfind(TAG.trim_end()).filter(|_| out.text.contains(text.trim_matches(is_space)));
    let (kept, cut) =
        out.text.split_at(tag_start.ok_or_else(|| cannot("the chat template drops some of it"))?);
    // A template that trimmed the tag's space would have trimmed the text too.
    out.truncate(if cut.starts_with(TAG) { kept } else { kept.trim_end_matches(is_space) }.len());
    Ok(())
}

/// Adds the tag to a text, or to the last text in a list of parts. Returns the text as it was.
fn add_tag(content: &mut Data<'_>) -> Option<String> {
    let text = match content {
        Data::List(parts) => parts.iter_mut().rev().find_map(|part| part.get_mut("text"))?,
        text => text,
    };
    let original = text.text()?.to_owned();
    *text = format!("{original}{TAG}").into();
    Some(original)
}
