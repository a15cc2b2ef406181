//! [`Chat`], which holds the options for rendering, encoding and labelling conversations.

use std::ops::Range;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::choices::TrainOn;
use super::data::Data;
use super::guard::Guard;
use super::labels::{IGNORED, swallowed, tokens_in};
use super::renderer::{Conversation, Renderer, with_program};
use super::roles::is_assistant;
use super::traced::Traced;
use super::turns::{self, Marks, Turn};
use super::{advice, continuation};
use crate::engine::{Engine, Runner};
use crate::error::naming::Naming;
use crate::error::{Result, refused};
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::{interrupt, memory};

/// A conversation's ids, and what to train on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Labelled {
    /// The ids of the whole rendered text.
    pub ids: Vec<u32>,
    /// For each id, that id if it is trained on, and otherwise [`IGNORED`]. They are not shifted.
    pub labels: Vec<i32>,
}

/// Renders, encodes and labels conversations. [`CoreBPE::chat`](crate::CoreBPE::chat) makes one.
///
/// It learns about its template on first use, so keep it for many conversations. Any number of
/// threads can share one.
#[derive(Clone)]
#[must_use]
pub struct Chat {
    pub(crate) renderer: Renderer,
    cache_bytes: usize,
    pub(super) threads: usize,
    pub(super) tools: Data<'static>,
    add_generation_prompt: bool,
    continued_field: Option<String>,
    policy: SpecialPolicy,
    /// For conversations without tools and with them, which may have different templates.
    learned: [Learned; 2],
}

#[derive(Clone, Default)]
struct Learned {
    framing: OnceBox<String>,
    /// `None` if the template has `generation` tags.
    marks: OnceBox<Option<Marks>>,
}

/// One conversation to label.
#[derive(Clone, Copy)]
pub(super) struct Example<'a> {
    pub messages: &'a [Data<'a>],
    pub tools: &'a Data<'a>,
    /// How many of the messages are a prompt, whose turns are not trained on.
    pub prompt_len: usize,
}

impl Chat {
    pub(crate) fn new(engine: Arc<Engine>, threads: usize, cache_bytes: usize) -> Self {
        Self {
            renderer: Renderer::new(engine),
            cache_bytes,
            threads,
            tools: Data::Null,
            add_generation_prompt: false,
            continued_field: None,
            policy: SpecialPolicy::AS_TEXT,
            learned: Default::default(),
        }
    }

    /// Uses this Jinja template, or the model's template with this name.
    pub fn chat_template(mut self, template: impl Into<String>) -> Self {
        self.renderer.template = Some(template.into());
        Self { learned: Default::default(), ..self }
    }

