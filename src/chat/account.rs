//! Checks that nothing vanishes: each text, call, argument, result and tool must be in a rendering.
//!
//! The conversation is in the form that the template got, since its strings are known by address.

#![expect(clippy::ptr_arg, reason = "the address of a `Cow` identifies its string")]

use std::borrow::Cow;
use std::cell::Cell;

use super::arrivals::{Arrival, Arrivals};
use super::data::Data;
use super::loss::Loss;
use super::message::{THOUGHT_TAGS, has_typed_parts, split_thought};
use super::roles::{calls, function, is_assistant, is_result};
use crate::error::{Result, excerpt, refused};

/// The fields of a message in which OLMo's data has its calls, and OLMo's and Phi-4's their tools.
const RARE_FIELDS: [&str; 3] = ["function_calls", "functions", "tools"];

/// Whether a message's reasoning must be there. Templates drop that of earlier turns on purpose.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reasoning {
    Needed,
    Excused,
}

/// Looks for things in some renderings, any of which may have them.
pub(crate) struct Account<'a> {
    renderings: &'a [Arrivals<'a>],
    source: &'a str,
    /// The least complete arrival that was accepted.
    worst: Cell<Arrival>,
}

impl<'a> Account<'a> {
    /// `source` is the template.
    pub fn new(renderings: &'a [Arrivals<'a>], source: &'a str) -> Self {
        Self { renderings, source, worst: Cell::new(Arrival::Whole) }
    }

    /// Whether the template has edited any text that was looked for.
    pub fn has_seen_edits(&self) -> bool {
        self.worst.get() != Arrival::Whole
    }

    /// Fails if something of the message at `index` is missing.
    pub fn require(&self, messages: &[Data<'_>], index: usize, reasoning: Reasoning) -> Result<()> {
        let message = &messages[index];
        self.check(message, reasoning).map_err(|loss| loss.into_error(message, index, self.source))
    }

    /// Fails if the name of a tool or of one of its parameters is missing. How much else to say of
    /// them is up to the template.
    pub fn require_tools(&self, tools: &Data<'_>) -> Result<()> {
        let Data::List(tools) = tools else { return Ok(()) };
        for tool in tools.iter().map(function) {
            let Some(name) = tool.string("name") else { continue };
            let shown = || excerpt(name.as_bytes());
            if !self.has(name) {
                return Err(refused(format!(
                    "the chat template leaves out the tool {}; use a template that takes tools, or \
                     remove them",
                    shown()
                )));
            } else if let Some((lost, _)) = parameters(tool).iter().find(|p| !self.has(&p.0)) {
                return Err(refused(format!(
                    "the chat template leaves out the parameter {} of the tool {}; list it under \
                     `properties` as in a JSON schema, or use a template that writes it",
                    excerpt(lost.as_bytes()),
                    shown()
                )));
            }
        }
        Ok(())
    }

    pub fn check<'m>(&self, message: &'m Data<'_>, reasoning: Reasoning) -> Result<(), Loss<'m>> {
        if let Some(thought) = message.string("reasoning") {
            self.thought(thought, reasoning)?;
        }
        match message.get("content") {
            Some(Data::Text(text)) => self.text(text, message, reasoning)?,
            Some(Data::List(parts)) if !is_result(message) || has_typed_parts(parts) => {
                parts.iter().try_for_each(|part| self.part(part, message, reasoning))?;
            }
            Some(value) if is_result(message) && self.lacks_scalar(value) => {
                return Err(Loss::Scalar);
            }
            Some(value) if is_result(message) => self.value(value).map_err(Loss::Text)?,
            Some(object) => self.not_printed(object)?,
            None => {}
        }
        calls(message).iter().try_for_each(|call| self.call(call))?;
        let is_lost = |name: &&str| message.get(name).is_some_and(|field| self.is_lost(field));
        let lost = message.names().filter(|name| RARE_FIELDS.contains(name)).find(is_lost);
        lost.filter(|_| calls(message).is_empty()).map_or(Ok(()), |name| Err(Loss::Field(name)))
    }

    /// Whether `value` is a number or a flag that is missing, or a list that starts with one.
    fn lacks_scalar(&self, value: &Data<'_>) -> bool {
        let has = |word: &str| self.renderings.iter().any(|rendering| rendering.has_loose(word));
        match value {
            Data::Integer(number) => !has(&number.to_string()),
            // Outside this range, Python and Rust print the exponent differently.
            Data::Float(number) if (1e-4..1e16).contains(&number.abs()) => {
                !has(&format!("{number:?}"))
            }
            Data::Bool(true) => !has("true") && !has("True"),
            Data::Bool(false) => !has("false") && !has("False"),
            Data::List(items) => items.first().is_some_and(|first| self.lacks_scalar(first)),
            _ => false,
        }
    }

    /// Whether `value` has words, and none of them arrived.
    fn is_lost(&self, value: &Data<'_>) -> bool {
        value.has_text(&|text| text.contains(char::is_alphabetic)) && !self.has_any(value)
    }

    fn has_any(&self, value: &Data<'_>) -> bool {
        match value {
            Data::Text(text) => self.renderings.iter().any(|r| r.places_of(text).next().is_some()),
            Data::List(items) => items.iter().any(|item| self.has_any(item)),
            Data::Object(fields) => fields.iter().any(|field| self.has_any(&field.1)),
            _ => false,
        }
    }

    fn has_end(&self, text: &Cow<'_, str>, needed: &str) -> bool {
        let mut arrivals =
            self.renderings.iter().rev().map(|r| r.of_text(text, needed, self.source));
        let found = arrivals.find(|&arrival| arrival != Arrival::Lost);
        found.inspect(|&arrival| self.worst.set(self.worst.get().min(arrival))).is_some()
    }

    fn has(&self, text: &Cow<'_, str>) -> bool {
        self.has_end(text, text)
    }

    fn thought<'m>(&self, text: &'m Cow<'_, str>, reasoning: Reasoning) -> Result<(), Loss<'m>> {
        let is_fine = reasoning == Reasoning::Excused || self.has(text);
        if is_fine { Ok(()) } else { Err(Loss::Reasoning(text)) }
    }

    /// An answer's text may start with its reasoning.
    fn text<'m>(
        &self,
        text: &'m Cow<'_, str>,
        message: &Data<'_>,
        reasoning: Reasoning,
    ) -> Result<(), Loss<'m>> {
        if self.has(text) {
            return Ok(());
        }
        match text.split_once(THOUGHT_TAGS[1]).filter(|_| is_assistant(message)) {
            Some((thought, answer)) if self.has_end(text, answer) => match reasoning {
                Reasoning::Excused => Ok(()),
                Reasoning::Needed if split_thought(text).is_none() => Err(Loss::BeforeTag(thought)),
                Reasoning::Needed => Err(Loss::Reasoning(thought)),
            },
            _ => Err(Loss::Text(text)),
        }
    }

    fn part<'m>(
        &self,
        part: &'m Data<'_>,
        message: &Data<'_>,
        reasoning: Reasoning,
    ) -> Result<(), Loss<'m>> {
        self.not_printed(part)?;
        match (part.get("type").and_then(Data::text), part.string("text"), part.string("thinking"))
        {
            (Some("text"), Some(text), _) => self.text(text, message, reasoning),
            (_, _, Some(thought)) => self.thought(thought, reasoning),
            _ => Ok(()),
        }
    }

    /// A template reads the fields of a part. It writes their names only if it prints the part.
    fn not_printed(&self, object: &Data<'_>) -> Result<(), Loss<'static>> {
        let is_written = |name| self.renderings.iter().any(|r| r.places_of(name).next().is_some());
        let is_printed =
            matches!(object, Data::Object(all) if all.iter().any(|f| is_written(&f.0)));
        if is_printed { Err(Loss::Printed) } else { Ok(()) }
    }

    fn call<'m>(&self, call: &'m Data<'_>) -> Result<(), Loss<'m>> {
        if let Some(name) = function(call).string("name") {
            // Kimi writes only a call's id, which has the name in it.
            let id = || call.string("id").filter(|id| id.contains(&format!(".{name}:")));
            if !self.has(name) && !id().is_some_and(|id| self.has(id)) {
                return Err(Loss::Call(name));
            }
        }
        let arguments = function(call).get("arguments");
        arguments.map_or(Ok(()), |arguments| self.value(arguments)).map_err(Loss::Argument)
    }

    /// Fails with a string of `value` that is missing, or with the name of a field that is.
    fn value<'m>(&self, value: &'m Data<'_>) -> Result<(), &'m str> {
        match value {
            Data::Text(text) if !self.has(text) => Err(text),
            Data::List(items) => items.iter().try_for_each(|item| self.value(item)),
            Data::Object(fields) => fields.iter().try_for_each(|(name, value)| match value {
                _ if !self.has(name) => Err(&**name),
                Data::Integer(number) if !self.follows(name, &number.to_string()) => Err(&**name),
                _ => self.value(value),
            }),
            _ => Ok(()),
        }
    }

    /// Numbers are not traced, so their digits are looked for after the name of their field.
    fn follows(&self, name: &Cow<'_, str>, digits: &str) -> bool {
        name.is_empty()
            || self.renderings.iter().any(|rendering| {
                rendering.places_of(name).any(|at| rendering.text_from(at.end).contains(digits))
            })
    }
}

/// A tool's parameters. Some data sets list them with no JSON schema around them.
fn parameters<'a, 'b>(tool: &'a Data<'b>) -> &'a [(Cow<'b, str>, Data<'b>)] {
    let is_bare = |given: &&Data<'_>| {
        given.string("type").is_none() && !given.names().any(|n| n == "properties")
    };
    let given = tool.get("parameters");
    match given.filter(is_bare).or_else(|| given?.get("properties")) {
        Some(Data::Object(fields)) => fields,
        _ => &[],
    }
}
