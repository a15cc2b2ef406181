//! Says what a template left out of a message, and what to do about it.

use super::data::Data;
use super::message::THOUGHT_TAGS;
use super::roles::{calls, is_assistant, is_result, is_system, role};
use crate::error::{Error, excerpt, refused};

/// What a template left out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loss<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The name of the function.
    Call(&'a str),
    Argument(&'a str),
    /// A field that has calls or tools in a spelling which only some templates know.
    Field(&'a str),
    /// The text before a tag that the template takes for the end of some reasoning.
    BeforeTag(&'a str),
    /// The content is there, but as Python prints a list or a dict.
    Printed,
    /// A result that is a number or a flag.
    Scalar,
    /// The type of a part that is not text.
    Part(&'a str),
}

impl Loss<'_> {
    /// The error for a loss in the message at `index`. `source` is the template.
    pub fn into_error(self, message: &Data<'_>, index: usize, source: &str) -> Error {
        let other = |what: &str| format!("use a template that writes {what}, or drop such rows");
        let (what, shown, remedy) = match self {
            Self::Printed => {
                return refused(format!(
                    "the chat template cannot take the `content` of message {index}, and would print \
                     it as a list or a dict; give it as text"
                ));
            }
            Self::Scalar => {
                return refused(format!(
                    "the chat template leaves out the result in message {index}, which is not text; give it as text"
                ));
            }
            Self::Reasoning(text) => ("reasoning", text, how_to_keep_reasoning(source)),
            Self::Call(name) if calls(message).len() > 1 => (
                "call",
                name,
                "give each call and its result a turn of their own".to_owned()
                    + ", or "
                    + &other("them"),
            ),
            Self::Call(name) => ("call", name, other("calls")),
            Self::Argument(name) => ("argument", name, other("it")),
            Self::Field(name) => {
                ("field", name, "give calls as `tool_calls`, and tools in a column `tools`".into())
            }
            Self::BeforeTag(text) => {
                ("text", text, format!("remove the {} after it, or drop the row", THOUGHT_TAGS[1]))
            }
            Self::Part(kind) => ("part", kind, format!("remove that part, or {}", other("it"))),
            Self::Text(text) if is_system(message) => (
                "system prompt",
                text,
                format!("move it into the first question, or {}", other("it")),
            ),
            Self::Text(text) if is_result(message) => ("result", text, other("results")),
            Self::Text(text) if !calls(message).is_empty() => {
                ("text", text, format!("remove the text beside the call, or {}", other("both")))
            }
            Self::Text(text) if is_assistant(message) || role(message) == "user" => {
                ("text", text, "check the order of the roles, and what the template expects".into())
            }
            Self::Text(text) => {
                let role = excerpt(role(message).as_bytes());
                ("text", text, format!("change its role from {role} to user or assistant"))
            }
        };
        let shown = excerpt(shown.trim().as_bytes());
        refused(format!(
            "the chat template leaves out the {what} {shown} of message {index}; {remedy}"
        ))
    }
}

fn how_to_keep_reasoning(source: &str) -> String {
    let switch = match source.contains("enable_thinking") {
        true => "set the variable enable_thinking to true if it is not, or ",
        false => "",
    };
    format!("{switch}use a template that writes reasoning there, or remove the reasoning")
}
