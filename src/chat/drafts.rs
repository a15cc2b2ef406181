//! Renders a conversation as the fewest texts that have each trained turn after its own prompt.
//!
//! A turn can share a text with a later one only if that text starts with the turn's prompt and the
//! turn. So the turns that no later text extends are the texts, and no fewer would do.

use super::account::{Account, Reasoning};
use super::arrivals::Arrivals;
use super::data::Data;
use super::roles::{is_system, role};
use super::traced::Traced;
use super::turns::{Alone, Finder, Turn};
use crate::error::{Result, refused};
use crate::sys::interrupt;

/// Rendering each turn alone takes quadratic time. A conversation may spend this much on it, which
/// takes some seconds.
const MOST_STEPS: u64 = 100_000_000;
const MOST_BYTES: usize = 256 << 20;

/// A conversation in a template's form.
#[derive(Clone, Copy)]
pub(crate) struct Script<'a> {
    pub messages: &'a [Data<'a>],
    pub tools: &'a Data<'a>,
    /// The indexes of the messages to train on, in order.
    pub trained: &'a [usize],
    pub add_generation_prompt: bool,
}

/// The text of one row, and the turns that are trained on in it.
#[derive(Default)]
pub(crate) struct Draft {
    pub rendered: Traced,
    pub turns: Vec<Turn>,
}

impl Draft {
    /// Whether `longer` has this draft's turns, after the same prompts.
    fn is_extended_by(&self, longer: &Draft) -> bool {
        let Some(last) = self.turns.last().map(|turn| turn.bytes.clone()) else { return false };
        let [own, other] = [self, longer].map(|draft| draft.rendered.text.as_bytes());
        // Texts that differ nearly always do so in the last turn, which saves comparing the rest.
        other.get(last.clone()) == own.get(last.clone()) && other.starts_with(&own[..last.start])
    }

    /// Takes over the turns of those `drafts` that this extends, and removes them.
    fn absorb(&mut self, drafts: &mut Vec<Draft>) {
        let absorbed = Vec::from_iter(drafts.extract_if(.., |draft| draft.is_extended_by(self)));
        self.turns.extend(absorbed.into_iter().flat_map(|draft| draft.turns));
        self.turns.sort_by_key(|turn| turn.bytes.start);
    }
}

