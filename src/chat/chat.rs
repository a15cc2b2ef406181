//! [`Chat`], which holds the options for rendering, encoding and labelling conversations.

use std::ops::Range;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::data::Data;
use super::endings::Endings;
use super::guard::Guard;
use super::habits::Habits;
use super::renderer::{Conversation, Renderer};
use super::traced::Traced;
use super::turns::Framing;
use super::{advice, continuation, verbatim};
use crate::engine::{Engine, Runner};
use crate::error::naming::Naming;
use crate::error::{Result, refused};
use crate::pipeline::Origin;
use crate::pipeline::policy::SpecialPolicy;
use crate::sys::interrupt;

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
    pub(super) add_generation_prompt: bool,
    pub(super) continued_field: Option<String>,
    pub(super) policy: SpecialPolicy,
    /// For conversations without tools and with them, which may have different templates. Clones
    /// share it.
    pub(super) learned: Arc<[Learned; 2]>,
}

#[derive(Default)]
pub(super) struct Learned {
    framing: OnceBox<Framing>,
    pub habits: OnceBox<Habits>,
    pub endings: OnceBox<Endings>,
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

    /// The text that transformers' `apply_chat_template` gives. It is an error if the template leaves
    /// out a message for its spelling, such as the role `human`.
    pub fn render(&self, messages: &[Data<'_>]) -> Result<String> {
        Ok(self.render_traced(messages)?.text)
    }

    /// Like [`Self::render`], but also gives the bytes that each `generation` block wrote.
    pub fn render_with_spans(&self, messages: &[Data<'_>]) -> Result<(String, Vec<Range<usize>>)> {
        let rendered = self.render_traced(messages)?;
        let spans = rendered.generated();
        Ok((rendered.text, spans))
    }

    fn render_traced(&self, messages: &[Data<'_>]) -> Result<Traced> {
        let mut rendered = Traced::default();
        self.render_into(messages, &mut rendered)?;
        Ok(rendered)
    }

    /// The ids of the rendered text. No start or end token is added, since the template has its own.
    pub fn encode(&self, messages: &[Data<'_>]) -> Result<Vec<u32>> {
        let (mut rendered, mut ids) = (Traced::default(), Vec::new());
        let (guard, runner) = (self.render_into(messages, &mut rendered)?, self.runner());
        let text = &guard.rendered.text;
        runner.with_encoder(|with| {
            with.encode(runner.engine, text, Origin::Start, &guard, &mut ids)
        })?;
        Ok(ids)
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

    pub(super) fn check_options(&self) -> Result<()> {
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
        rendered: &'a mut Traced,
    ) -> Result<Guard<'a>> {
        let Self { renderer, tools, add_generation_prompt, .. } = self;
        self.check_options()?;
        advice::check_input(messages, tools)?;
        let (has_tools, add_generation_prompt) = (!tools.is_null(), *add_generation_prompt);
        let source = renderer.source(has_tools)?;
        let conversation =
            Conversation { messages, tools, add_generation_prompt, is_shaped: false };
        match &self.continued_field {
            Some(field) => continuation::render(renderer, source, conversation, field, rendered)?,
            None => verbatim::render(renderer, source, conversation, rendered)?,
        }
        interrupt::poll(rendered.text.len())?;
        Ok(self.guard(source, conversation, has_tools, rendered))
    }

    pub(super) fn guard<'a>(
        &'a self,
        source: &'a str,
        conversation: Conversation<'a>,
        has_tools: bool,
        rendered: &'a Traced,
    ) -> Guard<'a> {
        let (renderer, policy) = (&self.renderer, &self.policy);
        let framing = &self.learned[usize::from(has_tools)].framing;
        Guard { renderer, source, conversation, rendered, policy, framing, start: 0 }
    }

    /// The tokens that stay text where a message spells them, unless they are allowed.
    #[cfg(feature = "cli")]
    pub(super) fn guarded_tokens(&self) -> Result<Vec<&str>> {
        let (renderer, mut guarded) = (&self.renderer, Vec::new());
        for token in &renderer.engine.definition.rules.added {
            let is_guarded = match renderer.source(false) {
                Ok(source) => super::guard::is_guarded(
                    token,
                    false,
                    renderer,
                    source,
                    &self.learned[0].framing,
                )?,
                Err(_) => token.special,
            };
            guarded.extend(is_guarded.then_some(&*token.text));
        }
        Ok(guarded)
    }

    pub(super) fn runner(&self) -> Runner<'_> {
        Runner { engine: &self.renderer.engine, cache_bytes: self.cache_bytes }
    }
}

impl std::fmt::Debug for Chat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chat").field("tokenizer", &self.renderer.engine).finish_non_exhaustive()
    }
}
