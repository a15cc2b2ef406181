//! Learns a template's [`Form`], one choice at a time.
//!
//! Each choice goes to the first candidate under which a made-up conversation arrives whole. If none
//! does, the usual one stays, and a real conversation that needs it is refused with the reason.

use super::form::{CallIds, Calls, Form, Silence, Takes, Thoughts};
use super::samples::{
    self, ANSWER, KEY, THOUGHT, answer, calling, question, result, system, with_thought,
};
use super::speaker::Speaker;
use crate::chat::account::{Account, Reasoning};
use crate::chat::arrivals::Arrivals;
use crate::chat::atoms::{Thinking, thinking_after};
use crate::chat::message::{Content, ContentPart, Message, Role, THOUGHT_TAGS};
use crate::chat::renderer::Renderer;
use crate::error::{Result, unless_refused};

const TEXT_OR_PARTS: [Takes; 2] = [Takes::Text, Takes::Parts];

/// What must arrive for a form to fit.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Messages,
    MessagesAndTools,
}

impl<'a> Speaker<'a> {
    pub fn learn(renderer: &'a Renderer, source: &'a str, has_tools: bool) -> Result<Self> {
        let mut speaker = Self::learn_plain(renderer, source, has_tools)?;
        speaker.learn_either(|form| &mut form.user, &[in_parts(question()), answer()])?;
        speaker.learn_either(|form| &mut form.assistant, &[question(), in_parts(answer())])?;
        speaker.learn_system()?;
        if ["tool_call", "function_call"].iter().any(|name| source.contains(name)) {
            speaker.learn_calls()?;
        }
        speaker.learn_results()?;
        speaker.learn_thoughts()?;
        Ok(speaker)
    }