impl Script<'_> {
    /// Renders the whole conversation, and checks that it has the reasoning of the turns `needed`.
    /// Returns whether the template took no notice of what the messages say.
    pub fn render_whole(
        &self,
        finder: &Finder<'_>,
        needed: &[usize],
        out: &mut Traced,
    ) -> Result<bool> {
        let has_matched = self.render_closed(finder, out)?;
        let arrivals = [Arrivals::of(out)];
        let account = Account::new(&arrivals, finder.speaker.source);
        for index in 0..self.messages.len() {
            let is_needed = needed.binary_search(&index).is_ok();
            let reasoning = if is_needed { Reasoning::Needed } else { Reasoning::Excused };
            account.require(self.messages, index, reasoning)?;
        }
        account.require_tools(self.tools)?;
        Ok(!has_matched && !account.has_seen_edits())
    }

    /// Like [`Self::render_whole`], and finds the trained turns too.
    pub fn draft_whole(
        &self,
        finder: &Finder<'_>,
        needed: &[usize],
        out: &mut Draft,
    ) -> Result<bool> {
        let is_indifferent = self.render_whole(finder, needed, &mut out.rendered)?;
        out.turns = self.turns_of(self.trained, finder, &out.rendered)?;
        Ok(is_indifferent)
    }

    /// Returns whether the template found something that it looked for in a message.
    fn render_closed(&self, finder: &Finder<'_>, out: &mut Traced) -> Result<bool> {
        let Self { messages, tools, add_generation_prompt, .. } = *self;
        let effort = finder.speaker.render(messages, tools, add_generation_prompt, out)?;
        if finder.marks.is_some_and(|marks| marks.is_last_turn_open) && !add_generation_prompt {
            finder.close_last_turn(out, messages, 0);
        }
        Ok(effort.has_matched)
    }

    /// The turns of the messages `wanted`, as a search of `rendered` finds them.
    pub fn turns_of(
        &self,
        wanted: &[usize],
        finder: &Finder<'_>,
        rendered: &Traced,
    ) -> Result<Vec<Turn>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let mut turns = finder.turns_in(rendered, self.messages)?;
        turns.retain(|turn| wanted.binary_search(&turn.message).is_ok());
        Ok(turns)
    }

    /// Renders each trained turn alone, and keeps the texts that no other extends. It stops after a
    /// question whose prompt `is_too_long`, since no later turn could be within the limit either.
    pub fn draft_each(
        &self,
        finder: &Finder<'_>,
        is_too_long: &dyn Fn(&Traced, usize) -> Result<bool>,
    ) -> Result<Vec<Draft>> {
        let (mut drafts, mut greetings) = (Vec::<Draft>::new(), Vec::new());
        let (mut steps, mut done, mut is_stopped) = (0, 0, false);
        for &index in self.trained {
            let messages = &self.messages[..=index];
            let Some(Alone { rendered, turn, steps: taken }) =
                finder.alone(messages, self.tools)?
            else {
                greetings.push(index);
                continue;
            };
            let own = [Arrivals::within(&rendered, turn.bytes.clone())];
            let own = if finder.marks.is_some() { own } else { [Arrivals::of(&rendered)] };
            Account::new(&own, finder.speaker.source).require(
                messages,
                index,
                Reasoning::Needed,
            )?;
            is_stopped =
                role(&messages[index - 1]) == "user" && is_too_long(&rendered, turn.bytes.start)?;

            let mut draft = Draft { rendered, turns: vec![turn] };
            draft.absorb(&mut drafts);
            interrupt::poll(draft.rendered.text.len())?;
            drafts.push(draft);
            (steps, done) = (steps + taken, index + 1);
            if is_stopped {
                break;
            } else if done <= self.trained[self.trained.len() - 1] {
                check_effort(steps, &drafts, finder)?;
            }
        }
        self.require_context(done, &drafts, finder)?;

        let has_more = done < self.messages.len() || self.add_generation_prompt;
        if has_more && !is_stopped || !greetings.is_empty() {
            let mut whole = Draft::default();
            self.render_closed(finder, &mut whole.rendered)?;
            let arrivals = [Arrivals::of(&whole.rendered)];
            let account = Account::new(&arrivals, finder.speaker.source);
            greetings
                .iter()
                .try_for_each(|&at| account.require(self.messages, at, Reasoning::Needed))?;
            (done..self.messages.len())
                .try_for_each(|at| account.require(self.messages, at, Reasoning::Excused))?;
            whole.turns = self.turns_of(&greetings, finder, &whole.rendered)?;
            whole.absorb(&mut drafts);
            drafts.extend((!whole.turns.is_empty() || drafts.is_empty()).then_some(whole));
        }
        Ok(drafts)
    }

    /// Each draft must have the tools and the system prompts before it. Any one may have the other
    /// messages, of the first `count`.
    fn require_context(&self, count: usize, drafts: &[Draft], finder: &Finder<'_>) -> Result<()> {
        let (messages, source) = (&self.messages[..count], finder.speaker.source);
        let arrivals = Vec::from_iter(drafts.iter().map(|draft| Arrivals::of(&draft.rendered)));
        let (systems, others): (Vec<_>, Vec<_>) =
            (0..count).partition(|&at| is_system(&messages[at]));
        let account = Account::new(&arrivals, source);
        others.into_iter().try_for_each(|at| account.require(messages, at, Reasoning::Excused))?;
        for (draft, own) in drafts.iter().zip(arrivals.chunks(1)) {
            let (account, last) =
                (Account::new(own, source), draft.turns.last().map(|t| t.message));
            let mut earlier = systems.iter().take_while(|&&at| Some(at) < last);
            earlier.try_for_each(|&at| account.require(messages, at, Reasoning::Excused))?;
            account.require_tools(self.tools)?;
        }
        Ok(())
    }
}

fn check_effort(steps: u64, drafts: &[Draft], finder: &Finder<'_>) -> Result<()> {
    let bytes = |Draft { rendered, .. }: &Draft| rendered.text.len() + size_of_val(&*rendered.runs);
    if steps <= MOST_STEPS && drafts.iter().map(bytes).sum::<usize>() <= MOST_BYTES {
        return Ok(());
    }
    let naming = finder.speaker.renderer.naming;
    Err(refused(format!(
        "this chat template needs a rendering for each turn, and the conversation has too many for \
         that; set {}, or use {}",
        naming.option("max_length"),
        naming.value("split_turns", "false"),
    )))
}
