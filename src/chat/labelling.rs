//! Takes one conversation through every step: shaping, rendering, encoding and labelling.

use super::chat::Chat;
use super::choices::TrainOn;
use super::data::Data;
use super::drafts::{Draft, Script};
use super::habits::Habits;
use super::labels::{Labelled, RowWriter, swallowed};
use super::media;
use super::message::{Message, Role, link_results, order_results};
use super::read::layouts::Sample;
use super::read::{messages, tools};
use super::renderer::Conversation;
use super::shape::Arguments;
use super::sketch::Sketch;
use super::traced::Traced;
use super::turns::Finder;
use crate::error::{Result, refused, unless_refused};

/// The options that decide what a conversation's rows are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Recipe {
    pub train_on: TrainOn,
    pub arguments: Arguments,
    pub keeps_one_row: bool,
    pub max_length: Option<usize>,
    pub finds_voices: bool,
}

/// The rows of one conversation, in buffers that are reused.
#[derive(Default)]
pub(crate) struct Rows {
    drafts: Vec<Draft>,
    pub labelled: Vec<Labelled>,
}

impl Chat {
    /// The ids of a conversation, with their labels. It takes every spelling that
    /// [`ChatMapper`](super::ChatMapper) does.
    ///
    /// This fails if the template leaves something out, or if the assistant's turns cannot be found
    /// for certain. It also fails if they need several rows, which only a mapper can give.
    pub fn label(&self, messages: &[Data<'_>], train_on: TrainOn) -> Result<Labelled> {
        let messages = Vec::from_iter(messages.iter().map(Data::borrowed));
        let sample =
            Sample { messages: messages::read(messages.into(), "messages")?, prompt_len: 0 };
        let mut rows = Rows::default();
        self.label_into(sample, &[], Recipe { train_on, ..Recipe::default() }, &mut rows)?;
        <[_; 1]>::try_from(rows.labelled).map(|[only]| only).map_err(|all| {
            refused(format!(
                "the conversation needs {} rows, since the chat template rewrites earlier turns; \
                 use a `ChatMapper`",
                all.len()
            ))
        })
    }

    /// Fails if no conversation could be labelled with these options.
    pub(crate) fn check(&self, train_on: TrainOn) -> Result<()> {
        if let Err(cause) = self.habits_for(!self.usual_tools()?.is_empty(), train_on) {
            // Each row may bring the tools that the template needs.
            unless_refused(self.habits_for(true, train_on))?.ok_or(cause)?;
        }
        self.renderer.unused_variables().map(drop)
    }

    /// Whether the template makes several rows of some usual conversation.
    pub(crate) fn may_split(&self, recipe: Recipe) -> Result<bool> {
        use super::shape::samples::{answer, calling, question, result, system, with_thought};
        let rounds = [
            vec![question(), answer()],
            vec![question(), with_thought(answer())],
            vec![question(), calling(), result(), answer()],
        ];
        if recipe.keeps_one_row || recipe.train_on != TrainOn::Assistant {
            return Ok(false);
        }
        for has_tools in [false, true] {
            let Some((_, finder)) = unless_refused(self.habits_for(has_tools, recipe.train_on))?
            else {
                continue;
            };
            let splits =
                |script: Script<'_>| Ok(script.draft_each(&finder, &|_, _| Ok(false))?.len() > 1);
            for (start, round) in
                [&[][..], &[system()]].iter().flat_map(|s| rounds.iter().map(move |r| (s, r)))
            {
                if super::habits::holds(
                    &finder,
                    [start, &round[..], round].concat(),
                    false,
                    splits,
                )? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(super) fn usual_tools(&self) -> Result<Vec<Data<'_>>> {
        tools::read(self.tools.borrowed(), "`tools`")
    }

    pub(super) fn habits_for(
        &self,
        has_tools: bool,
        train_on: TrainOn,
    ) -> Result<(&Habits, Finder<'_>)> {
        self.check_options()?;
        if self.continued_field.is_some() {
            return Err(refused("a turn that is continued has no end to train on; end it"));
        }
        if self.renderer.engine.definition.rules.splits_special {
            return Err(refused(
                "this model has `split_special_tokens`, so its end token would be trained as plain \
                 text; remove that setting, or name the tokenizer's file in place of its folder",
            ));
        }
        let (renderer, source) = (&self.renderer, self.renderer.source(has_tools)?);
        let learn = || Habits::learn(renderer, source, has_tools).map(Box::new);
        let habits = self.learned[usize::from(has_tools)].habits.get_or_try_init(learn)?;
        if train_on != TrainOn::All {
            habits.check_turns(renderer)?;
        }
        Ok((habits, habits.finder(renderer, source)))
    }

    /// Replaces `out` with the rows of `sample`. If there are no `tools`, it gets the usual ones.
    pub(crate) fn label_into(
        &self,
        Sample { mut messages, prompt_len }: Sample<'_>,
        tools: &[Data<'_>],
        recipe: Recipe,
        out: &mut Rows,
    ) -> Result<()> {
        if messages.is_empty() {
            return Err(refused("the conversation is empty; give it a message"));
        }
        let tools = if tools.is_empty() {
            self.usual_tools()?
        } else {
            tools.iter().map(Data::borrowed).collect()
        };
        let (habits, finder) = self.habits_for(!tools.is_empty(), recipe.train_on)?;
        let (form, source) = (finder.speaker.form, finder.speaker.source);

        let end_tokens = finder.end_tokens();
        let answers = messages.iter_mut().filter(|message| message.role == Role::Assistant);
        answers.for_each(|answer| answer.strip_endings(&end_tokens));
        let prompt_len = prompt_len.saturating_sub(form.join_system_prompts(&mut messages));
        link_results(&mut messages);
        if !form.shows_ids {
            order_results(&mut messages);
        }
        let trained = &trained_turns(&messages, prompt_len, recipe.train_on);
        let sketch = Sketch::of(&messages, source);
        let (messages, tools) = (&form.messages(messages, recipe.arguments)?, &form.tools(tools));
        media::require(&finder.speaker, messages, tools)?;

        let add_generation_prompt = self.add_generation_prompt;
        let script = Script { messages, tools, trained, add_generation_prompt };
        let conversation = Conversation { messages, tools, add_generation_prompt, is_shaped: true };
        let has_tools = finder.speaker.has_tools;
        let is_too_long = |rendered: &Traced, end: usize| match recipe.max_length {
            Some(limit) => {
                let guard = self.guard(source, conversation, has_tools, rendered);
                RowWriter::new(self.runner(), guard).reaches(limit, end)
            }
            None => Ok(false),
        };
        let Rows { drafts, labelled } = out;
        drafts.resize_with(1, Draft::default);
        if recipe.train_on == TrainOn::All || recipe.keeps_one_row {
            draft_as_one(script, &finder, recipe, &mut drafts[0])?;
        } else if !is_one_enough(script, habits, &finder, sketch, &mut drafts[0])? {
            *drafts = script.draft_each(&finder, &is_too_long)?;
        }

        labelled.resize_with(drafts.len(), Labelled::default);
        for (Draft { rendered, turns }, row) in drafts.iter().zip(labelled) {
            let mut spans = finder.labelled_bytes(rendered, messages, turns);
            for span in spans.iter_mut().filter(|_| !finder.has_tags) {
                span.start += swallowed(&self.renderer.engine, &rendered.text, span);
            }
            let spans = Some(&spans[..]).filter(|_| recipe.train_on != TrainOn::All);
            let writer = RowWriter::new(
                self.runner(),
                self.guard(source, conversation, has_tools, rendered),
            );
            RowWriter { end_tokens: &end_tokens, finds_voices: recipe.finds_voices, ..writer }
                .write(spans, row)?;
        }
        Ok(())
    }
}

fn trained_turns(messages: &[Message<'_>], prompt_len: usize, train_on: TrainOn) -> Vec<usize> {
    let answers = (0..messages.len()).filter(|&index| messages[index].role == Role::Assistant);
    let is_trained = |&index: &usize| index >= prompt_len && !messages[index].is_masked;
    match train_on {
        TrainOn::Assistant => answers.filter(is_trained).collect(),
        TrainOn::Last => answers.rev().take(1).filter(is_trained).collect(),
        TrainOn::All => answers.collect(),
    }
}

/// Renders the whole conversation into `out`, if that is sure to have each turn after its prompt.
/// This is the fast path, and it must give what [`Script::draft_each`] does.
fn is_one_enough(
    script: Script<'_>,
    habits: &Habits,
    finder: &Finder<'_>,
    sketch: Option<Sketch>,
    out: &mut Draft,
) -> Result<bool> {
    let Some(sketch) = sketch else { return Ok(false) };
    Ok(habits.is_steady(finder, &sketch, script.add_generation_prompt)?
        && unless_refused(script.draft_whole(finder, script.trained, out))? == Some(true))
}

/// Renders the conversation as one row, whatever the template does to earlier turns.
fn draft_as_one(
    script: Script<'_>,
    finder: &Finder<'_>,
    recipe: Recipe,
    out: &mut Draft,
) -> Result<()> {
    let last = &script.trained[script.trained.len().saturating_sub(1)..];
    let needed = if recipe.keeps_one_row { last } else { script.trained };
    let whole = match recipe.train_on {
        TrainOn::All => script.render_whole(finder, needed, &mut out.rendered),
        _ => script.draft_whole(finder, needed, out),
    };
    let Err(cause) = whole else { return Ok(()) };
    if needed.is_empty() || finder.marks.is_none() && !finder.has_tags {
        return Err(cause);
    }
    // What the whole rendering lacks, the last turn may have when it follows its own prompt.
    let drafts =
        unless_refused(Script { trained: needed, ..script }.draft_each(finder, &|_, _| Ok(false)))?;
    [*out] = match drafts.map(TryInto::try_into) {
        Some(Ok(only)) => only,
        Some(Err(_)) => {
            let usual = finder.speaker.renderer.naming.value("train_on", "assistant");
            return Err(refused(format!(
                "the chat template drops the reasoning of earlier turns, so one row cannot hold it \
                 all; use {usual}, or remove that reasoning"
            )));
        }
        None => return Err(cause),
    };
    if let (TrainOn::Assistant, [earlier @ .., last]) = (recipe.train_on, script.trained) {
        let shown = Script { messages: &script.messages[..=*last], ..script };
        let turns = shown.turns_of(earlier, finder, &out.rendered)?;
        out.turns.splice(..0, turns);
    }
    Ok(())
}
