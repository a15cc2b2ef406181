//! Recognizes how a row holds its conversation, and reads it.

use super::messages;
use crate::chat::choices::Layout;
use crate::chat::data::Data;
use crate::chat::roles::{is_assistant, is_system, role};
use crate::error::{Error, Result, refused};

pub(crate) const DEFAULT_COLUMN: &str = "messages";

/// TRL's name for the column with a row's own variables for the template.
pub(super) const VARIABLES_COLUMN: &str = "chat_template_kwargs";

/// Every other column that may be read. Those that are sure to have text or messages come first.
pub(super) const COLUMNS: [&str; 11] = [
    "conversations",
    "instruction",
    "prompt",
    "chosen",
    "rejected",
    "completion",
    "output",
    "input",
    "system",
    "history",
    VARIABLES_COLUMN,
];

/// A conversation, and how many of its messages are a prompt that is not trained on.
pub(super) struct Sample<'a> {
    pub messages: Vec<Data<'a>>,
    pub prompt_len: usize,
}

impl Layout {
    /// The layout of a row with the columns that pass `has`. `column` is the one that was asked for.
    pub(super) fn detect(column: &str, has: impl Fn(&str) -> bool) -> Option<Self> {
        let is_pair = has("chosen") && has("rejected");
        let may_be_any = [DEFAULT_COLUMN, "prompt", "instruction"].contains(&column);
        Some(match column {
            "prompt" | "completion" if has("prompt") && has("completion") => Self::Completion,
            "chosen" | "rejected" if has(column) => Self::Completion,
            "instruction" | "output" if has("instruction") && has("output") => Self::Alpaca,
            "prompt" | "instruction" if is_pair => Self::Preference,
            _ if has(column) => Self::Messages,
            _ if !may_be_any => return None,
            _ if is_pair => Self::Preference,
            _ if has("conversations") => Self::Messages,
            _ if has("instruction") => Self::Alpaca,
            _ if has("prompt") || has("completion") => Self::Completion,
            _ => return None,
        })
    }

    /// The conversation in `row`, and a second one for a preference pair.
    pub(super) fn read<'a>(
        self,
        column: &str,
        row: &mut Data<'a>,
    ) -> Result<(Sample<'a>, Option<Sample<'a>>)> {
        let system = optional(row, "system").map(|text| message("system", text, "system"));
        let system = system.transpose()?;
        let whole = |messages| Sample { messages, prompt_len: 0 };
        let (first, second) = match self {
            Self::Messages => (whole(conversation(row, column)?), None),
            Self::Alpaca => {
                let mut messages = alpaca_prompt(row)?;
                messages.push(message("assistant", required(row, "output")?, "output")?);
                (whole(messages), None)
            }
            Self::Completion => {
                let name =
                    if ["chosen", "rejected"].contains(&column) { column } else { "completion" };
                (completed(prompt(row)?, row, name)?, None)
            }
            Self::Preference => {
                let prompt = prompt(row)?;
                let mut pair = [
                    completed(prompt.clone(), row, "chosen")?,
                    completed(prompt, row, "rejected")?,
                ];
                // Whatever both conversations start with is their prompt.
                let [chosen, rejected] = pair
                    .each_ref()
                    .map(|sample| sample.messages.split_last().map_or(&[][..], |all| all.1));
                let shared = chosen.iter().zip(rejected).take_while(|(a, b)| a == b).count();
                pair.iter_mut()
                    .for_each(|sample| sample.prompt_len = sample.prompt_len.max(shared));
                let [chosen, rejected] = pair;
                (chosen, Some(rejected))
            }
        };
        let second = second.map(|sample| sample.opened_by(system.clone()));
        Ok((first.opened_by(system), second))
    }
}

impl<'a> Sample<'a> {
    /// Puts `system` first, unless the conversation is empty or starts with a system prompt.
    fn opened_by(mut self, system: Option<Data<'a>>) -> Self {
        if let Some(system) = system
            && self.messages.first().is_some_and(|first| !is_system(first))
        {
            self.messages.insert(0, system);
            self.prompt_len += 1;
        }
        self
    }
}

fn missing(name: &str) -> Error {
    refused(format!(
        "`{name}` is missing or null; drop such rows, or give the right column that name"
    ))
}

fn required<'a>(row: &mut Data<'a>, name: &str) -> Result<Data<'a>> {
    row.take(name).ok_or_else(|| missing(name))
}

/// The column `name`, unless it is missing, null or empty.
fn optional<'a>(row: &mut Data<'a>, name: &str) -> Option<Data<'a>> {
    row.take(name).filter(|value| value.text() != Some(""))
}

