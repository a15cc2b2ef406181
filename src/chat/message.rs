//! What a message means, however a data set spelt it and whichever form a template takes it in.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::data::Data;

pub(crate) type Fields<'a> = Vec<(Cow<'a, str>, Data<'a>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Role<'a> {
    System,
    Developer,
    #[default]
    User,
    Assistant,
    /// The result of a call.
    Tool,
    /// A role that only some templates know.
    Other(Cow<'a, str>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Content<'a> {
    #[default]
    Absent,
    Text(Cow<'a, str>),
    /// Several texts, or anything that is not text.
    Parts(Vec<ContentPart<'a>>),
    /// A tool's result that is not text, or content in a form of the template's own.
    Value(Data<'a>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ContentPart<'a> {
    Text(Cow<'a, str>),
    /// An image, for one. The template gets it as it is.
    Other(Data<'a>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Call<'a> {
    pub id: Option<Cow<'a, str>>,
    pub name: Cow<'a, str>,
    pub arguments: Data<'a>,
    /// The function's other fields.
    pub other: Fields<'a>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Message<'a> {
    pub role: Role<'a>,
    pub content: Content<'a>,
    /// It is never blank.
    pub reasoning: Option<Cow<'a, str>>,
    pub calls: Vec<Call<'a>>,
    /// The speaker's name. For a result, it is the tool's.
    pub name: Option<Cow<'a, str>>,
    /// The call that a result answers.
    pub call_id: Option<Cow<'a, str>>,
    /// Whether the data says not to train on it.
    pub is_masked: bool,
    /// The template gets these as they are.
    pub other: Fields<'a>,
}

impl Role<'_> {
    pub fn is_system(&self) -> bool {
        matches!(self, Self::System | Self::Developer)
    }
}

impl Content<'_> {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let (whole, parts) = match self {
            Self::Text(text) => (Some(&**text), &[][..]),
            Self::Parts(parts) => (None, &parts[..]),
            Self::Absent | Self::Value(_) => (None, &[][..]),
        };
        whole.into_iter().chain(parts.iter().filter_map(|part| match part {
            ContentPart::Text(text) => Some(&**text),
            ContentPart::Other(_) => None,
        }))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Absent) || matches!(self, Self::Text(text) if text.is_empty())
    }
}

impl<'a> Message<'a> {
    pub fn new(role: Role<'a>, text: impl Into<Cow<'a, str>>) -> Self {
        Self { role, content: Content::Text(text.into()), ..Self::default() }
    }

    /// Removes each of `endings` from the end of the text, as often as it is there.
    pub fn strip_endings(&mut self, endings: &[&str]) {
        let text = match &mut self.content {
            Content::Text(text) => text,
            Content::Parts(parts) => match parts.last_mut() {
                Some(ContentPart::Text(text)) => text,
                _ => return,
            },
            _ => return,
        };
        // HTML has `</s>` too.
        let closes_markup =
            |end: &str| end.starts_with("</") && text.contains(&end.replacen('/', "", 1));
        if !endings.iter().any(|end| text.trim_end().ends_with(end) && !closes_markup(end)) {
            return;
        }
        while let Some(rest) = endings.iter().find_map(|end| text.trim_end().strip_suffix(end)) {
            match (rest.len(), &mut *text) {
                (len, Cow::Borrowed(text)) => *text = &text[..len],
                (len, Cow::Owned(text)) => text.truncate(len),
            }
        }
    }
}

/// The tags between which a text may have its reasoning.
pub(crate) const THOUGHT_TAGS: [&str; 2] = ["<think>", "</think>"];

/// The reasoning that `text` starts with, and the rest. A model whose prompt opens the thought writes
/// only the closing tag, on a line of its own.
pub(crate) fn split_thought(text: &str) -> Option<(&str, &str)> {
    let [open, close] = THOUGHT_TAGS;
    let is_unopened = |(thought, rest): &(&str, &str)| {
        thought.ends_with('\n') && rest.starts_with('\n') && !thought.contains(open)
    };
    let (thought, rest) = match text.trim_start().strip_prefix(open) {
        Some(opened) => opened.split_once(close)?,
        None => text.split_once(close).filter(is_unopened)?,
    };
    Some((thought.trim_matches('\n'), rest.trim_start_matches('\n')))
}

/// Whether a tool's result is a list of parts, and not just a list.
pub(crate) fn has_typed_parts(items: &[Data<'_>]) -> bool {
    let kinds = ["text", "input_text", "output_text", "image", "image_url", "tool_result"];
    items.iter().filter_map(|item| item.get("type")?.text()).any(|kind| kinds.contains(&kind))
}

/// The id of a conversation's call with this index. It has the nine characters that Mistral needs.
pub(crate) fn made_up_id(index: usize) -> String {
    format!("call{:05}", index + 1)
}

/// Puts the results of each message's calls in the order of those calls. They must be linked.
pub(crate) fn order_results(messages: &mut [Message<'_>]) {
    for round in messages.chunk_by_mut(|_, next| next.role == Role::Tool) {
        if let [caller, results @ ..] = round
            && results.len() > 1
        {
            let ids = caller.calls.iter().map(|call| &call.id);
            let places = FxHashMap::from_iter(ids.zip(0..));
            if places.len() == caller.calls.len() {
                results.sort_by_key(|result| *places.get(&result.call_id).unwrap_or(&usize::MAX));
            }
        }
    }
}

/// Gives each call an id, and each result the id and the name of its call, where they have none.
pub(crate) fn link_results(messages: &mut [Message<'_>]) {
    let (mut count, mut waiting) = (0, std::collections::VecDeque::new());
    for message in messages {
        if !message.calls.is_empty() {
            waiting.clear();
        }
        for call in &mut message.calls {
            let id = call.id.get_or_insert_with(|| made_up_id(count).into());
            waiting.push_back((id.clone(), call.name.clone()));
            count += 1;
        }
        if message.role == Role::Tool {
            let by_id =
                || waiting.iter().position(|call| Some(&call.0) == message.call_id.as_ref());
            let by_name = || waiting.iter().position(|call| Some(&call.1) == message.name.as_ref());
            let at = message.call_id.as_ref().and_then(|_| by_id());
            let at = at.or_else(|| message.name.as_ref().and_then(|_| by_name()));
            if let Some((id, name)) = waiting.remove(at.unwrap_or(0)) {
                message.call_id.get_or_insert(id);
                message.name.get_or_insert(name);
            }
        }
    }
}
