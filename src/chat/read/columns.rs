//! Tells what each column of a row holds, from its name.

use std::borrow::Cow;

use super::flags;
use super::spelling::folded;
use crate::chat::data::Data;
use crate::error::{Error, Result, refused};

pub(crate) const DEFAULT_COLUMN: &str = "messages";

/// What a column holds. Those that are sure to have text or messages come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holds {
    Messages,
    Conversations,
    Instruction,
    Prompt,
    Chosen,
    Rejected,
    Completion,
    Output,
    /// Messages, under a name that other things have too.
    Dialogue,
    Input,
    System,
    History,
    /// The reasoning and the calls of an answer that is a text.
    Reasoning,
    Calls,
    Tools,
    Variables,
    Flag(&'static str),
}

/// The usual name of each column, and then its other names.
const NAMES: [(Holds, &[&str]); 16] = [
    (Holds::Messages, &[DEFAULT_COLUMN]),
    (Holds::Conversations, &["conversations"]),
    (Holds::Instruction, &["instruction"]),
    (Holds::Prompt, &["prompt", "question", "query", "problem"]),
    (Holds::Chosen, &["chosen", "chosen_messages", "chosen_response"]),
    (Holds::Rejected, &["rejected", "rejected_messages", "rejected_response"]),
    (Holds::Completion, &["completion", "response", "answer", "solution"]),
    (Holds::Output, &["output"]),
    (Holds::Dialogue, &["conversation", "dialogue", "dialog", "chat"]),
    (Holds::Input, &["input", "context"]),
    (
        Holds::System,
        &["system", "system_prompt", "systemprompt", "system_message", "system_instruction"],
    ),
    (Holds::History, &["history"]),
    (Holds::Reasoning, &["reasoning", "reasoning_content", "thinking", "thought", "complex_cot"]),
    (Holds::Calls, &["tool_calls", "function_call"]),
    (Holds::Tools, &["tools", "functions", "available_tools"]),
    (Holds::Variables, &["chat_template_kwargs"]),
];

/// How sure a name is. Of two columns that could hold one thing, the surer does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sureness {
    Chosen,
    Usual,
    /// In another case, or with stray spaces.
    Folded,
    Other,
}

impl Holds {
    fn by_name(name: &str) -> Option<(Self, Sureness)> {
        let folded = folded(name);
        let Some((holds, names)) = NAMES.iter().find(|(_, names)| names.contains(&&*folded)) else {
            return Some((Self::Flag(flags::of_row(&folded)?), Sureness::Usual));
        };
        let usual = if name == names[0] { Sureness::Usual } else { Sureness::Folded };
        Some((*holds, if folded == names[0] { usual } else { Sureness::Other }))
    }

    pub fn usual_name(self) -> &'static str {
        match self {
            Self::Flag(name) => name,
            _ => NAMES.iter().find(|known| known.0 == self).map_or("", |known| known.1[0]),
        }
    }
}

/// The names of the columns that the user may choose.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub column: String,
    pub tools: Option<String>,
}

impl Names {
    /// What the chosen column holds.
    pub fn chosen(&self) -> Holds {
        use Holds::{Chosen, Completion, Instruction, Output, Prompt, Rejected};
        match Holds::by_name(&self.column) {
            Some((holds @ (Instruction | Prompt | Chosen | Rejected | Completion | Output), _)) => {
                holds
            }
            _ => Holds::Messages,
        }
    }

    /// What the column `name` holds, if it is one that is read.
    pub fn meaning(&self, name: &str) -> Option<(Holds, Sureness)> {
        let as_chosen = |chosen: &str| match name == chosen {
            true => Some(Sureness::Chosen),
            false => (folded(name) == folded(chosen)).then_some(Sureness::Folded),
        };
        if let Some(sureness) = as_chosen(&self.column) {
            return Some((self.chosen(), sureness));
        } else if let Some(sureness) = self.tools.as_deref().and_then(as_chosen) {
            return Some((Holds::Tools, sureness));
        }
        let is_replaced =
            |holds| holds == Holds::Messages || holds == Holds::Tools && self.tools.is_some();
        Holds::by_name(name).filter(|&(holds, _)| !is_replaced(holds))
    }

