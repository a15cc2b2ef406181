//! Reads a list of messages, in OpenAI's form or in ShareGPT's.

use crate::chat::data::Data;
use crate::error::{Result, excerpt, refused};

/// `value`, or what it spells if it is JSON text.
pub(super) fn parsed<'a>(value: Data<'a>, what: &str) -> Result<Data<'a>> {
    let Data::Text(json) = value else { return Ok(value) };
    let parsed = match json {
        std::borrow::Cow::Borrowed(json) => Data::from_json(json),
        std::borrow::Cow::Owned(ref json) => Data::from_json(json).map(Data::into_owned),
    };
    parsed.map_err(|cause| {
        refused(format!("{what} is the text {}, and {cause}", excerpt(json.as_bytes())))
    })
}

/// Like [`parsed`], but an empty text gives `empty`.
pub(super) fn parsed_or<'a>(empty: Data<'a>, value: Data<'a>, what: &str) -> Result<Data<'a>> {
    if value.text() == Some("") { Ok(empty) } else { parsed(value, what) }
}

/// The messages in the column `name`, in OpenAI's form.
pub(super) fn read<'a>(value: Data<'a>, name: &str) -> Result<Vec<Data<'a>>> {
    let mut messages = match value {
        Data::List(messages) => messages,
        message @ Data::Object(_) => vec![message],
        Data::Text(_) => match parsed(value, &format!("`{name}`"))? {
            Data::List(messages) => messages,
            other => return Err(not_messages(name, &other)),
        },
        other => return Err(not_messages(name, &other)),
    };
    for (index, message) in messages.iter_mut().enumerate() {
        standardize(message)
            .map_err(|problem| refused(format!("message {index} of `{name}` {problem}")))?;
    }
    Ok(messages)
}

fn not_messages(name: &str, value: &Data<'_>) -> crate::error::Error {
    refused(format!("`{name}` is {}; it must be a list of messages", value.kind()))
}

/// Like [`read`], but a text is one message from `role`, unless it is the JSON of a list of messages.
pub(super) fn read_or_say<'a>(
    role: &'static str,
    value: Data<'a>,
    name: &str,
) -> Result<Vec<Data<'a>>> {
    let is_message = |item: &Data<'_>| {
        let has = |name| item.get(name).is_some();
        has("role") && (has("content") || has("tool_calls")) || has("from") && has("value")
    };
    let spells_messages = |text: &str| {
        text.starts_with('[')
            && matches!(Data::from_json(text), Ok(Data::List(all)) if all.first().is_some_and(is_message))
    };
    match value {
        Data::Text(text) if !spells_messages(&text) => Ok(vec![Data::message(role, text)]),
        messages => read(messages, name),
    }
}

fn standardize(message: &mut Data<'_>) -> Result<(), String> {
    if message.get("role").is_none() && message.get("from").is_some() {
        from_sharegpt(message)?;
    }
    if let Some(calls @ Data::Text(_)) = message.get_mut("tool_calls") {
        *calls = parsed_or(Data::Null, std::mem::take(calls), "`tool_calls`")
            .map_err(|cause| format!("is not valid: {cause}"))?;
    }
    let Data::Object(fields) = message else {
        return Err(format!("is {}; it must have a `role` and `content`", message.kind()));
    };
    let has_body = fields
        .iter()
        .any(|(name, value)| !value.is_null() && !["role", "name", "weight"].contains(&&**name));
    match (message.get("role"), message.get("content")) {
        (Some(Data::Text(_)), Some(Data::Text(_) | Data::List(_) | Data::Object(_))) => Ok(()),
        (Some(Data::Text(_)), Some(other)) => {
            Err(format!("has {} as its `content`; it must be text", other.kind()))
        }
        (Some(Data::Text(_)), None)
            if has_body && message.get("value").or(message.get("text")).is_none() =>
        {
            Ok(())
        }
        (Some(Data::Text(_)), None) => Err("has no `content`; give it one, or drop the row".into()),
        _ => Err("has no `role`, and no `from` as in ShareGPT; give it one".into()),
    }
}

fn from_sharegpt(message: &mut Data<'_>) -> Result<(), String> {
    let speaker = message.take("from").unwrap_or_default();
    let mut content =
        message.take("value").ok_or("has no `value`; give it one, or drop the row")?;
    let role = match speaker.text().unwrap_or_default() {
        "system" => "system",
        "human" | "user" => "user",
        "gpt" | "assistant" | "chatgpt" | "bard" | "bing" | "model" => "assistant",
        "observation" | "tool" | "function_response" => "tool",
        "function_call" => {
            let calls = match parsed(std::mem::replace(&mut content, "".into()), "a call") {
                Ok(Data::List(calls)) => calls,
                Ok(call) => vec![call],
                Err(cause) => return Err(format!("is not valid: {cause}")),
            };
            let wrapped = |call| Data::object([("type", "function".into()), ("function", call)]);
            message.set("tool_calls", Data::List(calls.into_iter().map(wrapped).collect()));
            "assistant"
        }
        other => {
            let other = excerpt(other.as_bytes());
            return Err(format!(
                "is from {other}; it must be from human, gpt, system, function_call or observation"
            ));
        }
    };
    message.set("role", role.into());
    message.set("content", content);
    Ok(())
}

/// OpenAI's API gives the arguments of a call as JSON text, but most templates expect an object.
pub(super) fn parse_arguments(message: &mut Data<'_>) -> Result<()> {
    let Some(Data::List(calls)) = message.get_mut("tool_calls") else { return Ok(()) };
    for call in calls {
        let function =
            if call.get("function").is_some() { call.get_mut("function") } else { Some(call) };
        if let Some(arguments) = function.and_then(|function| function.get_mut("arguments")) {
            *arguments = parsed_or(Data::object([]), std::mem::take(arguments), "`arguments`")?;
        }
    }
    Ok(())
}
