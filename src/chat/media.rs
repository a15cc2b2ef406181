//! Checks that a template takes the parts that are not text, such as images.
//!
//! It writes no string of such a part, so tracing cannot tell. The test is whether the rendering
//! changes without the part.

use super::data::Data;
use super::loss::Loss;
use super::message::has_typed_parts;
use super::roles::{is_assistant, is_result, role};
use super::shape::Speaker;
use super::traced::Traced;
use crate::error::{Result, unless_refused};

/// Real conversations have one or two kinds of part.
const MOST_KINDS: usize = 8;

/// Fails if the template ignores the first part of some kind, in some role.
pub(super) fn require(
    speaker: &Speaker<'_>,
    messages: &[Data<'_>],
    tools: &Data<'_>,
) -> Result<()> {
    let render = |messages: &[Data<'_>]| {
        let mut rendered = Traced::default();
        unless_refused(speaker.render(messages, tools, false, &mut rendered).map(|_| rendered.text))
    };
    let mut tried = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        for kind in other_parts(message) {
            if tried.len() == MOST_KINDS || tried.contains(&(role(message), kind)) {
                continue;
            }
            tried.push((role(message), kind));
            let mut without = Vec::from_iter(messages.iter().map(Data::borrowed));
            match without[index].get_mut("content") {
                Some(Data::List(parts)) => parts.retain(|part| kind_of(part) != kind),
                content => content.into_iter().for_each(|content| *content = "".into()),
            }
            let with = render(messages)?;
            if with.is_some() && with == render(&without)? {
                return Err(Loss::Part(kind).into_error(message, index, speaker.source));
            }
        }
    }
    Ok(())
}

fn kind_of<'a>(part: &'a Data<'_>) -> &'a str {
    part.get("type").and_then(Data::text).or_else(|| part.names().next()).unwrap_or(part.kind())
}

/// The kind of each part of `message` that has no text to look for.
fn other_parts<'a>(message: &'a Data<'_>) -> impl Iterator<Item = &'a str> {
    let parts = match message.get("content") {
        Some(Data::List(parts)) if !is_result(message) || has_typed_parts(parts) => &parts[..],
        Some(whole @ Data::Object(_)) if !is_result(message) => std::slice::from_ref(whole),
        _ => &[],
    };
    let is_traced =
        move |kind: &&str| *kind == "text" || *kind == "thinking" && is_assistant(message);
    parts.iter().map(kind_of).filter(move |kind| !is_traced(kind))
}
