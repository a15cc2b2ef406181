//! Made-up messages and tools, with which to see what a template does.

use crate::chat::data::Data;
use crate::chat::message::{Call, Message, Role};

pub(crate) const ANSWER: &str = "Answer";
pub(crate) const THOUGHT: &str = "Pondering";
pub(super) const KEY: &str = "key";

pub(crate) fn tools() -> Vec<Data<'static>> {
    const TOOL: &str = r#"{"type": "function", "function": {"name": "probe", "description": "A probe",
        "parameters": {"type": "object", "properties": {"key": {"type": "string", "description": "A key"}},
        "required": ["key"]}}}"#;
    Vec::from_iter(Data::from_json(TOOL))
}

pub(crate) fn system() -> Message<'static> {
    Message::new(Role::System, "Rule")
}

pub(crate) fn question() -> Message<'static> {
    Message::new(Role::User, "Question")
}

pub(crate) fn answer() -> Message<'static> {
    Message::new(Role::Assistant, ANSWER)
}

pub(crate) fn with_thought(message: Message<'static>) -> Message<'static> {
    Message { reasoning: Some(THOUGHT.into()), ..message }
}

pub(crate) fn object() -> Data<'static> {
    Data::object([(KEY, "value".into())])
}

pub(crate) fn call() -> Call<'static> {
    Call { name: "probe".into(), arguments: object(), ..Call::default() }
}

/// A message that makes one call, with an id as long as OpenAI's.
pub(crate) fn calling() -> Message<'static> {
    let calls = vec![Call { id: Some("call_0123456789".into()), ..call() }];
    Message { calls, ..Message::new(Role::Assistant, "") }
}

pub(crate) fn result() -> Message<'static> {
    Message::new(Role::Tool, "Result")
}
