//! Joins a prompt and its completion as plain text, for a model that has no chat template. The ids and
//! the labels are those of TRL's `SFTTrainer`.

use super::chat::Chat;
use super::choices::TrainOn;
use super::data::Data;
use super::labelling::Recipe;
use super::labels::{IGNORED, Labelled};
use super::message::{Content, Message, Role};
use super::read::layouts::Sample;
use super::roles::Voice;
use crate::error::{Result, refused};

impl Chat {
    /// Fails if no prompt and completion could be joined with these options.
    pub(crate) fn check_joining(&self) -> Result<()> {
        self.check_options()?;
        if self.renderer.template.is_some() {
            return Err(refused("a chat template is both given and turned off; choose one"));
        }
        self.end_id().map(drop)
    }

    fn end_id(&self) -> Result<u32> {
        let engine = &self.renderer.engine;
        engine.roles().eos.ok_or_else(|| {
            refused(engine.doubt_about_end().unwrap_or_else(|| {
                "this tokenizer has no end token to put after a completion; load the model's folder".into()
            }))
        })
    }

    /// Replaces `out` with the one row of `sample`.
    pub(crate) fn join_into(
        &self,
        sample: &Sample<'_>,
        tools: &[Data<'_>],
        recipe: Recipe,
        out: &mut Vec<Labelled>,
    ) -> Result<()> {
        let (runner, end) = (self.runner(), self.end_id()?);
        let has_tools = !tools.is_empty() || !self.usual_tools()?.is_empty();
        let (prompt, mut answer) = match &sample.messages[..] {
            [prompt, answer] if !has_tools => (prompt, answer.clone()),
            _ => return Err(needs_template()),
        };
        let end_text = runner.engine.definition.rules.added_token(end).map(|token| &*token.text);
        answer.strip_endings(end_text.as_slice());
        let (prompt, completion) =
            (text_of(prompt, Role::User)?, text_of(&answer, Role::Assistant)?);

        let mut ids = runner.encode(&[prompt, completion].concat(), &self.policy)?;
        // A token that spans the end of the prompt is the model's to write.
        let alone = runner.encode(prompt, &self.policy)?;
        let shared = ids.iter().zip(&alone).take_while(|(joined, alone)| joined == alone).count();
        let start = &runner.engine.definition.rules.markers.prefix[..];
        let start = if ids.starts_with(start) { &[] } else { start };
        ids.splice(..0, start.iter().copied());
        ids.push(end);

        let first_trained = match recipe.train_on {
            TrainOn::All => 0,
            _ if answer.is_masked || sample.prompt_len > 1 => ids.len(),
            _ => start.len() + shared,
        };
        let mut labels: Vec<i32> = bytemuck::cast_slice(&ids).into();
        labels[..first_trained].fill(IGNORED);
        let mut voices = Vec::new();
        if recipe.finds_voices {
            voices.resize(start.len(), Voice::Template);
            voices.resize(start.len() + shared, Voice::User);
            voices.resize(ids.len(), Voice::Assistant);
        }
        *out = vec![Labelled { ids, labels, voices }];
        Ok(())
    }
}

fn text_of<'a>(message: &'a Message<'_>, role: Role<'_>) -> Result<&'a str> {
    let is_plain = message.role == role && message.reasoning.is_none() && message.calls.is_empty();
    match &message.content {
        Content::Text(text) if is_plain => Ok(text),
        _ => Err(needs_template()),
    }
}

fn needs_template() -> crate::error::Error {
    refused(
        "without a chat template, a row must be one prompt and one completion; use a template, or \
         move its system prompt, history, reasoning or tools into those two texts",
    )
}
