//! Chooses the template for a conversation, and renders it with the caller's variables.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::data::Data;
use super::read::spelling::{folded, is_slip};
use super::template::{Effort, Program, Variable};
use super::traced::{Author, Traced};
use crate::definition::{DEFAULT_TEMPLATE, Definition, TOOL_TEMPLATE};
use crate::engine::Engine;
use crate::error::naming::Naming;
use crate::error::{Result, excerpt, refused};
use crate::formats::known_encodings;

/// A thread keeps this many compiled templates. Beyond that, it drops the least recently used.
const PROGRAMS_KEPT: usize = 4;

thread_local! {
    /// Each program with its source, from the most to the least recently used.
    static PROGRAMS: Cell<Vec<(String, Program)>> = const { Cell::new(Vec::new()) };
}

/// What a template is given.
#[derive(Clone, Copy)]
pub(crate) struct Conversation<'a> {
    pub messages: &'a [Data<'a>],
    /// Null if there are none.
    pub tools: &'a Data<'a>,
    pub add_generation_prompt: bool,
    /// Whether the messages were written for this template, so that a null in one is meant. In any
    /// other message it counts as absent, as in transformers.
    pub is_shaped: bool,
}

#[derive(Clone)]
pub(crate) struct Renderer {
    pub engine: Arc<Engine>,
    /// The caller's template, or the name of one of the model's.
    pub template: Option<String>,
    pub naming: Naming,
    /// The model's named tokens, and then the caller's variables.
    variables: Vec<(String, Data<'static>, Author)>,
}

impl Renderer {
    pub fn new(engine: Arc<Engine>) -> Self {
        let (template, naming, variables) = Default::default();
        let mut renderer = Self { engine: Arc::clone(&engine), template, naming, variables };
        renderer.set_variable("documents", Data::Null);
        let Definition { rules, description, .. } = &engine.definition;
        let named = description.chat.named_tokens.iter().map(|(name, text)| (&**name, text));
        let lent = engine.role_tokens().filter(|(name, _)| description.lends_role(name, rules));
        for (name, text) in named.chain(lent.map(|(name, token)| (name, &token.text))) {
            if !text.is_empty() {
                renderer.set_variable(name, text.clone().into());
            }
        }
        renderer
    }

    pub fn set_variable(&mut self, name: &str, value: Data<'static>) {
        let source = if name.ends_with("_token") { Author::Template } else { Author::OtherInput };
        self.variables.retain(|variable| variable.0 != name);
        self.variables.push((name.to_owned(), value, source));
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        self.variables.iter().map(|(name, value, source)| (&**name, value, *source))
    }

    /// The caller's variables that the template never reads. It is an error if one is nearly the
    /// name of a variable that it does read.
    pub fn unused_variables(&self) -> Result<Vec<&str>> {
        let (mut taken, mut own) = (BTreeSet::new(), BTreeSet::new());
        for source in [false, true].iter().flat_map(|&has_tools| self.source(has_tools)) {
            let variables = with_program(source, |program| Ok(program.variables.clone()))?;
            taken.extend(variables.taken);
            own.extend(variables.own);
        }
        let given =
            self.variables().filter(|(_, v, source)| *source != Author::Template && !v.is_null());
        let mut unused = Vec::new();
        for name in given.map(|(name, ..)| name).filter(|name| !taken.contains(*name)) {
            if let Some(meant) = taken.iter().find(|known| is_nearly(name, known)) {
                let name = excerpt(name.as_bytes());
                return Err(refused(format!(
                    "the chat template does not use the variable {name}; it uses {meant:?}, so set that"
                )));
            }
            unused.extend((!own.contains(name)).then_some(name));
        }
        Ok(unused)
    }

    /// The source of the template for a conversation with or without tools.
    pub fn source(&self, has_tools: bool) -> Result<&str> {
        let chat = &self.engine.definition.description.chat;
        let own = |name: &str| chat.sources.get(name).map(String::as_str);
        let names =
            || Vec::from_iter(chat.sources.keys().map(|name| excerpt(name.as_bytes()))).join(", ");
        if let Some(given) = &self.template {
            let is_source = given.contains("{{") || given.contains("{%");
            return own(given).or(is_source.then_some(given)).ok_or_else(|| {
                refused(format!(
                    "{} is not a Jinja template, nor the name of one of this model's [{}]; give the template's text",
                    excerpt(given.as_bytes()),
                    names()
                ))
            });
        }
        match own(TOOL_TEMPLATE).filter(|_| has_tools).or_else(|| own(DEFAULT_TEMPLATE)) {
            Some(source) => Ok(source),
            None if !chat.is_empty() => Err(refused(format!(
                "this model has no default chat template; give one of {} as {}",
                names(),
                self.naming.option("chat_template")
            ))),
            None if known_encodings::is_qwen(&self.engine.definition) => {
                Ok(known_encodings::CHATML)
            }
            None => Err(refused(format!(
                "this tokenizer has no chat template; load the folder or the GGUF file of a chat \
                 model, or give a Jinja template as {}",
                self.naming.option("chat_template")
            ))),
        }
    }

    /// Fails if the template writes the end token, and that is in doubt. It would write nothing.
    fn check_end_token(&self, source: &str) -> Result<()> {
        const NAME: &str = "eos_token";
        match self.engine.doubt_about_end() {
            Some(doubt) if source.contains(NAME) && self.variables().all(|v| v.0 != NAME) => {
                Err(refused(format!("{doubt}, or give the template the variable {NAME}")))
            }
            _ => Ok(()),
        }
    }

    /// Replaces `out` with `conversation` as the template `source` writes it.
    pub fn render(
        &self,
        source: &str,
        conversation: Conversation<'_>,
        out: &mut Traced,
    ) -> Result<Effort> {
        self.check_end_token(source)?;
        let Conversation { messages, tools, add_generation_prompt, is_shaped } = conversation;
        let add_generation_prompt = Data::Bool(add_generation_prompt);
        let of_call = [
            ("tools", tools, Author::OtherInput),
            ("add_generation_prompt", &add_generation_prompt, Author::OtherInput),
        ];
        with_program(source, |program| {
            program.render(messages, is_shaped, self.variables().chain(of_call), out)
        })
    }
}

/// Whether the variable `given` is `known` misspelt, or is that variable as another template names it.
fn is_nearly(given: &str, known: &str) -> bool {
    let (given, known) = (folded(given), folded(known));
    let stem = |name: &'_ str| name.strip_prefix("enable_").unwrap_or(name).to_owned();
    given.len() > 3
        && (is_slip(&given, &known) || known.contains(&*given) || stem(&given) == stem(&known))
}

/// Lends `work` this thread's compiled copy of the template `source`.
pub(crate) fn with_program<T>(
    source: &str,
    work: impl FnOnce(&mut Program) -> Result<T>,
) -> Result<T> {
    let mut programs = PROGRAMS.try_with(Cell::take).unwrap_or_default();
    match programs.iter().position(|(known, _)| known == source) {
        Some(at) => programs[..=at].rotate_right(1),
        None => {
            programs.truncate(PROGRAMS_KEPT - 1);
            programs.insert(0, (source.to_owned(), Program::compile(source)?));
        }
    }
    let result = work(&mut programs[0].1);
    // This fails only while the thread is exiting.
    let _ = PROGRAMS.try_with(|kept| kept.set(programs));
    result
}
