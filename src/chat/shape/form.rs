//! The form in which one template takes a conversation, and how to write messages in it.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::chat::data::Data;
use crate::chat::message::{Call, Content, ContentPart, Fields, Message, Role, made_up_id};
use crate::chat::message::{THOUGHT_TAGS, split_thought};
use crate::chat::read::parse_arguments;
use crate::chat::template::json_text;
use crate::error::{Result, refused};
use crate::sys::memory;

/// The default is the form that most templates take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Form {
    pub(super) system: Takes,
    pub(super) user: Takes,
    pub(super) assistant: Takes,
    pub(super) result: Takes,
    /// The one role for system prompts. `None` if the template knows `system` and `developer`.
    pub(super) system_role: Option<&'static str>,
    /// Whether it takes only one system prompt at the start.
    pub(super) has_one_system: bool,
    /// Whether it needs a list of tools, even if that is empty.
    pub(super) needs_tools: bool,
    pub(super) has_bare_tools: bool,
    pub(super) calls: Calls,
    pub(super) has_text_arguments: bool,
    pub(super) silence: Silence,
    pub(super) ids: CallIds,
    /// Whether a result shows which call it answers. If not, only its place does.
    pub shows_ids: bool,
    /// Whether it writes a result that is not text as JSON or in a notation of its own.
    pub(super) takes_values: bool,
    pub thoughts: Thoughts,
    /// Whether each answer needs reasoning, even if that is empty.
    pub(super) needs_thought: bool,
}

/// How a role's content is given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Takes {
    #[default]
    Text,
    Parts,
    Either,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Calls {
    /// `tool_calls`, each with a `function`.
    #[default]
    Wrapped,
    /// `tool_calls`, each with a `name` and `arguments`.
    Bare,
    /// One `function_call`, whose result has the role `function`.
    Single,
}

/// The content of a call that has no text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Silence {
    #[default]
    Empty,
    Absent,
    Null,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum CallIds {
    #[default]
    Any,
    /// Mistral's have nine letters or digits.
    Nine,
    /// Kimi's name the function, as in `functions.tide:0`.
    Named,
}

/// Where a turn's reasoning goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Thoughts {
    /// The template has no place for it.
    #[default]
    Nowhere,
    Field,
    Part,
    /// The model thinks, but the template has no field for that. So the reasoning is put between the
    /// prompt and the turn. `keeps_tags` says whether it leaves a thought alone that is in the text.
    AfterPrompt {
        keeps_tags: bool,
    },
}

/// What becomes of a call's arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Arguments {
    /// They get the form that the template takes.
    #[default]
    Automatic,
    Parsed,
    AsGiven,
}

/// The ids that calls were given in place of their own.
#[derive(Default)]
struct NewIds {
    count: usize,
    by_old: FxHashMap<String, String>,
}

impl Form {
    /// This form, but calls keep their ids. An id that a model has sampled cannot be changed.
    pub fn keeping_ids(self) -> Self {
        Self { ids: CallIds::Any, ..self }
    }

