//! Reads a list of messages, in the form of OpenAI, Anthropic, ShareGPT or LLaMA-Factory.

use std::borrow::Cow;

use super::spelling::{folded, identifier, is_slip, listed, text};
use super::{calls, flags, parts, reasoning};
use crate::chat::data::Data;
use crate::chat::message::{Content, Fields, Message, Role};
use crate::chat::template::REASONING_FIELDS;
use crate::error::{Result, excerpt, refused};
use crate::sys::memory;

/// The messages in the column `name`.
pub(crate) fn read<'a>(value: Data<'a>, name: &str) -> Result<Vec<Message<'a>>> {
    let given = match value {
        Data::List(given) => given,
        Data::Object(fields) if are_columns(&fields) => transposed(fields),
        Data::Object(_) | Data::Text(_) => listed(value, &format!("`{name}`"))?,
        other => {
            let kind = other.kind();
            return Err(refused(format!("`{name}` is {kind}; it must be a list of messages")));
        }
    };
    let mut messages = memory::with_capacity(given.len())?;
    for (index, message) in given.into_iter().enumerate() {
        Spelt::of(message).and_then(|spelt| spelt.add_to(&mut messages)).map_err(|cause| {
            cause.reworded(|cause| match cause.to_string().strip_prefix("it ") {
                Some(fault) => format!("message {index} of `{name}` {fault}"),
                None => format!("message {index} of `{name}`: {cause}"),
            })
        })?;
    }
    Ok(messages)
}

/// Whether `fields` have a list each, as the `Sequence` feature of `datasets` stores messages.
fn are_columns(fields: &Fields<'_>) -> bool {
    let len = |value: &Data<'_>| if let Data::List(all) = value { Some(all.len()) } else { None };
    let first = fields.first().and_then(|field| len(&field.1));
    first.is_some() && fields.iter().all(|field| len(&field.1) == first)
}

fn transposed(columns: Fields<'_>) -> Vec<Data<'_>> {
    let mut messages = Vec::new();
    for (name, column) in columns {
        let Data::List(values) = column else { continue };
        messages.resize(values.len(), Vec::new());
        messages.iter_mut().zip(values).for_each(|(fields, v)| fields.push((name.clone(), v)));
    }
    messages.into_iter().map(Data::Object).collect()
}

/// Who speaks. A call may have a role of its own, and is then written as JSON.
enum NamedRole<'a> {
    Role(Role<'a>),
    Caller,
}

/// The fields of a message, sorted by what they mean.
#[derive(Default)]
struct Spelt<'a> {
    /// The field that names the speaker, and its value.
    speaker: Option<(&'static str, Data<'a>)>,
    content: Option<Data<'a>>,
    /// The results that Gemma keeps inside the message that made the calls.
    responses: Vec<Data<'a>>,
    /// A flag that is on, and that asks for training whatever the role.
    demand: Option<String>,
    message: Message<'a>,
}

impl<'a> Spelt<'a> {
    fn of(given: Data<'a>) -> Result<Self> {
        let Data::Object(fields) = given else {
            return Err(refused(format!("it is {}; give it a `role` and `content`", given.kind())));
        };
        let mut spelt = Self::default();
        for (name, value) in fields.into_iter().filter(|field| !field.1.is_null()) {
            spelt.sort(name, value)?;
        }
        Ok(spelt)
    }

    fn sort(&mut self, name: Cow<'a, str>, value: Data<'a>) -> Result<()> {
        let message = &mut self.message;
        match &*folded(&name) {
            "role" => self.speaker = Some(("role", value)),
            "from" if self.speaker.is_none() => self.speaker = Some(("from", value)),
            "content" => self.content = Some(value),
            "value" | "text" | "parts" if self.content.is_none() => self.content = Some(value),
            "name" => message.name = identifier(value, "name")?,
            "tool_call_id" | "toolcallid" | "call_id" => {
                message.call_id = identifier(value, "tool_call_id")?
            }
            "tool_calls" | "toolcalls" | "tool_call" | "function_call" | "functioncall" => {
                message.calls.extend(calls::read(value, &format!("`{name}`"))?);
            }
            "tool_responses" => self.responses = listed(value, "`tool_responses`")?,
            "reasoning_details" | "thinking_blocks" => {
                let blocks = listed(value, &format!("`{name}`"))?;
                message.reasoning = message.reasoning.take().or(reasoning::in_blocks(&blocks));
            }
            field if reasoning::is_field(field) => {
                let reasoning = text(value, field)?;
                let is_preferred = message.reasoning.is_none() || field == REASONING_FIELDS[0];
                if is_preferred && !reasoning.trim().is_empty() {
                    message.reasoning = Some(reasoning);
                }
            }
            mark if flags::is_mark(mark) => message.is_masked |= flags::is_masked_by(mark, &value)?,
            flag if flags::is_flag(flag) => match flags::is_on(flag, &value)? {
                false => message.is_masked = true,
                true if flags::may_train_a_question(flag) => self.demand = Some(flag.into()),
                true => {}
            },
            _ => message.other.push((name, value)),
        }
        Ok(())
    }

