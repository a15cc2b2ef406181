//! Renders made-up conversations, to see what a template writes between messages.

use super::anchors::anchors;
use crate::chat::data::Data;
use crate::chat::renderer::{Conversation, Renderer};
use crate::chat::traced::Traced;
use crate::error::{Result, refused};

const TOOLS: &str = r#"[{"type": "function", "function": {"name": "probe", "description": "A probe",
    "parameters": {"type": "object", "properties": {"key": {"type": "string", "description": "A key"}},
    "required": ["key"]}}}]"#;

/// Mistral's templates ask for an id of nine characters.
const CALL_ID: &str = "probe0001";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    System,
    User,
    Answer,
    Call,
    ToolResult,
    /// The generation prompt. It can only be the last step.
    Prompt,
}

/// How the made-up messages are written. Templates differ in what they accept.
#[derive(Clone, Copy)]
struct Style {
    has_parts: bool,
    has_json_arguments: bool,
}

pub(super) struct Prober<'a> {
    pub renderer: &'a Renderer,
    pub source: &'a str,
}

impl Prober<'_> {
    /// The text after each message, up to the next message or the end.
    pub fn gaps(&self, steps: &[Step]) -> Result<Vec<String>> {
        let attempt = |has_parts, has_json_arguments| {
            self.gaps_in(Style { has_parts, has_json_arguments }, steps)
        };
        attempt(false, false).or_else(|first_error| {
            let others = attempt(true, false).or_else(|_| attempt(false, true));
            others.or_else(|_| attempt(true, true)).map_err(|_| first_error)
        })
    }

    fn gaps_in(&self, style: Style, steps: &[Step]) -> Result<Vec<String>> {
        let messages = Vec::from_iter(steps.iter().filter_map(|&step| message(step, style)));
        let tools = if steps.contains(&Step::Call) { Data::from_json(TOOLS)? } else { Data::Null };
        let add_generation_prompt = steps.last() == Some(&Step::Prompt);
        let mut rendered = Traced::default();
        let conversation =
            Conversation { messages: &messages, tools: &tools, add_generation_prompt };
        self.renderer.render(self.source, conversation, &mut rendered)?;

        let mut anchors = anchors(&rendered);
        // A template may write the empty content of a call after the call's result.
        let mut seen = 0;
        anchors.retain(|anchor| {
            let is_next = anchor.message == Some(seen);
            seen += usize::from(is_next);
            is_next
        });
        if seen < messages.len() {
            return Err(refused("it does not write each message of a plain conversation in order"));
        }
        let ends = anchors.iter().skip(1).map(|next| next.bytes.start).chain([rendered.text.len()]);
        Ok(anchors
            .iter()
            .zip(ends)
            .map(|(anchor, end)| rendered.text[anchor.bytes.end..end].to_owned())
            .collect())
    }
}

fn message(step: Step, style: Style) -> Option<Data<'static>> {
    let (role, text) = match step {
        Step::System => ("system", "Rule"),
        Step::User => ("user", "Question"),
        Step::Answer => ("assistant", "Answer"),
        Step::Call => ("assistant", ""),
        Step::ToolResult => ("tool", "Result"),
        Step::Prompt => return None,
    };
    let mut message = Data::message(role, text);
    if style.has_parts {
        message.set(
            "content",
            [Data::object([("type", "text".into()), ("text", text.into())])].into(),
        );
    }
    if step == Step::Call {
        let arguments = match style.has_json_arguments {
            true => r#"{"key": "value"}"#.into(),
            false => Data::object([("key", "value".into())]),
        };
        let function = Data::object([("name", "probe".into()), ("arguments", arguments)]);
        let call = Data::object([
            ("id", CALL_ID.into()),
            ("type", "function".into()),
            ("function", function),
        ]);
        message.set("tool_calls", [call].into());
    } else if step == Step::ToolResult {
        message.set("name", "probe".into());
        message.set("tool_call_id", CALL_ID.into());
    }
    Some(message)
}

/// What the template `source` writes between the messages of a conversation without tools.
pub(crate) fn framing(renderer: &Renderer, source: &str) -> String {
    use Step::{Answer, Prompt, User};
    let gaps = Prober { renderer, source }.gaps(&[User, Answer, User, Prompt]);
    // If that cannot be seen, any token that the template spells might mark a turn.
    gaps.map_or_else(|_| source.to_owned(), |gaps| gaps.concat())
}
