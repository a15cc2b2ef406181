//! Keeps a conversation's text from forging a turn. A token that marks turns counts only where the
//! template wrote every byte of it.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::atoms::may_mark_turns;
use super::renderer::{Conversation, Renderer};
use super::roles::is_result;
use super::traced::{Author, Traced};
use super::turns::{self, Framing};
use crate::definition::{AddedToken, NormalStep};
use crate::error::{Result, excerpt, refused};
use crate::pipeline::Origin;
use crate::pipeline::gate::Gate;
use crate::pipeline::policy::{Action, SpecialPolicy};

#[derive(Clone, Copy)]
pub(crate) struct Guard<'a> {
    pub renderer: &'a Renderer,
    pub source: &'a str,
    pub conversation: Conversation<'a>,
    pub rendered: &'a Traced,
    /// What becomes of a guarded token that the input spells.
    pub policy: &'a SpecialPolicy,
    /// The text that the template puts around plain messages. It is found on first use.
    pub framing: &'a OnceBox<Framing>,
    /// Where the text that is being encoded starts in the rendering.
    pub start: usize,
}

/// Whether the template `source` alone may write `token`. Some models mark turns with added tokens that
/// are not special, as DeepSeek does. Other added tokens, such as `<think>`, belong in messages. But a
/// result may not have those that enclose it, or it could forge what follows.
pub(super) fn is_guarded(
    token: &AddedToken,
    is_in_result: bool,
    renderer: &Renderer,
    source: &str,
    framing: &OnceBox<Framing>,
) -> Result<bool> {
    if token.special || !may_mark_turns(&token.text) {
        return Ok(token.special);
    }
    let Framing { of_turns, of_results } =
        framing.get_or_try_init(|| turns::framing(renderer, source).map(Box::new))?;
    Ok(of_turns.contains(&token.text) || is_in_result && of_results.contains(&token.text))
}

impl Guard<'_> {
    fn is_in_input(&self, token: &str) -> bool {
        let Conversation { messages, tools, .. } = self.conversation;
        let variables = self.renderer.variables().filter(|variable| variable.2 != Author::Template);
        let mut input = messages.iter().chain([tools]).chain(variables.map(|variable| variable.1));
        input.any(|value| value.has_text(&|text| text.contains(token)))
    }
}

impl Gate for Guard<'_> {
    fn action(
        &self,
        token: &AddedToken,
        place: impl FnOnce() -> Result<Range<usize>>,
    ) -> Result<Action> {
        let mut place = place().map(|place| self.start + place.start..self.start + place.end)?;
        let (mut has_input, mut has_unknown, mut is_in_result) = (false, false, false);
        // A normalized token may start with a space, which may well come from a message.
        if token.normalized && self.rendered.text.as_bytes()[place.clone()].starts_with(b" ") {
            place.start += 1;
        }
        for (_, run) in self.rendered.view().runs_in(place).filter(|(bytes, _)| !bytes.is_empty()) {
            if let Author::Message(index) = run.source {
                is_in_result |=
                    self.conversation.messages.get(index as usize).is_some_and(is_result);
            }
            has_unknown |= run.source == Author::Unknown;
            has_input |= !matches!(run.source, Author::Template | Author::Unknown);
        }
        if !(has_input || has_unknown)
            || !is_guarded(token, is_in_result, self.renderer, self.source, self.framing)?
        {
            return Ok(Action::Allow);
        }
        match self.policy.action_for(&token.text) {
            action if has_input || action == Action::Allow => Ok(action),
            _ if self.is_in_input(&token.text) => Err(refused(format!(
                "the conversation has the special token {}, and this chat template changes text \
                 in a way that hides where it came from; remove the token, or allow it",
                excerpt(token.text.as_bytes())
            ))),
            _ => Ok(Action::Allow),
        }
    }

    fn hides_special_tokens(&self) -> bool {
        false
    }

    fn names(&self, token: &AddedToken) -> bool {
        self.policy.names(token)
    }

    /// SentencePiece puts a space before each text. Mistral's templates write that space themselves,
    /// as in `[INST] Hi`, so no second one is added.
    fn origin_after_token(&self, start: usize) -> Origin {
        let (rules, start) = (&self.renderer.engine.definition.rules, self.start + start);
        let is_written = rules.conventions().template_space_is_prefix
            && matches!(rules.normalize.first(), Some(NormalStep::Prepend(_)))
            && self.rendered.text[start..].starts_with(' ')
            && (self.rendered.view().runs_in(start..start + 1))
                .all(|(bytes, run)| bytes.is_empty() || run.source == Author::Template);
        if is_written { Origin::Middle } else { Origin::AfterToken }
    }
}