    fn take_other(&mut self, name: &str) -> Option<Data<'a>> {
        let at = self.message.other.iter().position(|field| field.0 == name)?;
        Some(self.message.other.remove(at).1)
    }

    /// OpenAI's Responses API has items for calls and results, which have a type and no role.
    fn speaker_of_item(&mut self) -> Result<NamedRole<'a>> {
        match self.take_other("type").as_ref().and_then(Data::text) {
            Some("function_call") => {
                let (name, id) = (self.message.name.take(), self.message.call_id.take());
                let [name, id] = [name, id].map(|text| text.map_or(Data::Null, Data::Text));
                let arguments = self.take_other("arguments").unwrap_or_default();
                self.content =
                    Some(Data::object([("name", name), ("id", id), ("arguments", arguments)]));
                Ok(NamedRole::Caller)
            }
            Some("function_call_output") => {
                self.content = self.take_other("output");
                Ok(NamedRole::Role(Role::Tool))
            }
            _ => Err(refused("it has no `role`, and no `from` as in ShareGPT; give it one")),
        }
    }

    fn add_to(mut self, messages: &mut Vec<Message<'a>>) -> Result<()> {
        let speaker = match self.speaker.take() {
            Some((field, name)) => speaker(text(name, field)?, field)?,
            None => self.speaker_of_item()?,
        };
        if self.content.as_ref().is_none_or(|content| content.text() == Some("")) {
            self.content = self.take_other("refusal").or(self.content.take());
        }
        let Self { content, responses, demand, mut message, .. } = self;
        let NamedRole::Role(role) = speaker else { return add_calls(content, message, messages) };
        if let Some(flag) = demand.filter(|_| role != Role::Assistant) {
            return Err(refused(format!(
                "`{flag}` asks to train on it, but it is not the assistant's; make that 0 or remove it"
            )));
        }
        message.role = role;
        let count = messages.len();
        content.into_iter().try_for_each(|content| parts::read(content, &mut message, messages))?;
        if !responses.is_empty() {
            return add_with_responses(message, responses, messages);
        } else if message.role == Role::Assistant {
            reasoning::gather(&mut message, messages)?;
        } else if let (Role::Tool, Content::Text(text)) = (&message.role, &message.content)
            && let Some(results) = parts::tagged_results(text)
        {
            let result = |text: &str| Message {
                content: Content::Text(text.to_owned().into()),
                ..if results.len() == 1 { message.clone() } else { Message::new(Role::Tool, "") }
            };
            return results.iter().try_for_each(|text| memory::push(messages, result(text)));
        }
        let has_more = match message.role {
            Role::Assistant => message.reasoning.is_some() || !message.calls.is_empty(),
            Role::User | Role::Tool => false,
            _ => !message.other.is_empty(),
        };
        match message.content {
            Content::Absent if messages.len() > count => Ok(()),
            Content::Absent if !has_more => {
                Err(refused("it has no `content`; give it one, or drop the row"))
            }
            _ => memory::push(messages, message),
        }
    }
}

fn speaker<'a>(name: Cow<'a, str>, field: &str) -> Result<NamedRole<'a>> {
    let role = match &*folded(&name) {
        "system" => Role::System,
        "developer" => Role::Developer,
        "user" | "human" | "prompter" => Role::User,
        "assistant" | "gpt" | "chatgpt" | "bard" | "bing" | "model" | "ai" | "bot" | "chatbot" => {
            Role::Assistant
        }
        "tool" | "function" | "observation" | "ipython" | "function_response" | "tool_response"
        | "tool_result" => Role::Tool,
        "function_call" | "tool_call" => return Ok(NamedRole::Caller),
        other
            if field == "from"
                || ["system", "user", "assistant"].iter().any(|r| is_slip(other, r)) =>
        {
            return Err(refused(format!(
                "its `{field}` is {}; make that system, user, assistant, function_call or tool",
                excerpt(name.as_bytes())
            )));
        }
        _ => Role::Other(name),
    };
    Ok(NamedRole::Role(role))
}

/// Adds a message whose content is calls. They belong to the assistant's turn, if that is under way.
fn add_calls<'a>(
    content: Option<Data<'a>>,
    mut message: Message<'a>,
    messages: &mut Vec<Message<'a>>,
) -> Result<()> {
    let (words, calls) = match content {
        Some(Data::Text(text)) => calls::in_text(&text)?,
        other => (String::new(), calls::read(other.unwrap_or_default(), "a call")?),
    };
    message.calls.extend(calls);
    if message.calls.is_empty() {
        return Err(refused("it has no call; give it one, or drop the row"));
    }
    let only_calls = words.is_empty() && message.reasoning.is_none();
    match messages.last_mut().filter(|last| last.role == Role::Assistant && only_calls) {
        Some(last) => {
            last.is_masked |= message.is_masked;
            last.calls.append(&mut message.calls);
            Ok(())
        }
        None => {
            let content = Content::Text(words.into());
            memory::push(messages, Message { role: Role::Assistant, content, ..message })
        }
    }
}

/// Adds a message that has its calls, their results, and then its text.
fn add_with_responses<'a>(
    mut message: Message<'a>,
    responses: Vec<Data<'a>>,
    messages: &mut Vec<Message<'a>>,
) -> Result<()> {
    let (content, is_masked) = (std::mem::take(&mut message.content), message.is_masked);
    messages.extend((!message.calls.is_empty()).then_some(message));
    for response in responses {
        memory::push(messages, parts::result(response)?)?;
    }
    let answer = Message { role: Role::Assistant, content, is_masked, ..Message::default() };
    messages.extend((!answer.content.is_empty()).then_some(answer));
    Ok(())
}
