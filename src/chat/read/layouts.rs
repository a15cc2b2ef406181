//! Recognizes how a row holds its conversation, and reads it.

use super::columns::Holds::{
    self, Calls, Chosen, Completion, Conversations, Dialogue, History, Input, Instruction, Output,
    Prompt, Reasoning, Rejected, System,
};
use super::columns::{Cell, DEFAULT_COLUMN, Names, RowCells, Sureness};
use super::spelling::{listed, text};
use super::{calls, messages, parts, reasoning};
use crate::chat::choices::Layout;
use crate::chat::data::Data;
use crate::chat::message::{Content, Message, Role};
use crate::error::{Error, Result, excerpt, refused};

/// A conversation, and how many of its messages are a prompt that is not trained on.
pub(crate) struct Sample<'a> {
    pub messages: Vec<Message<'a>>,
    pub prompt_len: usize,
}

impl Layout {
    /// The layout of a row with the columns that pass `has`.
    pub(crate) fn detect(names: &Names, has: impl Fn(Holds) -> bool) -> Option<Self> {
        let (is_pair, has_answer) = (has(Chosen) && has(Rejected), has(Completion) || has(Output));
        let chosen = names.chosen();
        let may_be_any = names.column == DEFAULT_COLUMN || matches!(chosen, Prompt | Instruction);
        Some(match chosen {
            Prompt | Completion if has(Prompt) && has(Completion) => Self::Completion,
            Chosen | Rejected if has(chosen) => Self::Completion,
            Instruction | Output if has(Instruction) && has(Output) => Self::Alpaca,
            Prompt | Instruction if is_pair => Self::Preference,
            Prompt | Output if has(Prompt) && has_answer => Self::Completion,
            Instruction | Completion if has(Instruction) && has_answer => Self::Alpaca,
            _ if has(chosen) => Self::Messages,
            _ if !may_be_any => return None,
            _ if is_pair => Self::Preference,
            _ if has(Conversations) => Self::Messages,
            _ if has(Instruction) && has_answer => Self::Alpaca,
            _ if has_answer && (has(Prompt) || has(Input)) => Self::Completion,
            _ if has(Dialogue) => Self::Messages,
            _ if has(Instruction) => Self::Alpaca,
            _ if has(Prompt) || has(Completion) => Self::Completion,
            _ => return None,
        })
    }

    /// The conversation in `row`, and a second one for a preference pair.
    pub(crate) fn read<'a>(self, names: &Names, row: &mut RowCells<'a>) -> Result<Vec<Sample<'a>>> {
        let whole = |messages| vec![Sample { messages, prompt_len: 0 }];
        let samples = match (self, names.chosen()) {
            (Self::Messages, chosen) => {
                let is_default = names.column == DEFAULT_COLUMN;
                let wanted = &[chosen, Conversations, Dialogue][..if is_default { 3 } else { 1 }];
                let cell = row.take(wanted)?.ok_or_else(|| missing(&names.column))?;
                let messages = messages::read(cell.value, &cell.name)?;
                let is_open = messages.last().is_some_and(|last| last.role == Role::User);
                if let Some(answer) = row.left(&[Completion, Output]).next().filter(|_| is_open) {
                    return Err(refused(format!(
                        "`{}` ends with a question, and `{}` may be its answer; to train on that, \
                         name the first column `prompt`, and otherwise remove the second",
                        cell.name, answer.name
                    )));
                }
                whole(messages)
            }
            (Self::Alpaca, _) => {
                let question = required(row, &[Instruction, Prompt])?;
                let mut messages = asked(question, row)?;
                messages.push(answered(required(row, &[Output, Completion])?, row)?);
                whole(messages)
            }
            (Self::Completion, side @ (Chosen | Rejected)) => {
                completed(vec![required(row, &[side])?], row)?
            }
            (Self::Completion, _) => completed(vec![required(row, &[Completion, Output])?], row)?,
            (Self::Kto, _) => {
                let layout = match Self::detect(names, |holds| row.has(holds)) {
                    None => return Err(missing("completion")),
                    Some(Self::Preference) => {
                        return Err(refused(
                            "this row is a preference pair; make it two rows, each with a `label`",
                        ));
                    }
                    Some(layout) => layout,
                };
                let mut samples = layout.read(names, row)?;
                // The label judges a completion, or else the last answer.
                for Sample { messages, prompt_len } in &mut samples {
                    let last = messages.iter().rposition(|one| one.role == Role::Assistant);
                    *prompt_len =
                        last.filter(|_| layout != Self::Completion).unwrap_or(*prompt_len);
                }
                return Ok(samples);
            }
            (Self::Preference, _) => {
                let sides = vec![required(row, &[Chosen])?, required(row, &[Rejected])?];
                with_shared_prompt(completed(sides, row)?)
            }
        };
        let Some(cell) = row.take_optional(System)? else { return Ok(samples) };
        let system = said(Role::System, cell)?;
        samples.into_iter().map(|sample| sample.opened_by(&system)).collect()
    }
}

