//! Reads calls of tools, as OpenAI, Anthropic, ShareGPT and LLaMA-Factory write them.

use super::spelling::{identifier, listed, parsed};
use crate::chat::data::Data;
use crate::chat::message::{Call, THOUGHT_TAGS};
use crate::error::{Result, refused};

/// One call or a list of them, perhaps as JSON text.
pub(super) fn read<'a>(value: Data<'a>, what: &str) -> Result<Vec<Call<'a>>> {
    listed(value, what)?.into_iter().map(|call| one(parsed(call, "a call")?)).collect()
}

/// A call with or without its `function` wrapper.
pub(super) fn one(mut call: Data<'_>) -> Result<Call<'_>> {
    call.check_written("a call")?;
    let id = [call.take("call_id"), call.take("id")].into_iter().flatten().next();
    let mut function = call.take("function").map_or(Ok(call), |f| parsed(f, "`function`"))?;
    let name = function.take("name").map(|name| identifier(name, "name")).transpose()?;
    let name = name.flatten().ok_or_else(|| refused("a call has no `name`; give it one"))?;
    let arguments = ["arguments", "input", "args", "parameters"];
    let arguments = arguments.into_iter().find_map(|name| function.take(name));
    let Data::Object(mut other) = function else { unreachable!("only an object has a name") };
    other.retain(|(name, value)| name != "type" && !value.is_null());
    // Under an unknown name, the arguments would be lost.
    let may_be_arguments = |field: &&(_, Data<'_>)| matches!(field.1, Data::Object(_));
    if let (None, Some((field, _))) = (&arguments, other.iter().find(may_be_arguments)) {
        return Err(refused(format!("a call has {field:?} and no `arguments`; rename that field")));
    }
    Ok(Call {
        id: id.map(|id| identifier(id, "id")).transpose()?.flatten(),
        name,
        arguments: arguments.unwrap_or(Data::object([])),
        other,
    })
}

/// The calls in the text of a message that makes them, and the words before them. As in
/// LLaMA-Factory, the JSON may follow a thought, and may be between `<tool_call>` tags.
pub(super) fn in_text(text: &str) -> Result<(String, Vec<Call<'static>>)> {
    const TAGS: [&str; 2] = ["<tool_call>", "</tool_call>"];
    let is_json = |text: &str| text.trim_start().starts_with(['{', '[']);
    let after_thought = text.find(THOUGHT_TAGS[1]).filter(|_| !is_json(text));
    let after_thought = after_thought.map_or(0, |at| at + THOUGHT_TAGS[1].len());
    let rest = &text[after_thought..];
    let start = match rest.find(TAGS[0]).filter(|_| !is_json(rest)) {
        Some(tag) => after_thought + tag,
        None => text.len() - rest.trim_start().len(),
    };
    let (words, json) = text.split_at(start);
    let lots = match json.strip_prefix(TAGS[0]) {
        Some(tagged) => Vec::from_iter(tagged.split(TAGS[0]).map(str::trim_end)),
        None => vec![json],
    };
    let mut calls = Vec::new();
    for lot in lots {
        calls.extend(read(lot.strip_suffix(TAGS[1]).unwrap_or(lot).to_owned().into(), "a call")?);
    }
    Ok((if words.trim().is_empty() { "" } else { words }.to_owned(), calls))
}

/// Parses arguments that are JSON text, even if they were encoded twice.
pub(crate) fn parse_arguments(call: &mut Call<'_>) -> Result<()> {
    for _ in 0..2 {
        call.arguments = match parsed(std::mem::take(&mut call.arguments), "`arguments`")? {
            Data::Null => Data::object([]),
            arguments => arguments,
        };
    }
    Ok(())
}
