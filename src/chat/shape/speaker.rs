//! One template, with the form that it takes.

use super::form::{Arguments, Form};
use super::samples;
use crate::chat::data::Data;
use crate::chat::message::{Message, link_results};
use crate::chat::renderer::{Conversation, Renderer};
use crate::chat::template::Effort;
use crate::chat::traced::Traced;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct Speaker<'a> {
    pub renderer: &'a Renderer,
    pub source: &'a str,
    pub form: Form,
    /// Whether its conversations have tools. A template may write those that do quite differently.
    pub has_tools: bool,
}

/// A made-up conversation in a template's form.
pub(crate) struct MadeUp {
    pub messages: Vec<Data<'static>>,
    pub tools: Data<'static>,
}

impl Speaker<'_> {
    /// `messages` and `tools` must be in the template's form.
    pub fn render(
        &self,
        messages: &[Data<'_>],
        tools: &Data<'_>,
        add_generation_prompt: bool,
        out: &mut Traced,
    ) -> Result<Effort> {
        let conversation = Conversation { messages, tools, add_generation_prompt, is_shaped: true };
        self.renderer.render(self.source, conversation, out)
    }

    pub fn make_up(&self, mut messages: Vec<Message<'static>>) -> Result<MadeUp> {
        self.form.join_system_prompts(&mut messages);
        link_results(&mut messages);
        let tools = self.form.tools(if self.has_tools { samples::tools() } else { Vec::new() });
        Ok(MadeUp { messages: self.form.messages(messages, Arguments::Automatic)?, tools })
    }

    pub fn render_made_up(&self, made_up: &MadeUp, add_generation_prompt: bool) -> Result<Traced> {
        let mut rendered = Traced::default();
        self.render(&made_up.messages, &made_up.tools, add_generation_prompt, &mut rendered)?;
        Ok(rendered)
    }
}
