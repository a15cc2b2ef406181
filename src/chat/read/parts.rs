//! Reads a message's content. Its parts may also hold its reasoning, its calls, and results.

use std::borrow::Cow;

use super::spelling::{folded, identifier, text};
use super::{calls, flags};
use crate::chat::data::Data;
use crate::chat::message::{Content, ContentPart, Message, Role, has_typed_parts};
use crate::error::{Result, refused};

/// Reads `content` into `message`. Results are messages of their own, which go into `results`.
pub(super) fn read<'a>(
    content: Data<'a>,
    message: &mut Message<'a>,
    results: &mut Vec<Message<'a>>,
) -> Result<()> {
    let is_result = message.role == Role::Tool;
    message.content = match content {
        Data::Text(text) => Content::Text(text),
        Data::List(parts) if !is_result || has_typed_parts(&parts) => {
            gathered(parts, message, results)?
        }
        Data::Object(_) if !is_result && content.get("type").is_some() => {
            gathered(vec![content], message, results)?
        }
        Data::Object(_) => Content::Value(content),
        Data::Opaque(_) => Content::Text(text(content, "content")?),
        _ if is_result => Content::Value(content),
        _ => return Err(refused(format!("`content` is {}; make it text", content.kind()))),
    };
    match &message.content {
        Content::Value(value) if is_result => value.check_written("a result"),
        _ => Ok(()),
    }
}

fn gathered<'a>(
    given: Vec<Data<'a>>,
    message: &mut Message<'a>,
    results: &mut Vec<Message<'a>>,
) -> Result<Content<'a>> {
    let (mut parts, is_answer) = (Vec::new(), message.role == Role::Assistant);
    let (mut thoughts, mut has_values) = (Vec::new(), false);
    for mut part in given.into_iter().filter(|part| !part.is_null()) {
        check_flags(&part)?;
        let is_value = part.get("value").is_some();
        has_values |= is_value;
        match &*kind_of(&part) {
            "text" | "input_text" | "output_text" | "refusal" => {
                match (parts.last_mut(), text_of(part)?) {
                    // LLaMA-Factory puts its parts end to end.
                    (Some(ContentPart::Text(earlier)), text) if is_value => {
                        *earlier.to_mut() += &text
                    }
                    (_, text) => parts.push(ContentPart::Text(text)),
                }
            }
            "reasoning" | "thinking" | "thought" if is_answer => thoughts.push(text_of(part)?),
            "tool_call" | "tool_use" | "function_call" | "function" if is_answer => {
                match part.take("value").or_else(|| part.take("tool_call")) {
                    Some(inner) => message.calls.extend(calls::read(inner, "a call")?),
                    None => message.calls.push(calls::one(part)?),
                }
            }
            "tool_result" | "tool_response" if !is_answer => results.push(result(part)?),
            "functionCall" if is_answer => {
                message.calls.extend(part.take("functionCall").map(calls::one).transpose()?);
            }
            "functionResponse" if !is_answer => {
                results.extend(part.take("functionResponse").map(result).transpose()?);
            }
            _ => parts.push(ContentPart::Other(part)),
        }
    }
    if let Some(known) = message.reasoning.take().filter(|known| !thoughts.contains(known)) {
        thoughts.insert(0, known);
    }
    let thought = match thoughts.len() {
        0 | 1 => thoughts.pop(),
        _ => Some(thoughts.join(if has_values { "" } else { "\n" }).into()),
    };
    message.reasoning = thought.filter(|thought| !thought.trim().is_empty());
    Ok(match &mut parts[..] {
        [] => Content::Absent,
        [ContentPart::Text(only)] => Content::Text(std::mem::take(only)),
        _ => Content::Parts(parts),
    })
}

fn kind_of(part: &Data<'_>) -> String {
    match part.get("type").and_then(Data::text) {
        Some(kind) => folded(kind).into_owned(),
        // Gemini's parts have no type.
        None if part.get("thought") == Some(&Data::Bool(true)) => "thought".into(),
        None if part.text().is_some() || part.get("text").is_some() => "text".into(),
        None => ["functionCall", "functionResponse"]
            .into_iter()
            .find(|name| part.get(name).is_some())
            .unwrap_or_default()
            .into(),
    }
}

fn text_of(mut part: Data<'_>) -> Result<Cow<'_, str>> {
    let names = ["text", "value", "thinking", "reasoning", "refusal", "content"];
    match names.into_iter().find_map(|name| part.take(name)) {
        // Mistral's reasoning has parts of its own.
        Some(Data::List(inner)) => {
            Ok(inner.into_iter().map(text_of).collect::<Result<String>>()?.into())
        }
        Some(value) => text(value, "text"),
        None if part.text().is_some() => text(part, "text"),
        None => Err(refused("a part has no `text`; give it one, or remove it")),
    }
}

/// The results in a text that has each between `<tool_response>` tags, as Hermes' data does.
pub(super) fn tagged_results(text: &str) -> Option<Vec<&str>> {
    let results = text.trim().strip_suffix("</tool_response>")?.split("</tool_response>");
    results.map(|each| Some(each.trim_start().strip_prefix("<tool_response>")?.trim())).collect()
}

/// A result that is a part of another message, or one of Gemma's `tool_responses`.
pub(super) fn result(mut part: Data<'_>) -> Result<Message<'_>> {
    let mut first = |names: &[&str]| names.iter().find_map(|name| part.take(name));
    let call_id = first(&["tool_use_id", "tool_call_id", "call_id"]);
    let (name, content) = (first(&["name"]), first(&["content", "value", "output", "response"]));
    let content = content.or_else(|| first(&["text", "result"]));
    let mut result = Message::new(Role::Tool, "");
    result.call_id = call_id.map(|id| identifier(id, "tool_use_id")).transpose()?.flatten();
    result.name = name.map(|name| identifier(name, "name")).transpose()?.flatten();
    let mut inner = Vec::new();
    content.into_iter().try_for_each(|content| read(content, &mut result, &mut inner))?;
    match inner.is_empty() {
        true => Ok(result),
        false => Err(refused("a result has another inside it; give each a message of its own")),
    }
}

fn check_flags(part: &Data<'_>) -> Result<()> {
    for name in part.names().filter(|name| flags::is_flag(name)) {
        if let Some(value) = part.get(name)
            && !flags::is_on(name, value)?
        {
            return Err(refused(format!(
                "`{name}` masks one part, but a turn is trained on whole; set it for the message"
            )));
        }
    }
    Ok(())
}