    /// Whether `messages` arrive whole in `form`.
    fn fits(&self, form: Form, messages: &[Message<'static>], needs: Needs) -> Result<bool> {
        let speaker = Self { form, ..*self };
        let attempt = || {
            let made_up = speaker.make_up(messages.to_vec())?;
            let rendered = speaker.render_made_up(&made_up, false)?;
            let arrivals = [Arrivals::of(&rendered)];
            let account = Account::new(&arrivals, self.source);
            (0..made_up.messages.len()).try_for_each(|index| {
                account.require(&made_up.messages, index, Reasoning::Needed)
            })?;
            if needs == Needs::MessagesAndTools {
                account.require_tools(&made_up.tools)?;
            }
            // An object must not come out as Python prints it, nor JSON text as a string of JSON.
            let garbled = [format!("{{'{KEY}': 'value"), format!("{{\\\"{KEY}")];
            Ok(!garbled.iter().any(|start| rendered.text.contains(start)))
        };
        Ok(unless_refused(attempt())? == Some(true))
    }

    /// Takes the first of `candidates` that fits, and returns whether there was one.
    fn choose(
        &mut self,
        candidates: impl IntoIterator<Item = Form>,
        messages: &[Message<'static>],
        needs: Needs,
    ) -> Result<bool> {
        for form in candidates {
            if self.fits(form, messages, needs)? {
                self.form = form;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Learns only what a plain conversation needs.
    pub fn learn_plain(renderer: &'a Renderer, source: &'a str, has_tools: bool) -> Result<Self> {
        let (usual, mut candidates) = (Form::default(), Vec::new());
        let mut speaker = Self { renderer, source, form: usual, has_tools };
        for is_unusual in [false, true] {
            let (needs_tools, has_bare_tools) = (is_unusual, is_unusual);
            for user in TEXT_OR_PARTS {
                let form =
                    |assistant| Form { user, assistant, needs_tools, has_bare_tools, ..usual };
                candidates.extend(TEXT_OR_PARTS.map(form));
            }
        }
        candidates.push(Form { needs_thought: true, ..usual });
        let plain = [question(), answer()];
        if !speaker.choose(candidates.clone(), &plain, Needs::MessagesAndTools)? {
            speaker.choose(candidates, &plain, Needs::Messages)?;
        }
        Ok(speaker)
    }

    /// Sees whether a role that takes text also takes parts, which `messages` have.
    fn learn_either(
        &mut self,
        role: fn(&mut Form) -> &mut Takes,
        messages: &[Message<'static>],
    ) -> Result<()> {
        let mut form = self.form;
        if std::mem::replace(role(&mut form), Takes::Either) == Takes::Text {
            self.choose([form], messages, Needs::Messages)?;
        }
        Ok(())
    }

    fn learn_system(&mut self) -> Result<()> {
        // vLLM decides in the same way whether a template knows the role.
        let names_developer =
            ["'developer'", "\"developer\""].iter().any(|r| self.source.contains(r));
        let roles = [Some("system"), Some("developer")];
        let usual = Form { system_role: roles[0], ..self.form };
        let forms = |system_role| TEXT_OR_PARTS.map(|system| Form { system, system_role, ..usual });
        self.form = usual;
        let known = roles.into_iter().take(1 + usize::from(names_developer));
        self.choose(known.flat_map(forms), &[system(), question()], Needs::Messages)?;
        if names_developer && self.form.system_role == roles[0] {
            let messages = [Message { role: Role::Developer, ..system() }, question()];
            self.choose([Form { system_role: None, ..self.form }], &messages, Needs::Messages)?;
        }
        self.learn_either(|form| &mut form.system, &[in_parts(system()), question()])?;
        let second = Message { role: Role::Developer, ..system() };
        self.form.has_one_system =
            !self.fits(self.form, &[system(), second, question()], Needs::Messages)?;
        Ok(())
    }

    fn learn_calls(&mut self) -> Result<()> {
        let mut candidates = Vec::new();
        for calls in [Calls::Wrapped, Calls::Bare, Calls::Single] {
            for ids in [CallIds::Any, CallIds::Nine, CallIds::Named] {
                for silence in [Silence::Empty, Silence::Absent, Silence::Null] {
                    let form = Form { calls, ids, silence, ..self.form };
                    candidates.extend([form, Form { has_text_arguments: true, ..form }]);
                }
            }
        }
        self.choose(candidates, &[question(), calling()], Needs::Messages).map(drop)
    }

    fn learn_results(&mut self) -> Result<()> {
        let candidates = TEXT_OR_PARTS.map(|result| Form { result, ..self.form });
        let mut messages = [question(), calling(), result()];
        if self.choose(candidates, &messages, Needs::Messages)? {
            let made_up = self.make_up(messages.to_vec())?;
            let rendered = self.render_made_up(&made_up, false)?;
            let id = made_up.messages.last().and_then(|result| result.string("tool_call_id"));
            self.form.shows_ids =
                id.is_some_and(|id| Arrivals::of(&rendered).places_of(id).next().is_some());
            messages[2].content = Content::Value(samples::object());
            self.choose([Form { takes_values: true, ..self.form }], &messages, Needs::Messages)?;
        }
        Ok(())
    }

    fn learn_thoughts(&mut self) -> Result<()> {
        let usual = self.form;
        let with = |thoughts| Form { thoughts, ..usual };
        let [answered, called] = [answer(), calling()].map(|turn| [question(), with_thought(turn)]);
        let mut has_place = self.choose([with(Thoughts::Field)], &answered, Needs::Messages)?
            || self.choose([with(Thoughts::Field)], &called, Needs::Messages)?;
        if !has_place && self.source.contains("thinking") {
            has_place = self.choose([with(Thoughts::Part)], &answered, Needs::Messages)?;
        }
        if has_place {
            return Ok(());
        }
        let prompt = self.make_up(vec![question()]).and_then(|q| self.render_made_up(&q, true));
        let prompt = unless_refused(prompt)?.unwrap_or_default();
        let thinks =
            match thinking_after(&prompt.text[prompt.end_of_messages(1, prompt.text.len())..]) {
                Thinking::Unmentioned => self.source.contains(THOUGHT_TAGS[1]),
                thinking => thinking == Thinking::Open,
            };
        if thinks {
            let tagged = Message::new(Role::Assistant, THOUGHT_TAGS.join(THOUGHT) + ANSWER);
            let keeps_tags = self.fits(usual, &[question(), tagged], Needs::Messages)?;
            self.form.thoughts = Thoughts::AfterPrompt { keeps_tags };
        }
        Ok(())
    }
}

fn in_parts(message: Message<'static>) -> Message<'static> {
    let parts = ["One", "Two"].map(|text| ContentPart::Text(text.into()));
    Message { content: Content::Parts(parts.into()), ..message }
}
