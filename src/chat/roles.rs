//! Tells who speaks in a message.

use super::data::Data;

pub(super) fn role<'a>(message: &'a Data<'_>) -> &'a str {
    message.get("role").and_then(Data::text).unwrap_or_default()
}

pub(super) fn is_assistant(message: &Data<'_>) -> bool {
    matches!(role(message), "assistant" | "model")
}

/// Templates move such a message out of its place, to the start or into a turn of the user.
pub(super) fn is_system(message: &Data<'_>) -> bool {
    matches!(role(message), "system" | "developer")
}

pub(super) fn has_calls(message: &Data<'_>) -> bool {
    message.get("tool_calls").is_some_and(|calls| *calls != Data::List(Vec::new()))
}