    /// `tools` must have their wrappers.
    pub fn tools<'a>(&self, mut tools: Vec<Data<'a>>) -> Data<'a> {
        for tool in tools.iter_mut().filter(|_| self.has_bare_tools) {
            if let Some(function) = tool.take("function") {
                *tool = function;
            }
        }
        if tools.is_empty() && !self.needs_tools { Data::Null } else { tools.into() }
    }

    /// Joins the system prompts at the start, as vLLM does, if the template takes only one. Returns
    /// how many messages fewer there are.
    pub fn join_system_prompts(&self, messages: &mut Vec<Message<'_>>) -> usize {
        let is_plain =
            |m: &&Message<'_>| m.role.is_system() && matches!(m.content, Content::Text(_));
        let count = messages.iter().take_while(is_plain).count();
        if count < 2 || !self.has_one_system {
            return 0;
        }
        let texts = Vec::from_iter(messages[..count].iter().flat_map(|m| m.content.texts()));
        messages[0].content = Content::Text(texts.join("\n\n").into());
        messages.drain(1..count).count()
    }

    /// Each of `messages` in this form. Their calls must have ids.
    pub fn messages<'a>(
        &self,
        messages: Vec<Message<'a>>,
        arguments: Arguments,
    ) -> Result<Vec<Data<'a>>> {
        let (mut written, mut ids) = (memory::with_capacity(messages.len())?, NewIds::default());
        for (index, message) in messages.into_iter().enumerate() {
            let message = self.message(message, arguments, &mut ids);
            written.push(
                message.map_err(|e| e.reworded(|cause| format!("message {index}: {cause}")))?,
            );
        }
        Ok(written)
    }

    fn message<'a>(
        &self,
        mut message: Message<'a>,
        arguments: Arguments,
        ids: &mut NewIds,
    ) -> Result<Data<'a>> {
        if message.role == Role::Assistant {
            self.place_thought(&mut message)?;
        }
        let Message { role, content, reasoning, calls, name, call_id, other, .. } = message;
        let (role, takes) = match role {
            Role::System => (self.system_role.unwrap_or("system").into(), self.system),
            Role::Developer => (self.system_role.unwrap_or("developer").into(), self.system),
            Role::User => ("user".into(), self.user),
            Role::Assistant => ("assistant".into(), self.assistant),
            Role::Tool if self.calls == Calls::Single => ("function".into(), self.result),
            Role::Tool => ("tool".into(), self.result),
            Role::Other(role) => (role, self.user),
        };
        let content = match (content, self.silence) {
            (Content::Value(value), _)
                if !self.takes_values && ["tool", "function"].contains(&&*role) =>
            {
                Some(written(Content::Text(json_text(&value)?.into()), takes))
            }
            (content, Silence::Absent) if content.is_empty() && !calls.is_empty() => None,
            (content, Silence::Null) if content.is_empty() && !calls.is_empty() => Some(Data::Null),
            (content, _) => Some(written(content, takes)),
        };
        let call_id = call_id.map(|id| ids.by_old.get(&*id).map_or(id, |new| new.clone().into()));

        let mut fields: Fields<'a> = Vec::with_capacity(2);
        fields.push(("role".into(), Data::Text(role)));
        fields.extend(content.map(|content| ("content".into(), content)));
        // The template also gets `reasoning` under the two other names that it has.
        let texts = [("reasoning", reasoning), ("name", name), ("tool_call_id", call_id)];
        fields
            .extend(texts.into_iter().filter_map(|(name, t)| Some((name.into(), Data::Text(t?)))));
        if !calls.is_empty() {
            fields.push(self.calls(calls, arguments, ids)?);
        }
        fields.extend(other);
        Ok(Data::Object(fields))
    }

    /// Moves an answer's reasoning to where the template looks for it.
    fn place_thought(&self, message: &mut Message<'_>) -> Result<()> {
        let [open, close] = THOUGHT_TAGS;
        if self.thoughts != Thoughts::Nowhere
            && let Content::Text(text) = &message.content
            && text.trim_start().starts_with(open)
            && !text.contains(close)
        {
            return Err(refused(format!(
                "its text opens a thought and never closes it; add {close}, or drop the row"
            )));
        }
        if !matches!(self.thoughts, Thoughts::Nowhere | Thoughts::AfterPrompt { keeps_tags: true })
            && let (Content::Text(text), None) = (&message.content, &message.reasoning)
            && let Some((thought, answer)) = split_thought(text)
        {
            message.reasoning = (!thought.trim().is_empty()).then(|| thought.to_owned().into());
            message.content = Content::Text(answer.to_owned().into());
        }
        if self.needs_thought {
            message.reasoning.get_or_insert_default();
        }
        let is_part =
            self.thoughts == Thoughts::Part && !matches!(message.content, Content::Value(_));
        if let Some(thought) = message.reasoning.take_if(|_| is_part) {
            let part =
                Data::object([("type", "thinking".into()), ("thinking", Data::Text(thought))]);
            let others = parts_of(std::mem::take(&mut message.content));
            message.content =
                Content::Parts([ContentPart::Other(part)].into_iter().chain(others).collect());
        }
        Ok(())
    }

    /// The field of a message that has its calls.
    fn calls<'a>(
        &self,
        calls: Vec<Call<'a>>,
        arguments: Arguments,
        ids: &mut NewIds,
    ) -> Result<(Cow<'a, str>, Data<'a>)> {
        let calls = calls.into_iter().map(|call| self.call(call, arguments, ids));
        let mut calls = calls.collect::<Result<Vec<_>>>()?;
        match (self.calls, calls.len()) {
            (Calls::Single, 1) => Ok(("function_call".into(), calls.remove(0))),
            (Calls::Single, _) => Err(refused(
                "the chat template takes one call at a time; give each a turn of its own",
            )),
            _ => Ok(("tool_calls".into(), calls.into())),
        }
    }

    fn call<'a>(
        &self,
        mut call: Call<'a>,
        policy: Arguments,
        ids: &mut NewIds,
    ) -> Result<Data<'a>> {
        if policy != Arguments::AsGiven {
            parse_arguments(&mut call)?;
        }
        let Call { id, name, mut arguments, other } = call;
        if policy == Arguments::Automatic && self.has_text_arguments {
            arguments = json_text(&arguments)?.into();
        }
        let id = Data::Text(self.id(id.unwrap_or_default(), &name, ids));
        let mut function = vec![("name".into(), Data::Text(name)), ("arguments".into(), arguments)];
        function.extend(other);
        if self.calls == Calls::Bare {
            function.push(("id".into(), id));
        } else if self.calls == Calls::Wrapped {
            let function = ("function", Data::Object(function));
            return Ok(Data::object([("id", id), ("type", "function".into()), function]));
        }
        Ok(Data::Object(function))
    }

    fn id<'a>(&self, id: Cow<'a, str>, name: &str, ids: &mut NewIds) -> Cow<'a, str> {
        let (index, is_plain) = (ids.count, id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        ids.count += 1;
        let new = match self.ids {
            CallIds::Nine if id.len() != 9 || !is_plain => made_up_id(index),
            CallIds::Named if !id.contains(&format!(".{name}:")) => {
                format!("functions.{name}:{index}")
            }
            _ => return id,
        };
        ids.by_old.insert(id.into_owned(), new.clone());
        new.into()
    }
}

fn parts_of(content: Content<'_>) -> Vec<ContentPart<'_>> {
    match content {
        Content::Parts(parts) => parts,
        Content::Text(text) if !text.is_empty() => vec![ContentPart::Text(text)],
        _ => Vec::new(),
    }
}

fn written<'a>(content: Content<'a>, takes: Takes) -> Data<'a> {
    let part = |part: ContentPart<'a>| match part {
        ContentPart::Text(text) => {
            Data::object([("type", "text".into()), ("text", Data::Text(text))])
        }
        ContentPart::Other(part) => part,
    };
    let is_text =
        |parts: &[ContentPart<'_>]| parts.iter().all(|part| matches!(part, ContentPart::Text(_)));
    match content {
        Content::Absent => written(Content::Text("".into()), takes),
        Content::Text(text) if takes == Takes::Parts => [part(ContentPart::Text(text))].into(),
        Content::Text(text) => Data::Text(text),
        // vLLM joins them in this way at inference.
        Content::Parts(ref parts) if takes == Takes::Text && is_text(parts) => {
            Vec::from_iter(content.texts()).join("\n").into()
        }
        Content::Parts(parts) => Data::List(parts.into_iter().map(part).collect()),
        Content::Value(value) => value,
    }
}