/// A message whose text comes from the column `name`.
fn message<'a>(role: &'static str, text: Data<'a>, name: &str) -> Result<Data<'a>> {
    match text {
        Data::Text(text) => Ok(Data::message(role, text)),
        other => Err(refused(format!("`{name}` has {}; it must have text there", other.kind()))),
    }
}

fn conversation<'a>(row: &mut Data<'a>, column: &str) -> Result<Vec<Data<'a>>> {
    let is_sharegpts_name =
        column == DEFAULT_COLUMN && row.get(column).is_none() && row.get("conversations").is_some();
    let name = if is_sharegpts_name { "conversations" } else { column };
    messages::read(required(row, name)?, name)
}

fn alpaca_prompt<'a>(row: &mut Data<'a>) -> Result<Vec<Data<'a>>> {
    let mut messages = Vec::new();
    let not_pairs = || refused("`history` must be a list of pairs, each a question and its answer");
    let history = optional(row, "history")
        .map_or(Ok(Vec::new().into()), |h| messages::parsed(h, "`history`"))?;
    let Data::List(history) = history else { return Err(not_pairs()) };
    for pair in history {
        let Data::List(pair) = pair else { return Err(not_pairs()) };
        let [question, answer] = pair.try_into().map_err(|_| not_pairs())?;
        messages.extend([
            message("user", question, "history")?,
            message("assistant", answer, "history")?,
        ]);
    }
    // The two are joined as LLaMA-Factory joins them.
    let question = match (required(row, "instruction")?, optional(row, "input")) {
        (Data::Text(instruction), Some(input)) if instruction.is_empty() => {
            message("user", input, "input")
        }
        (Data::Text(instruction), Some(Data::Text(input))) => {
            Ok(Data::message("user", format!("{instruction}\n{input}")))
        }
        (Data::Text(_), Some(input)) => message("user", input, "input"),
        (instruction, _) => message("user", instruction, "instruction"),
    };
    messages.push(question?);
    Ok(messages)
}

/// The messages before a completion. There are none if the row has no prompt.
fn prompt<'a>(row: &mut Data<'a>) -> Result<Vec<Data<'a>>> {
    match row.take("prompt") {
        Some(prompt) => messages::read_or_say("user", prompt, "prompt"),
        None if row.get("conversations").is_some() => conversation(row, "conversations"),
        None if row.get("instruction").is_some() => alpaca_prompt(row),
        None => Ok(Vec::new()),
    }
}

/// `prompt`, followed by the column `name`. Some data sets repeat the prompt in that column.
fn completed<'a>(mut prompt: Vec<Data<'a>>, row: &mut Data<'a>, name: &str) -> Result<Sample<'a>> {
    let completion = messages::read_or_say("assistant", required(row, name)?, name)?;
    if let Some(prompt_len) = len_of_repeated(&prompt, &completion) {
        let system = prompt.into_iter().next().filter(is_system);
        return Ok(Sample { messages: completion, prompt_len }.opened_by(system));
    }
    let starts_anew =
        completion.first().is_some_and(|first| is_system(first) || role(first) == "user");
    match prompt.last() {
        None if !starts_anew => return Err(missing("prompt")),
        Some(last) if starts_anew && role(last) == "user" => {
            return Err(refused(format!(
                "`{name}` starts a conversation that does not repeat the prompt; remove the prompt's \
                 column, or keep only the answer in `{name}`"
            )));
        }
        _ => {}
    }
    let prompt_len = prompt.len();
    prompt.extend(completion);
    Ok(Sample { messages: prompt, prompt_len })
}

/// How many messages of `completion` lead up to the end of `prompt`, if it repeats that. A prompt that
/// is a single question may be any question of the conversation.
fn len_of_repeated(prompt: &[Data<'_>], completion: &[Data<'_>]) -> Option<usize> {
    let is_same = |a: &Data<'_>, b: &Data<'_>| {
        let contents = [a, b].map(|message| message.get("content"));
        let texts = contents.map(|content| content.and_then(Data::text).map(str::trim));
        role(a) == role(b)
            && (contents[0] == contents[1] || texts[0].is_some() && texts[0] == texts[1])
    };
    let after_system = |messages: &[Data<'_>]| messages.iter().take_while(|m| is_system(m)).count();
    match &prompt[after_system(prompt)..] {
        _ if completion.first().is_none_or(is_assistant) => None,
        [] => None,
        [question] => completion.iter().rposition(|m| is_same(m, question)).map(|at| at + 1),
        turns => {
            let start = after_system(completion);
            let repeated = completion.get(start..start + turns.len())?;
            turns.iter().zip(repeated).all(|(a, b)| is_same(a, b)).then_some(start + turns.len())
        }
    }
}
