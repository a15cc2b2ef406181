//! Makes the message that a template gets in place of a sample.
//!
//! A sample is never parsed. If results follow it, it made one call for each, and they say which.
//! What they leave unsaid gets a placeholder, which must not reach the bridge.

use crate::chat::data::Data;
use crate::chat::endings::Endings;
use crate::chat::message::{Call, Message};
use crate::chat::roles::{function, is_result};
use crate::chat::shape::samples;
use crate::error::{Result, refused};

const NO_NAME: &str = "corebpe_unnamed";
/// With two digits, this has the nine characters that Mistral needs.
const NO_ID: &str = "noid0zq";

/// The stand-in for a sample that `next` follows. `names` are those of its calls, if they are known.
pub(super) fn before(next: &[Data<'_>], names: &[&str]) -> Message<'static> {
    let call = |(index, result): (usize, &Data<'_>)| {
        let given = |field| result.get(field).and_then(Data::text);
        let id = given("tool_call_id").map_or_else(|| format!("{NO_ID}{index:02}"), str::to_owned);
        let name = given("name").or(names.get(index).copied()).unwrap_or(NO_NAME);
        Call { id: Some(id.into()), name: name.to_owned().into(), ..samples::call() }
    };
    match Vec::from_iter(next.iter().take_while(|message| is_result(message)).enumerate().map(call))
    {
        calls if calls.is_empty() => samples::answer(),
        calls => Message { calls, ..samples::calling() },
    }
}

/// Whether `bridge` has `placeholder` more often than the messages in it do.
fn leaks(placeholder: &str, bridge: &str, next: &[Data<'_>]) -> bool {
    let spelled = std::cell::Cell::new(0);
    let count = |text: &str| {
        spelled.set(spelled.get() + text.matches(placeholder).count());
        false
    };
    bridge.contains(placeholder)
        && !next.iter().any(|message| message.has_text(&count))
        && bridge.matches(placeholder).count() > spelled.get()
}

/// Whether the template writes a name that the results do not give. It fails if it writes such an id.
pub(super) fn lacks_names(bridge: &str, next: &[Data<'_>]) -> Result<bool> {
    match leaks(NO_ID, bridge, next) {
        true => Err(missing("id", "tool_call_id")),
        false => Ok(leaks(NO_NAME, bridge, next)),
    }
}

pub(super) fn missing(what: &str, field: &str) -> crate::error::Error {
    refused(format!(
        "the chat template writes the {what} of the call beside its result; give each result its `{field}`"
    ))
}

/// The names of the tools that `sample` calls. It fails unless there is one for each result in `next`.
pub(super) fn names_in<'a>(
    sample: &'a str,
    endings: &Endings,
    tools: &Data<'_>,
    next: &[Data<'_>],
) -> Result<Vec<&'a str>> {
    let is_outside = |letter: char| !(letter.is_alphanumeric() || "_-.".contains(letter));
    let after_leads = endings.before_name.iter().flat_map(|lead| sample.split(lead).skip(1));
    let mut names = Vec::from_iter(after_leads.filter_map(|rest| rest.split(is_outside).next()));
    names.retain(|name| !name.is_empty());
    let count = next.iter().take_while(|message| is_result(message)).count();
    if let (Data::List(tools), true) = (tools, names.len() > count) {
        let name_of = |tool| function(tool).get("name").and_then(Data::text);
        names.retain(|&name| tools.iter().any(|tool| name_of(tool) == Some(name)));
    }
    if names.len() == count { Ok(names) } else { Err(missing("name", "name")) }
}
