//! Tells what each column of a row holds, from its name.

use std::borrow::Cow;

use super::flags;
use super::spelling::folded;
use crate::chat::data::Data;
use crate::error::naming::Naming;
use crate::error::{Error, Result, excerpt, refused};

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

    /// Whether a column that the user has named for this keeps one that holds `other` from being read.
    fn replaces(self, other: Self) -> bool {
        use Holds::{
            Chosen, Completion, Conversations, Dialogue, Instruction, Messages, Output, Prompt,
            Rejected,
        };
        match (self, other) {
            (Instruction | Prompt, Instruction | Prompt | Messages | Conversations | Dialogue) => {
                true
            }
            (Completion | Output, Completion | Output | Messages | Chosen | Rejected) => true,
            (Chosen | Rejected | Conversations, Messages) => true,
            _ => self == other,
        }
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
    /// The other columns that the user has named, each with what it holds.
    renamed: Vec<(Holds, String)>,
}

/// Some of the columns that the user has named, with one bit for each.
pub(crate) type NamedSet = u32;

impl Names {
    pub fn new(column: Option<&str>) -> Self {
        Self { column: column.unwrap_or(DEFAULT_COLUMN).into(), renamed: Vec::new() }
    }

    pub fn set(&mut self, holds: Holds, name: String) {
        self.renamed.retain(|known| known.0 != holds);
        self.renamed.push((holds, name));
    }

    /// Reads the column `name` as if it were named `usual`.
    pub fn rename(&mut self, usual: &str, name: &str, naming: Naming) -> Result<()> {
        let (option, shown) = (naming.option("columns"), excerpt(usual.as_bytes()));
        let Some((holds, _)) = Holds::by_name(usual) else {
            let known = Vec::from_iter(NAMES.iter().map(|known| known.1[0])).join(", ");
            return Err(refused(format!(
                "{option} has {shown} in place of a usual name; give one of {known} or label, and \
                 then your column's name"
            )));
        };
        if self.renamed.iter().any(|known| known.0 == holds || known.1 == name) {
            return Err(refused(format!("{option} names {shown} or its column twice; keep one")));
        }
        self.set(holds, name.into());
        Ok(())
    }

    /// The names that the user has given, apart from that of the chosen column.
    pub fn renamed(&self) -> impl Iterator<Item = &str> {
        self.renamed.iter().map(|(_, name)| &**name)
    }

    /// Those of [`Self::renamed`] that are among `names`.
    pub fn found_in<'a>(&self, names: impl Iterator<Item = &'a str>) -> NamedSet {
        let place = |name| self.renamed().position(|given| sureness(name, given).is_some());
        names.filter_map(place).fold(0, |found, at| found | 1 << at)
    }

    /// The first of [`Self::renamed`] that is not in `found`.
    pub fn first_missing(&self, found: NamedSet) -> Option<&str> {
        self.renamed().nth(found.trailing_ones() as usize)
    }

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
        let renamed = |(holds, given): &(Holds, String)| Some((*holds, sureness(name, given)?));
        if let Some(meaning) = self.renamed.iter().find_map(renamed) {
            return Some(meaning);
        }
        let is_replaced = |holds| self.renamed.iter().any(|known| known.0.replaces(holds));
        match sureness(name, &self.column) {
            Some(_) if self.column == DEFAULT_COLUMN && is_replaced(Holds::Messages) => None,
            Some(sureness) => Some((self.chosen(), sureness)),
            None => Holds::by_name(name)
                .filter(|&(holds, _)| holds != Holds::Messages && !is_replaced(holds)),
        }
    }
}

/// How sure it is that the column `name` is the one that the user has given as `given`.
fn sureness(name: &str, given: &str) -> Option<Sureness> {
    match name == given {
        true => Some(Sureness::Chosen),
        false => (folded(name) == folded(given)).then_some(Sureness::Folded),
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