    /// Gives the template a variable, such as `enable_thinking`. Its text is treated like that of a
    /// message, unless the name ends in `_token`.
    pub fn variable<'a>(mut self, name: &str, value: impl Into<Data<'a>>) -> Self {
        let value = value.into().into_owned();
        match name {
            "tools" => return Self { tools: value, ..self },
            "add_generation_prompt" => {
                return self.add_generation_prompt(value == Data::Bool(true));
            }
            _ => self.renderer.set_variable(name, value),
        }
        Self { learned: Default::default(), ..self }
    }

    /// Offers the model a list of tools, each described by its JSON schema.
    pub fn tools<'a>(self, tools: impl Into<Data<'a>>) -> Self {
        self.variable("tools", tools)
    }

    /// Whether to end with the text that opens a turn of the assistant.
    pub fn add_generation_prompt(self, add_generation_prompt: bool) -> Self {
        Self { add_generation_prompt, ..self }
    }

    /// Ends inside the last message, after its `field`, which is usually `"content"`.
    pub fn continue_final_message(self, field: impl Into<String>) -> Self {
        Self { continued_field: Some(field.into()), ..self }
    }

    /// What to do where a message, a tool or a variable spells a special token. By default, that
    /// stays text. The template's own special tokens always become ids.
    pub fn special(self, policy: SpecialPolicy) -> Self {
        Self { policy, ..self }
    }

    /// The text that transformers' `apply_chat_template` gives.
    pub fn render(&self, messages: &[Data<'_>]) -> Result<String> {
        Ok(self.render_traced(messages)?.text)
    }

    pub(crate) fn render_traced(&self, messages: &[Data<'_>]) -> Result<Traced> {
        let mut rendered = Traced::default();
        self.render_into(messages, &self.tools, &mut rendered)?;
        Ok(rendered)
    }

    /// The ids of the rendered text. No start or end token is added, since the template has its own.
    pub fn encode(&self, messages: &[Data<'_>]) -> Result<Vec<u32>> {
        let (mut rendered, mut ids) = (Traced::default(), Vec::new());
        self.encode_into(&self.render_into(messages, &self.tools, &mut rendered)?, &mut ids)?;
        Ok(ids)
    }

    /// The ids of the rendered text, with their labels. This fails if the assistant's turns cannot be
    /// found for certain.
    pub fn label(&self, messages: &[Data<'_>], train_on: TrainOn) -> Result<Labelled> {
        let (example, mut labelled) =
            (Example { messages, tools: &self.tools, prompt_len: 0 }, Labelled::default());
        self.label_into(example, train_on, &mut Traced::default(), &mut labelled)?;
        Ok(labelled)
    }

    /// Makes messages spell each option as `naming` does.
    #[cfg(feature = "corpus")]
    pub(crate) fn named_by(mut self, naming: Naming) -> Self {
        self.renderer.naming = naming;
        self
    }

    pub(super) fn naming(&self) -> Naming {
        self.renderer.naming
    }

    /// Fails if no conversation could be labelled with these options.
    pub(super) fn check(&self, train_on: TrainOn) -> Result<()> {
        self.check_options()?;
        let has_tools = !self.tools.is_null();
        let source = self.renderer.source(has_tools)?;
        with_program(source, |_| Ok(()))?;
        if train_on == TrainOn::All { Ok(()) } else { self.marks(source, has_tools).map(drop) }
    }

    fn check_options(&self) -> Result<()> {
        self.renderer.engine.pipeline.added.check_added(&self.policy)?;
        if self.renderer.variables().any(|(name, ..)| name == "messages") {
            return Err(refused("a variable is named `messages`; give it another name"));
        }
        if self.add_generation_prompt && self.continued_field.is_some() {
            return Err(refused(
                "a conversation cannot both continue its final message and end with a generation \
                 prompt; ask for one of the two",
            ));
        }
        Ok(())
    }

    /// Renders into `rendered`, and returns the gate for encoding it.
    fn render_into<'a>(
        &'a self,
        messages: &'a [Data<'a>],
        tools: &'a Data<'a>,
        rendered: &'a mut Traced,
    ) -> Result<Guard<'a>> {
        self.check_options()?;
        advice::check_input(messages, tools)?;
        let (renderer, has_tools) = (&self.renderer, !tools.is_null());
        let source = renderer.source(has_tools)?;
        let conversation =
            Conversation { messages, tools, add_generation_prompt: self.add_generation_prompt };
        match &self.continued_field {
            Some(field) => continuation::render(renderer, source, conversation, field, rendered)?,
            None => renderer.render(source, conversation, rendered)?,
        }
        interrupt::poll(rendered.text.len())?;
        let framing = &self.learned[usize::from(has_tools)].framing;
        Ok(Guard { renderer, source, conversation, rendered, policy: &self.policy, framing })
    }

    fn encode_into(&self, guard: &Guard<'_>, ids: &mut Vec<u32>) -> Result<()> {
        let (engine, text) = (&*self.renderer.engine, &guard.rendered.text);
        let runner = Runner { engine, cache_bytes: self.cache_bytes };
        runner.with_encoder(|encoder| encoder.encode(engine, text, Origin::Start, guard, ids))
    }

    /// Replaces `out` with the ids and labels of `example`. `rendered` is a buffer to reuse.
    pub(super) fn label_into(
        &self,
        example: Example<'_>,
        train_on: TrainOn,
        rendered: &mut Traced,
        out: &mut Labelled,
    ) -> Result<()> {
        let Labelled { ids, labels } = out;
        ids.clear();
        labels.clear();
        let guard = self.render_into(example.messages, example.tools, rendered)?;
        self.encode_into(&guard, ids)?;
        memory::reserve(labels, ids.len())?;
        if train_on == TrainOn::All {
            labels.extend_from_slice(bytemuck::cast_slice(ids));
            return Ok(());
        }
        labels.resize(ids.len(), IGNORED);
        let spans = self.trained_bytes(&guard, example, train_on)?;
        for tokens in tokens_in(&self.renderer.engine, &guard.rendered.text, &guard, ids, &spans)? {
            labels[tokens.clone()].copy_from_slice(bytemuck::cast_slice(&ids[tokens]));
        }
        Ok(())
    }

    fn trained_bytes(
        &self,
        guard: &Guard<'_>,
        example: Example<'_>,
        train_on: TrainOn,
    ) -> Result<Vec<Range<usize>>> {
        let (messages, mut turns) = (example.messages, Vec::new());
        match self.marks(guard.source, !example.tools.is_null())? {
            Some(marks) => {
                if let Some(index) = turns::first_lost(guard.rendered, messages) {
                    return Err(advice::lost(index, &messages[index]));
                }
                turns::between_marks(marks, guard.rendered, messages, &mut turns)?;
                for Turn { bytes, .. } in &mut turns {
                    bytes.start += swallowed(&self.renderer.engine, &guard.rendered.text, bytes);
                }
            }
            None => turns::in_generation_tags(guard.rendered, messages, &mut turns),
        }
        let last = messages.iter().rposition(is_assistant).unwrap_or(0);
        let first = example.prompt_len.max(if train_on == TrainOn::Last { last } else { 0 });
        let has_no_weight = |index: usize| {
            let weight = messages[index].get("weight");
            matches!(weight, Some(Data::Integer(0) | Data::Float(0.0) | Data::Bool(false)))
        };
        turns.retain(|turn| turn.message >= first && !has_no_weight(turn.message));
        Ok(turns.into_iter().map(|turn| turn.bytes).collect())
    }

    fn marks(&self, source: &str, has_tools: bool) -> Result<&Option<Marks>> {
        self.learned[usize::from(has_tools)].marks.get_or_try_init(|| {
            let has_tags = with_program(source, |program| Ok(program.has_generation_tags))?;
            (!has_tags).then(|| Marks::learn(&self.renderer, source)).transpose().map(Box::new)
        })
    }
}

impl std::fmt::Debug for Chat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chat").field("tokenizer", &self.renderer.engine).finish_non_exhaustive()
    }
}
