//! Says what is wrong with a conversation, and how to mend it.

use super::data::Data;
use super::roles::is_system;
use crate::error::{Result, refused};

pub(super) fn check_input(messages: &[Data<'_>], tools: &Data<'_>) -> Result<()> {
    let is_object = |value: &Data<'_>| matches!(value, Data::Object(_));
    if messages.is_empty() {
        return Err(refused("the conversation is empty; give it a message"));
    }
    if let [Data::List(_), ..] = messages {
        return Err(refused(
            "this is a list of conversations; pass one at a time, or use a mapper",
        ));
    }
    if let Some(index) = messages.iter().position(|message| !is_object(message)) {
        let kind = messages[index].kind();
        return Err(refused(format!("message {index} is {kind}; it must have a role and content")));
    }
    match tools {
        Data::Null => Ok(()),
        Data::List(tools) if tools.iter().all(is_object) => Ok(()),
        _ => Err(refused("the tools must be a list, with a JSON schema for each tool")),
    }
}

/// What to try when a template fails. Templates differ in the shapes of message that they take.
pub(super) fn after_failure(messages: &[Data<'_>]) -> String {
    let has_text_arguments = |message: &Data<'_>| {
        let Some(Data::List(calls)) = message.get("tool_calls") else { return false };
        let mut functions = calls.iter().map(|call| call.get("function").unwrap_or(call));
        functions.any(|function| function.get("arguments").and_then(Data::text).is_some())
    };
    let oddity = |message: &Data<'_>| match message.get("content") {
        _ if message.get("role").is_none() => Some("has no `role`"),
        _ if has_text_arguments(message) => Some("has a call whose `arguments` are JSON text"),
        Some(Data::List(_)) => Some("has its `content` in parts"),
        Some(_) => None,
        None => Some("has no `content`"),
    };
    match messages.iter().enumerate().find_map(|(index, message)| Some((index, oddity(message)?))) {
        Some((index, oddity)) => format!("check that it can take message {index}, which {oddity}"),
        None => {
            "check that the messages and tools have every field that it needs, such as a tool's \
                 `description`, or use another template"
                .into()
        }
    }
}

/// What to try when a template refuses a conversation. Its own words may not name the cause.
pub(super) fn after_refusal(messages: &[Data<'_>]) -> &'static str {
    match messages.iter().any(is_system) {
        true => "; if it takes no system prompt there, move that into a question",
        false => "",
    }
}
