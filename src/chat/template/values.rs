//! Turns input into the values that a template sees, and records the source of each string.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectExt};

use super::tracer::Strings;
use crate::chat::data::{Data, too_deep};
use crate::chat::traced::Author;
use crate::error::Result;

/// The names under which a message may have its reasoning, in order of preference.
pub(crate) const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "thinking", "reasoning"];

/// A dict that is small enough to search from end to end, which is quicker than hashing.
#[derive(Debug)]
struct SmallDict(Vec<(Value, Value)>);

impl Object for SmallDict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        self.0.iter().find(|field| field.0.as_str() == Some(key)).map(|field| field.1.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_key_value_enumerator(|dict| Box::new(dict.0.iter().cloned()))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.len())
    }
}

/// A dict with string keys. Of two equal keys, the first gives the place and the last the value.
pub(super) fn dict(fields: Vec<(Value, Value)>) -> Value {
    const MAX_SMALL: usize = 16;
    let is_repeated =
        |at: usize| fields[..at].iter().any(|f| f.0.as_str() == fields[at].0.as_str());
    match fields.len() > MAX_SMALL || (1..fields.len()).any(is_repeated) {
        true => Value::from_pairs(fields),
        false => Value::from_object(SmallDict(fields)),
    }
}

pub(super) fn whole_number(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| number.into(), Value::from)
}

/// The usual roles, as strings of the template's own. They are made once, and not for each message.
pub(super) struct RoleValues([(&'static str, Value); 4]);

impl RoleValues {
    pub fn new(literals: &mut Strings) -> Self {
        let roles = ["user", "assistant", "system", "tool"];
        Self(roles.map(|role| (role, literals.add(role, Author::Template))))
    }

    fn get(&self, role: &str) -> Option<Value> {
        self.0.iter().find(|known| known.0 == role).map(|known| known.1.clone())
    }
}

pub(super) struct Converter<'a>(pub &'a mut Strings);

impl Converter<'_> {
    pub fn value(&mut self, data: &Data<'_>, source: Author) -> Result<Value> {
        self.nested(data, source, 0)
    }

    fn nested(&mut self, data: &Data<'_>, source: Author, depth: usize) -> Result<Value> {
        Ok(match data {
            _ if depth > Data::MAX_DEPTH => return Err(too_deep()),
            Data::Null => ().into(),
            Data::Bool(value) => (*value).into(),
            Data::Integer(value) => whole_number(*value),
            Data::Float(value) => (*value).into(),
            Data::Text(text) => self.0.add_input(text, source)?,
            // transformers also gives a template only the name of the type.
            Data::Opaque(kind) => self.0.add(&format!("<{kind}>"), source),
            Data::List(items) => items
                .iter()
                .map(|item| self.nested(item, source, depth + 1))
                .collect::<Result<_>>()?,
            Data::Object(fields) => {
                let mut converted = Vec::with_capacity(fields.len());
                for (name, value) in fields {
                    let inner = self.nested(value, source_of_field(name, source), depth + 1)?;
                    converted.push((self.0.add_input(name, source_of_field(name, source))?, inner));
                }
                dict(converted)
            }
        })
    }

    /// The message with this index.
    pub fn message(
        &mut self,
        index: usize,
        message: &Data<'_>,
        keeps_nulls: bool,
        roles: &RoleValues,
    ) -> Result<Value> {
        let Data::Object(fields) = message else { return self.value(message, Author::OtherInput) };
        let mut converted = Vec::with_capacity(fields.len());
        for (name, value) in fields.iter().filter(|field| keeps_nulls || !field.1.is_null()) {
            let source = match (&**name, value) {
                // Templates build special tokens from roles, as in `'<|' + role + '|>'`.
                ("role", Data::Text(role)) if is_word(role) => Author::Template,
                ("role", _) => Author::OtherInput,
                _ => source_of_field(name, Author::Message(index as u32)),
            };
            let key = if is_word(name) { Value::from(&**name) } else { self.0.add(name, source) };
            let role = value.text().filter(|_| name == "role").and_then(|r| roles.get(r));
            converted.push((key, role.map_or_else(|| self.value(value, source), Ok)?));
        }
        // transformers also gives the reasoning under the two names that templates look for.
        let field = |name| converted.iter().rfind(|field| field.0.as_str() == Some(name));
        if let Some((_, reasoning)) = REASONING_FIELDS.into_iter().find_map(field).cloned() {
            converted.insert(0, ("thinking".into(), reasoning.clone()));
            converted.push(("reasoning_content".into(), reasoning));
        }
        Ok(dict(converted))
    }
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

/// Names and ids are also printed outside their own turn, such as in the header of a tool's result.
fn source_of_field(name: &str, of_object: Author) -> Author {
    match name {
        "name" | "id" | "tool_call_id" => Author::OtherInput,
        _ => of_object,
    }
}