impl<'a> Sample<'a> {
    /// Puts `system` first, unless the conversation is empty or has that system prompt already.
    fn opened_by(mut self, system: &Message<'a>) -> Result<Self> {
        let has =
            |own: &Message<'_>, text: &str| own.content.texts().any(|t| t.contains(text.trim()));
        match self.messages.first() {
            None => {}
            Some(first) if !first.role.is_system() => {
                self.messages.insert(0, system.clone());
                self.prompt_len += 1;
            }
            Some(first) => {
                if let Some(lost) = system.content.texts().find(|text| !has(first, text)) {
                    return Err(refused(format!(
                        "the row has the system prompt {}, and its messages have another; remove \
                         one of the two",
                        excerpt(lost.as_bytes())
                    )));
                }
            }
        }
        Ok(self)
    }
}

fn missing(name: &str) -> Error {
    refused(format!(
        "`{name}` is missing or null; drop such rows, or give the right column that name"
    ))
}

fn required<'a>(row: &mut RowCells<'a>, wanted: &[Holds]) -> Result<Cell<'a>> {
    row.take(wanted)?.ok_or_else(|| missing(wanted[0].usual_name()))
}

/// The message whose content is `cell`.
fn said<'a>(role: Role<'a>, Cell { name, value, .. }: Cell<'a>) -> Result<Message<'a>> {
    let mut message = Message { role, ..Message::default() };
    match value {
        // Anthropic's system prompt may be in parts.
        Data::List(_) if message.role == Role::System => {
            parts::read(value, &mut message, &mut Vec::new())?;
        }
        Data::Integer(number) => message.content = Content::Text(number.to_string().into()),
        _ => message.content = Content::Text(text(value, &name)?),
    }
    Ok(message)
}

/// The answer whose text is `cell`, with the row's reasoning and calls. Beside a preference pair,
/// those could belong to either side, or to its judge.
fn answered<'a>(cell: Cell<'a>, row: &mut RowCells<'a>) -> Result<Message<'a>> {
    if matches!(cell.holds, Chosen | Rejected) {
        return said(Role::Assistant, cell);
    }
    let is_new = |other: &Cell<'_>| other.value.text().is_some() && !cell.covers(other);
    let reasoning = row.take_only(|other| other.holds == Reasoning && is_new(other))?;
    let mut answer = said(Role::Assistant, cell)?;
    if let Some(Cell { name, value, .. }) = reasoning {
        answer.reasoning = Some(text(value, &name)?).filter(|text| !text.trim().is_empty());
    }
    if let Some(Cell { name, value, .. }) = row.take_optional(Calls)? {
        answer.calls = calls::read(value, &format!("`{name}`"))?;
    }
    reasoning::gather(&mut answer, &mut Vec::new())?;
    Ok(answer)
}

/// The row's history, and then `question` with its input.
fn asked<'a>(mut question: Cell<'a>, row: &mut RowCells<'a>) -> Result<Vec<Message<'a>>> {
    let mut messages = match row.take_optional(History)? {
        Some(cell) => history(listed(cell.value, "`history`")?)?,
        None => Vec::new(),
    };
    let is_instruction = question.holds == Instruction;
    let input = row.take_only(|cell| match (cell.holds, cell.sureness) {
        (Input, sureness) if is_instruction && sureness != Sureness::Other => true,
        (Prompt, Sureness::Other | Sureness::Chosen) => is_instruction && !question.covers(cell),
        // A prompt may have been made from the other columns.
        (holds, _) => holds == Input && !question.covers(cell),
    })?;
    let is_rival = |cell: &&Cell<'_>| {
        let is_apart = |own: &Cell<'_>| !own.covers(cell) && !cell.covers(own);
        cell.value.text().is_some() && is_apart(&question) && input.iter().all(is_apart)
    };
    if question.sureness != Sureness::Chosen
        && let Some(rival) = row.left(&[Prompt, Instruction]).find(is_rival)
    {
        return Err(question.rivalled_by(rival));
    }
    if let Some(Cell { name, value, .. }) = input {
        // The two are joined as LLaMA-Factory joins them.
        question.value = match (text(question.value, &question.name)?, text(value, &name)?) {
            (instruction, input) if instruction.is_empty() => Data::Text(input),
            (instruction, input) => format!("{instruction}\n{input}").into(),
        };
    }
    messages.push(said(Role::User, question)?);
    Ok(messages)
}

