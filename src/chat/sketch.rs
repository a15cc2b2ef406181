//! A short, made-up conversation that stands for a real one.
//!
//! What a template does with a turn depends on the kinds of message around it, and hardly on their
//! words. So if one rendering holds every turn of the sketch, it holds every turn of the real one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::data::Data;
use super::message::{Call, Content, Message, Role};
use super::shape::samples;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    System,
    Developer,
    User,
    Result,
    /// It counts up to two calls.
    Assistant {
        has_text: bool,
        has_reasoning: bool,
        calls: u8,
        has_arguments: bool,
    },
}

#[derive(Hash)]
pub(crate) struct Sketch {
    kinds: Vec<Kind>,
    /// Whether any text has white space at an end. A template may trim only some messages.
    has_blank_ends: bool,
}

impl Sketch {
    /// `None` if the template `source` may react to something that a sketch cannot show.
    pub fn of(messages: &[Message<'_>], source: &str) -> Option<Self> {
        let (mut kinds, mut seen) = (Vec::new(), Vec::new());
        // The kinds up to `kept` show something new. A later question must follow them too, since
        // that is when templates rewrite a turn.
        let (mut kept, mut needs_question) = (0, false);
        for message in messages {
            let kind = kind_of(message, source)?;
            let pair = (kinds.last().copied(), kind);
            let is_new = !seen.contains(&pair);
            if is_new || needs_question && kind == Kind::User {
                seen.extend(is_new.then_some(pair));
                (kept, needs_question) = (kinds.len(), kind != Kind::User);
            } else if let Some(at) = kinds[kept..].iter().position(|&earlier| earlier == kind) {
                kinds.truncate(kept + at);
            }
            kinds.push(kind);
        }
        let mut texts = messages.iter().flat_map(|message| message.content.texts());
        Some(Self { kinds, has_blank_ends: texts.any(|text| text.trim().len() < text.len()) })
    }

    pub fn messages(&self) -> Vec<Message<'static>> {
        let message = |kind: &Kind| match *kind {
            Kind::System => samples::system(),
            Kind::Developer => Message { role: Role::Developer, ..samples::system() },
            Kind::User => samples::question(),
            Kind::Result => samples::result(),
            Kind::Assistant { has_text, has_reasoning, calls, has_arguments } => {
                let arguments = if has_arguments { samples::object() } else { Data::object([]) };
                Message {
                    reasoning: has_reasoning.then(|| samples::THOUGHT.into()),
                    calls: vec![Call { arguments, ..samples::call() }; calls.into()],
                    ..Message::new(Role::Assistant, if has_text { samples::ANSWER } else { "" })
                }
            }
        };
        let mut messages = Vec::from_iter(self.kinds.iter().map(message));
        let blank = if self.has_blank_ends { "\n \n" } else { "" };
        // No two are equal, since Mistral's templates find the last question by comparing them.
        for (index, message) in messages.iter_mut().enumerate() {
            if let Content::Text(text) = &mut message.content
                && !text.is_empty()
            {
                *text = format!("{blank}{text} {index}{blank}").into();
            }
        }
        messages
    }
}

fn kind_of(message: &Message<'_>, source: &str) -> Option<Kind> {
    let is_thought = |text: &str| text.trim_start().starts_with('<');
    if message.other.iter().any(|(name, _)| source.contains(&**name))
        || message.role == Role::Assistant && message.content.texts().take(1).any(is_thought)
    {
        return None;
    }
    let has_fields = |call: &Call<'_>| match &call.arguments {
        Data::Text(json) => json.contains(':'),
        arguments => arguments.names().next().is_some(),
    };
    Some(match message.role {
        Role::System => Kind::System,
        Role::Developer => Kind::Developer,
        Role::User => Kind::User,
        Role::Tool => Kind::Result,
        Role::Assistant => Kind::Assistant {
            has_text: message.content.texts().any(|text| !text.trim().is_empty()),
            has_reasoning: message.reasoning.is_some(),
            calls: message.calls.len().min(2) as u8,
            has_arguments: message.calls.iter().all(has_fields),
        },
        Role::Other(_) => return None,
    })
}

/// Remembers a yes or a no for the sketches that were seen last. It has no lock, so it is safe in a
/// process that was forked.
pub(crate) struct Verdicts([AtomicU64; 1024]);

impl Default for Verdicts {
    fn default() -> Self {
        Self(std::array::from_fn(|_| AtomicU64::new(0)))
    }
}

impl Verdicts {
    pub fn get_or(&self, sketch: &Sketch, judge: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let mut hasher = DefaultHasher::new();
        sketch.hash(&mut hasher);
        // The lowest bit of an entry is the verdict, and the others are those of the hash.
        let key = hasher.finish() | 1;
        let slot = &self.0[(key >> 32) as usize % self.0.len()];
        match slot.load(Relaxed) {
            entry if entry | 1 == key => Ok(entry & 1 == 1),
            _ => judge().inspect(|&verdict| slot.store(key & !1 | u64::from(verdict), Relaxed)),
        }
    }
}
