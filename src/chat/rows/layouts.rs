//! Recognizes how a row holds its conversation, and reads it.

use super::messages::{self, is_sharegpt};
use crate::chat::choices::Layout;
use crate::chat::data::Data;
use crate::chat::turns::is_assistant;
use crate::error::{Error, Result, refused};

pub(crate) const DEFAULT_COLUMN: &str = "messages";

/// Every other column that may be read. Those that are sure to have text or messages come first.
pub(super) const COLUMNS: [&str; 10] = [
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
        let whole = |messages| Sample { messages, prompt_len: 0 };
        Ok(match self {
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
        })
    }
}

fn missing(name: &str) -> Error {
    refused(format!("`{name}` is missing or null; drop such rows, or name the right column"))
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

fn system_prompt<'a>(row: &mut Data<'a>) -> Result<Option<Data<'a>>> {
    optional(row, "system").map(|text| message("system", text, "system")).transpose()
}

/// A column of messages. ShareGPT keeps a system prompt in a column of its own.
fn conversation<'a>(row: &mut Data<'a>, column: &str) -> Result<Vec<Data<'a>>> {
    let is_sharegpts_name =
        column == DEFAULT_COLUMN && row.get(column).is_none() && row.get("conversations").is_some();
    let name = if is_sharegpts_name { "conversations" } else { column };
    let value = required(row, name)?;
    let system = if is_sharegpt(&value) { system_prompt(row)? } else { None };
    let mut messages = messages::read(value, name)?;
    if messages
        .first()
        .is_some_and(|first| first.get("role").and_then(Data::text) != Some("system"))
    {
        messages.splice(..0, system);
    }
    Ok(messages)
}

fn alpaca_prompt<'a>(row: &mut Data<'a>) -> Result<Vec<Data<'a>>> {
    let mut messages = Vec::from_iter(system_prompt(row)?);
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
        Some(Data::Text(text)) => {
            Ok(system_prompt(row)?.into_iter().chain([Data::message("user", text)]).collect())
        }
        Some(messages) => messages::read(messages, "prompt"),
        None if row.get("conversations").is_some() => conversation(row, "conversations"),
        None if row.get("instruction").is_some() => alpaca_prompt(row),
        None => Ok(Vec::new()),
    }
}

/// `prompt`, followed by the column `name`. Some data sets repeat the prompt in that column.
fn completed<'a>(mut prompt: Vec<Data<'a>>, row: &mut Data<'a>, name: &str) -> Result<Sample<'a>> {
    let completion = match required(row, name)? {
        Data::Text(text) => vec![Data::message("assistant", text)],
        messages => messages::read(messages, name)?,
    };
    let said =
        |message: &'_ Data<'a>| (message.get("role").cloned(), message.get("content").cloned());
    let starts_with_answer = completion.first().is_none_or(is_assistant);
    let repeated = prompt
        .last()
        .filter(|_| !starts_with_answer)
        .and_then(|last| completion.iter().rposition(|message| said(message) == said(last)));
    match repeated {
        Some(at) => Ok(Sample { messages: completion, prompt_len: at + 1 }),
        None if prompt.is_empty() && starts_with_answer => Err(missing("prompt")),
        None => {
            let prompt_len = prompt.len();
            prompt.extend(completion);
            Ok(Sample { messages: prompt, prompt_len })
        }
    }
}