fn history(items: Vec<Data<'_>>) -> Result<Vec<Message<'_>>> {
    if let [Data::Object(_), ..] = items[..] {
        return messages::read(items.into(), "history");
    }
    let not_pairs = || refused("`history` must be a list of pairs, each a question and its answer");
    let mut messages = Vec::new();
    for pair in items {
        let Data::List(pair) = pair else { return Err(not_pairs()) };
        let [question, answer] = pair.try_into().map_err(|_| not_pairs())?;
        messages.push(Message::new(Role::User, text(question, "history")?));
        messages.push(Message::new(Role::Assistant, text(answer, "history")?));
    }
    Ok(messages)
}

/// The messages that `cell` spells as JSON text, if it does.
fn spelt_in(cell: &Cell<'_>) -> Option<Vec<Message<'static>>> {
    let json = cell.value.text().filter(|text| text.trim_start().starts_with('['))?;
    messages::read(json.to_owned().into(), &cell.name).ok().filter(|all| !all.is_empty())
}

/// The row's prompt, followed by each of `answers`.
///
/// A user may well send the JSON of some messages, or ask for it. So a text is read as messages only
/// if the rest of the row agrees: the other side is such JSON too, or the text repeats the prompt.
fn completed<'a>(answers: Vec<Cell<'a>>, row: &mut RowCells<'a>) -> Result<Vec<Sample<'a>>> {
    let spelt: Option<Vec<_>> = answers.iter().map(spelt_in).collect();
    let cell = match row.take(&[Prompt, Conversations, Instruction])? {
        None => row.take(&[Input, Dialogue])?,
        cell => cell,
    };
    let (prompt, is_json) = match cell {
        None => (Vec::new(), true),
        Some(cell)
            if matches!(cell.value, Data::List(_) | Data::Object(_))
                || matches!(cell.holds, Conversations | Dialogue) =>
        {
            let is_json = cell.value.text().is_some();
            (messages::read(cell.value, &cell.name)?, is_json)
        }
        Some(cell) => match spelt.as_ref().and_then(|_| spelt_in(&cell)) {
            Some(prompt) => (prompt, true),
            None => (asked(cell, row)?, false),
        },
    };
    let repeats = |answer: &Vec<Message<'_>>| len_of_repeated(&prompt, answer).is_some();
    let mut spelt = spelt.filter(|all| is_json || all.iter().all(repeats)).into_iter().flatten();
    let samples = answers.into_iter().map(|cell| {
        let name = cell.name.clone();
        let answer = match (spelt.next(), &cell.value) {
            (Some(answer), _) => answer,
            (None, Data::List(_) | Data::Object(_)) => messages::read(cell.value, &name)?,
            (None, _) => vec![answered(cell, row)?],
        };
        joined(&prompt, answer, &name)
    });
    samples.collect()
}

/// `prompt`, followed by the column `name`. Some data sets repeat the prompt in that column.
fn joined<'a>(prompt: &[Message<'a>], answer: Vec<Message<'a>>, name: &str) -> Result<Sample<'a>> {
    if let Some(prompt_len) = len_of_repeated(prompt, &answer) {
        let system = prompt.iter().take(1).filter(|first| first.role.is_system());
        return system
            .into_iter()
            .try_fold(Sample { messages: answer, prompt_len }, Sample::opened_by);
    }
    let starts_anew =
        answer.first().is_some_and(|first| first.role.is_system() || first.role == Role::User);
    match prompt.last() {
        None if !starts_anew => Err(missing("prompt")),
        Some(last) if starts_anew && last.role == Role::User => Err(refused(format!(
            "`{name}` starts a conversation that does not repeat the prompt; remove the prompt's \
             column, or keep only the answer in `{name}`"
        ))),
        _ => Ok(Sample {
            messages: prompt.iter().cloned().chain(answer).collect(),
            prompt_len: prompt.len(),
        }),
    }
}

/// How many messages of `answer` lead up to the end of `prompt`, if it repeats that. A prompt that
/// is a single question may be any question of the conversation.
fn len_of_repeated(prompt: &[Message<'_>], answer: &[Message<'_>]) -> Option<usize> {
    let is_same = |a: &Message<'_>, b: &Message<'_>| {
        a.role == b.role && a.content.texts().map(str::trim).eq(b.content.texts().map(str::trim))
    };
    let after_system = |all: &[Message<'_>]| all.iter().take_while(|m| m.role.is_system()).count();
    match &prompt[after_system(prompt)..] {
        _ if answer.first().is_none_or(|first| first.role == Role::Assistant) => None,
        [] => None,
        [question] => answer.iter().rposition(|m| is_same(m, question)).map(|at| at + 1),
        turns => {
            let start = after_system(answer);
            let repeated = answer.get(start..start + turns.len())?;
            turns.iter().zip(repeated).all(|(a, b)| is_same(a, b)).then_some(start + turns.len())
        }
    }
}

/// Whatever both sides of a pair start with is their prompt.
fn with_shared_prompt(mut pair: Vec<Sample<'_>>) -> Vec<Sample<'_>> {
    let before_last = |side: usize| pair[side].messages.split_last().map_or(&[][..], |all| all.1);
    let shared = before_last(0).iter().zip(before_last(1)).take_while(|(a, b)| a == b).count();
    pair.iter_mut().for_each(|sample| sample.prompt_len = sample.prompt_len.max(shared));
    pair
}
