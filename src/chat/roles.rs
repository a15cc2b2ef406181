//! Tells who speaks in a message, and what calls it makes, in any form that a template takes.

use super::data::Data;

pub(super) fn role<'a>(message: &'a Data<'_>) -> &'a str {
    message.get("role").and_then(Data::text).unwrap_or_default()
}

pub(super) fn is_assistant(message: &Data<'_>) -> bool {
    role(message) == "assistant"
}

/// Templates move such a message out of its place, to the start or into a turn of the user.
pub(super) fn is_system(message: &Data<'_>) -> bool {
    matches!(role(message), "system" | "developer")
}

pub(super) fn is_result(message: &Data<'_>) -> bool {
    matches!(role(message), "tool" | "function")
}

pub(super) fn calls<'a, 'b>(message: &'a Data<'b>) -> &'a [Data<'b>] {
    match message.get("tool_calls") {
        Some(Data::List(calls)) => calls,
        _ => message.get("function_call").map_or(&[], std::slice::from_ref),
    }
}

/// What is inside the wrapper of a call or a tool, if it has one.
pub(super) fn function<'a, 'b>(wrapped: &'a Data<'b>) -> &'a Data<'b> {
    wrapped.get("function").unwrap_or(wrapped)
}

/// Whose words a token has. An audit counts tokens by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Voice {
    System,
    User,
    Assistant,
    Tool,
    /// A role that only some templates know.
    Other,
    /// No message's. The descriptions of tools are among these.
    Template,
}

impl Voice {
    pub(super) fn of(message: &Data<'_>) -> Self {
        match role(message) {
            "user" => Self::User,
            _ if is_assistant(message) => Self::Assistant,
            _ if is_system(message) => Self::System,
            _ if is_result(message) => Self::Tool,
            _ => Self::Other,
        }
    }
}
