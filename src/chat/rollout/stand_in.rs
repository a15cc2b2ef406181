//! Makes the message that a template gets in place of a sample.
//!
//! A sample is never parsed. If results follow it, it made one call for each, and they say which.
//! What they leave unsaid gets a placeholder, which must not reach the bridge.

use std::cell::Cell;

use crate::chat::data::Data;
use crate::chat::endings::Endings;
use crate::chat::message::{Call, Message};
use crate::chat::roles::{function, is_result};
use crate::chat::shape::samples;
use crate::error::{Error, Result, refused};

/// The placeholder for the name of a call.
pub(super) const NO_CALL_NAME: &str = "corebpe_called";

/// A field with which a result says which call it answers.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub field: &'static str,
    /// Each result has two digits after this. An id then has the nine characters that Mistral needs.
    pub placeholder: &'static str,
}

pub(super) const LINKS: [Link; 2] = [
    Link { field: "name", placeholder: "noname0zq" },
    Link { field: "tool_call_id", placeholder: "noid0zq" },
];

impl Link {
    fn placeholder_at(self, index: usize) -> String {
        format!("{}{index:02}", self.placeholder)
    }

    /// Whether the template does without this field, going by its bridges `with` and `without` it. One
    /// that needs it writes nothing in its place, or a word such as `unknown`.
    pub fn is_optional(self, with: &str, without: &str, next: &[Data<'_>]) -> bool {
        let replaced = |word| {
            (0..next.len())
                .fold(with.to_owned(), |text, at| text.replace(&self.placeholder_at(at), word))
        };
        !leaks(self.placeholder, without, next)
            && ["", "unknown", "None"].into_iter().all(|word| replaced(word) != without)
    }

    pub fn missing(self) -> Error {
        refused(format!(
            "the chat template says which call a result answers; give each result its `{}`",
            self.field
        ))
    }
}

fn results<'a, 'b>(next: &'a [Data<'b>]) -> &'a [Data<'b>] {
    &next[..next.iter().take_while(|message| is_result(message)).count()]
}

pub(super) fn with_calls(calls: Vec<Call<'static>>) -> Message<'static> {
    if calls.is_empty() { samples::answer() } else { Message { calls, ..samples::calling() } }
}

/// The stand-in for a sample that `next` follows. `names` are those of its calls, if they are known.
pub(super) fn before(next: &[Data<'_>], names: &[&str]) -> Message<'static> {
    let call = |(index, result): (usize, &Data<'_>)| {
        let [name, id] = LINKS.map(|link| result.get(link.field).and_then(Data::text));
        let id = id.map_or_else(|| LINKS[1].placeholder_at(index), str::to_owned);
        let name = name.or(names.get(index).copied()).unwrap_or(NO_CALL_NAME);
        Call { id: Some(id.into()), name: name.to_owned().into(), ..samples::call() }
    };
    with_calls(results(next).iter().enumerate().map(call).collect())
}

/// `next`, in which each result has a placeholder for each of `links` that it lacks.
pub(super) fn linked(next: &[Data<'_>], links: &[Link]) -> Vec<Data<'static>> {
    let mut linked = Vec::from_iter(next.iter().cloned().map(Data::into_owned));
    for (index, result) in linked.iter_mut().take(results(next).len()).enumerate() {
        for link in links.iter().filter(|link| next[index].get(link.field).is_none()) {
            result.set(link.field, link.placeholder_at(index).into());
        }
    }
    linked
}

/// Whether `bridge` has `placeholder` more often than the messages in it do.
pub(super) fn leaks(placeholder: &str, bridge: &str, next: &[Data<'_>]) -> bool {
    let (written, spelled) = (bridge.matches(placeholder).count(), Cell::new(0));
    let accounts_for_all = |text: &str| {
        spelled.set(spelled.get() + text.matches(placeholder).count());
        spelled.get() >= written
    };
    written > 0 && !next.iter().any(|message| message.has_text(&accounts_for_all))
}

/// The names of the tools that `sample` calls. It fails unless there is one for each result in `next`.
pub(super) fn names_in<'a>(
    sample: &'a str,
    endings: &Endings,
    tools: &Data<'_>,
    next: &[Data<'_>],
) -> Result<Vec<&'a str>> {
    let is_outside = |letter: char| !(letter.is_alphanumeric() || "_-.".contains(letter));
    // The reasoning may speak of other calls.
    let sample = endings
        .end_of_thought
        .iter()
        .fold(sample, |all, end| all.rsplit(end).next().unwrap_or(all));
    let after_leads = endings.before_name.iter().flat_map(|lead| sample.split(lead).skip(1));
    let mut names = Vec::from_iter(after_leads.filter_map(|rest| rest.split(is_outside).next()));
    names.retain(|name| !name.is_empty());
    let count = results(next).len();
    if let (Data::List(tools), true) = (tools, names.len() > count) {
        let name_of = |tool| function(tool).get("name").and_then(Data::text);
        names.retain(|&name| tools.iter().any(|tool| name_of(tool) == Some(name)));
    }
    if names.len() == count { Ok(names) } else { Err(LINKS[0].missing()) }
}