    /// Whether one of `names` is the column of tools.
    pub fn have_tools<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        names.any(|name| matches!(self.meaning(name), Some((Holds::Tools, _))))
    }
}

/// One column of one row.
pub(crate) struct Cell<'a> {
    pub holds: Holds,
    pub sureness: Sureness,
    pub name: Cow<'a, str>,
    pub value: Data<'a>,
}

impl Cell<'_> {
    fn is_empty(&self) -> bool {
        self.value.text() == Some("") || matches!(&self.value, Data::List(all) if all.is_empty())
    }

    pub fn rivalled_by(&self, other: &Cell<'_>) -> Error {
        refused(format!(
            "the columns {:?} and {:?} could each be the `{}`; remove one, join them, or name the \
             right one as the column to read",
            self.name,
            other.name,
            self.holds.usual_name()
        ))
    }

    /// Whether `other` says nothing that this does not.
    pub fn covers(&self, other: &Cell<'_>) -> bool {
        let texts = self.value.text().zip(other.value.text());
        self.value == other.value || texts.is_some_and(|(own, other)| own.contains(other.trim()))
    }
}

/// The columns of a row that are read, and are not null.
pub(crate) struct RowCells<'a> {
    cells: Vec<Cell<'a>>,
}

impl<'a> RowCells<'a> {
    /// Takes those columns out of `row`.
    pub fn taken_from(row: &mut Data<'a>, names: &Names) -> Self {
        let fields = if let Data::Object(fields) = row { &mut fields[..] } else { &mut [] };
        let cells =
            fields.iter_mut().filter(|field| !field.1.is_null()).filter_map(|(name, value)| {
                let (holds, sureness) = names.meaning(name)?;
                Some(Cell { holds, sureness, name: name.clone(), value: std::mem::take(value) })
            });
        Self { cells: cells.collect() }
    }

    pub fn has(&self, holds: Holds) -> bool {
        self.cells.iter().any(|cell| cell.holds == holds)
    }

    /// The columns that are left, hold any of `wanted`, and are not empty.
    pub fn left(&self, wanted: &[Holds]) -> impl Iterator<Item = &Cell<'a>> {
        self.cells.iter().filter(|cell| wanted.contains(&cell.holds) && !cell.is_empty())
    }

    pub fn flags(&self) -> impl Iterator<Item = (&'static str, &Data<'a>)> {
        self.cells.iter().filter_map(|cell| match cell.holds {
            Holds::Flag(name) => Some((name, &cell.value)),
            _ => None,
        })
    }

    /// The surest column that holds any of `wanted`. If two are as sure, the order of `wanted` decides.
    pub fn take(&mut self, wanted: &[Holds]) -> Result<Option<Cell<'a>>> {
        let rank = |cell: &Cell<'_>| {
            let place = wanted.iter().position(|holds| *holds == cell.holds)?;
            Some((cell.sureness == Sureness::Other, place, cell.sureness))
        };
        let best = self.cells.iter().filter_map(rank).min();
        one_of(self.cells.extract_if(.., |cell| best.is_some() && rank(cell) == best))
    }

    /// The column that passes `is_wanted`, unless it is empty. However sure their names are, no two
    /// may differ, since one of them would be lost.
    pub fn take_only(&mut self, is_wanted: impl Fn(&Cell<'_>) -> bool) -> Result<Option<Cell<'a>>> {
        one_of(self.cells.extract_if(.., |cell| is_wanted(cell) && !cell.is_empty()))
    }

    pub fn take_optional(&mut self, holds: Holds) -> Result<Option<Cell<'a>>> {
        self.take_only(|cell| cell.holds == holds)
    }
}

/// The cell that covers the others, as a solution covers its final answer.
fn one_of<'a>(mut cells: impl Iterator<Item = Cell<'a>>) -> Result<Option<Cell<'a>>> {
    cells.try_fold(None, |kept: Option<Cell<'a>>, cell| match kept {
        Some(kept) if kept.covers(&cell) => Ok(Some(kept)),
        Some(kept) if !cell.covers(&kept) => Err(kept.rivalled_by(&cell)),
        _ => Ok(Some(cell)),
    })
}
