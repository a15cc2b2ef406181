//! Renders messages as the caller spelt them, and refuses a spelling that the template leaves out.
//!
//! What a template does with a message in the usual form is its makers' choice, and transformers
//! keeps to it. But a role or a field that it does not know would vanish by accident.

use std::borrow::Cow;

use super::arrivals::{Arrival, Arrivals};
use super::data::Data;
use super::renderer::{Conversation, Renderer};
use super::roles::{calls, role};
use super::template::REASONING_FIELDS;
use super::traced::Traced;
use crate::error::{Result, excerpt, refused};

const USUAL_ROLES: [&str; 4] = ["system", "user", "assistant", "tool"];

/// Fields that describe a message, and have none of its text.
const LABELS: [&str; 5] = ["role", "name", "id", "tool_call_id", "type"];

const OR_USE_THE_MAPPER: &str =
    "or use the chat mapper, which reads other spellings such as ShareGPT's";

/// Replaces `out` with `conversation` as the template `source` writes it.
pub(super) fn render(
    renderer: &Renderer,
    source: &str,
    conversation: Conversation<'_>,
    out: &mut Traced,
) -> Result<()> {
    check_roles(conversation.messages, source)?;
    renderer.render(source, conversation, out)?;
    check_written(conversation.messages, source, out)
}

/// Fails if the template goes by roles, and a message has none, nor other fields that it reads.
fn check_roles(messages: &[Data<'_>], source: &str) -> Result<()> {
    let reads = |field: &str| {
        [format!(".{field}"), format!("'{field}'"), format!("\"{field}\"")]
            .iter()
            .any(|access| source.contains(access))
    };
    let is_unread = |message: &Data<'_>| {
        let others = || message.names().filter(|&name| name != "content");
        let has_stand_in = || others().next().is_some() && others().all(reads);
        message.get("role").is_none() && reads("role") && !has_stand_in()
    };
    match messages.iter().position(is_unread) {
        Some(index) => Err(refused(format!(
            "message {index} has no `role`, which the chat template needs; give it a `role` and \
             `content`, {OR_USE_THE_MAPPER}"
        ))),
        None => Ok(()),
    }
}

/// Fails if a message in an unusual form has text, and none of it is in `rendered`.
fn check_written(messages: &[Data<'_>], source: &str, rendered: &Traced) -> Result<()> {
    let mut arrivals = None;
    for (index, message) in messages.iter().enumerate().filter(|(_, message)| !is_usual(message)) {
        let texts = texts(message);
        let arrivals = arrivals.get_or_insert_with(|| Arrivals::of(rendered));
        let is_written = texts.iter().any(|text| arrivals.places_of(text).next().is_some())
            || texts.iter().any(|text| arrivals.of_text(text, text, source) != Arrival::Lost);
        if !texts.is_empty() && !is_written {
            let remedy = match message.get("content") {
                Some(_) => format!(
                    "change its role from {} to one that the template knows",
                    excerpt(role(message).as_bytes())
                ),
                None => "give it a usual `role`, and its text as `content`".into(),
            };
            return Err(refused(format!(
                "the chat template leaves out message {index}; {remedy}, {OR_USE_THE_MAPPER}"
            )));
        }
    }
    Ok(())
}

fn is_usual(message: &Data<'_>) -> bool {
    USUAL_ROLES.contains(&role(message))
        && (message.get("content").is_some() || !calls(message).is_empty())
}

/// The strings in `value` that say something. Templates drop reasoning on purpose, so it is not among them.
fn texts<'a, 'b>(value: &'a Data<'b>) -> Vec<&'a Cow<'b, str>> {
    let says = |name: &str| !LABELS.contains(&name) && !REASONING_FIELDS.contains(&name);
    match value {
        Data::Text(text) if !text.trim().is_empty() => vec![text],
        Data::List(items) => items.iter().flat_map(texts).collect(),
        Data::Object(fields) => {
            fields.iter().filter(|field| says(&field.0)).flat_map(|field| texts(&field.1)).collect()
        }
        _ => Vec::new(),
    }
}
