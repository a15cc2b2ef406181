//! One split step as two table-driven passes over a text, with no branch and no backtracking. Such
//! a pair of automata is known as a bimachine.
//!
//! The first pass goes from right to left. Its *state* at a position is the outcome there of each
//! node that takes a character. From that follows which way each fork of the regex must go. Those
//! choices are the position's *column*.
//!
//! The second pass goes from left to right, and follows the choices. Its *row* is the node that the
//! current match has reached. It never meets a dead end, since the first pass has seen what is
//! ahead. So a step takes linear time, even with look-ahead and possessive repeats.

use rustc_hash::FxHashMap;

use super::classes::Classes;
use super::program::{FAILURE, Node, Outcome, RegexProgram, SUCCESS};
use crate::definition::Delimiter;
use crate::error::Result;
use crate::sys::interrupt::{self, STRETCH};

/// A character's flag that says that a part starts with it.
pub(super) const STARTS: u8 = 1;
/// A character's flag that says that it is in no piece.
pub(super) const DROPPED: u8 = 2;

/// The state at the end of a text.
pub(super) const END: u32 = 0;
/// The row after a character that is in no match.
pub(super) const GAP: u16 = 0;

/// The limit on the entries of each table.
const MAX_ENTRIES: usize = 1 << 20;
/// The limit on the number of states times the number of nodes. It bounds the time to compile.
const MAX_OUTCOMES: usize = 1 << 23;

/// One step to the left, from a position to the character before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Leftward {
    /// The state at that character, as an offset into [`Machine::leftward`].
    pub state: u32,
    /// The column of the position that was left, as an offset into [`Machine::rightward`].
    pub column: u32,
}

/// One step to the right, over a character.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Rightward {
    pub row: u16,
    pub flags: u8,
}

pub(crate) struct Machine {
    pub(super) classes: Classes,
    /// For each state, two entries for each class. The second is for when an earlier step has
    /// started a part at the position that is left.
    pub(super) leftward: Vec<Leftward>,
    /// For each column, one entry for each row.
    pub(super) rightward: Vec<Rightward>,
    /// For each class, the rows that a match can have after a last character of that class.
    pub(super) last_rows: Vec<Vec<u16>>,
    /// For each class, whether any node takes it into a match, and does not only look at it.
    pub(super) is_taken: Vec<bool>,
}

impl Machine {
    /// Returns `None` if the regex has no [`RegexProgram`], or if the tables would be too large. If there
    /// is a `mark`, the regex sees each space as that character.
    pub fn compile(step: &Delimiter, mark: Option<char>) -> Option<Self> {
        let program = RegexProgram::compile(&step.regex)?;
        let classes = Classes::of(&program.sets, mark)?;
        let (leftward, rightward, last_rows) =
            MachineBuilder::new(step, &program, &classes).build()?;
        let is_taken = |class| {
            program.nodes.iter().zip(&program.only_looks).any(|(node, &only_looks)| {
                !only_looks && matches!(*node, Node::Take { set, .. } if classes.is_in(class, set))
            })
        };
        let is_taken = (0..classes.count()).map(is_taken).collect();
        Some(Self { classes, leftward, rightward, last_rows, is_taken })
    }

    #[inline(always)]
    pub(super) fn left(&self, state: u32, class: u8, starts_part: bool) -> Leftward {
        self.leftward[state as usize + (2 * usize::from(class) + usize::from(starts_part))]
    }

    #[inline(always)]
    pub(super) fn right(&self, column: u32, row: u16) -> Rightward {
        self.rightward[column as usize + usize::from(row)]
    }

    pub(super) fn states(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.leftward.len() as u32).step_by(2 * self.classes.count())
    }

    /// Splits each part of `text` further. `flags` has one entry for each character, and gains
    /// those of this step. `columns` is working memory, with one entry more.
    pub(super) fn run(&self, text: &[char], flags: &mut [u8], columns: &mut [u32]) -> Result<()> {
        let (mut state, mut starts_part) = (END, false);
        let stretches = text.chunks(STRETCH).zip(flags.chunks(STRETCH));
        for ((text, flags), columns) in stretches.zip(columns[1..].chunks_mut(STRETCH)).rev() {
            interrupt::poll(text.len())?;
            for ((&character, flags), column) in text.iter().zip(flags).zip(columns).rev() {
                let step = self.left(state, self.classes.of_character(character), starts_part);
                (state, *column, starts_part) = (step.state, step.column, flags & STARTS != 0);
            }
        }
        columns[0] = self.left(state, 0, true).column;

        let mut row = GAP;
        for (flags, columns) in flags.chunks_mut(STRETCH).zip(columns.chunks(STRETCH)) {
            interrupt::poll(flags.len())?;
            for (flags, &column) in flags.iter_mut().zip(columns) {
                let step = self.right(column, row);
                (row, *flags) = (step.row, *flags | step.flags);
            }
        }
        Ok(())
    }
}

/// The `Take` nodes that do not simply fail at a position, each with its outcome.
type State = Vec<(u16, Outcome)>;

struct MachineBuilder<'a> {
    step: &'a Delimiter,
    program: &'a RegexProgram,
    classes: &'a Classes,
    /// The node of each row after [`GAP`], and the row of each such node.
    nodes_of_rows: Vec<usize>,
    rows_of_nodes: Vec<u16>,
    /// The nodes whose outcomes decide a column: the entry, and the first branch of each fork.
    deciding: Vec<usize>,
    states: Vec<State>,
    state_offsets: FxHashMap<State, u32>,
    column_offsets: FxHashMap<Vec<bool>, u32>,
    rightward: Vec<Rightward>,
}

impl<'a> MachineBuilder<'a> {
    fn new(step: &'a Delimiter, program: &'a RegexProgram, classes: &'a Classes) -> Self {
        let (mut nodes_of_rows, mut rows_of_nodes) = (Vec::new(), vec![GAP; program.nodes.len()]);
        let mut deciding = vec![program.entry];
        for (&node, _) in program.nodes.iter().zip(&program.only_looks).filter(|(_, only)| !**only)
        {
            match node {
                Node::Take { next, .. } if rows_of_nodes[next] == GAP => {
                    nodes_of_rows.push(next);
                    rows_of_nodes[next] = nodes_of_rows.len() as u16;
                }
                Node::Fork { first, .. } => deciding.push(first),
                _ => {}
            }
        }
        Self {
            step,
            program,
            classes,
            nodes_of_rows,
            rows_of_nodes,
            deciding,
            states: vec![State::new()],
            state_offsets: FxHashMap::from_iter([(State::new(), END)]),
            column_offsets: FxHashMap::default(),
            rightward: Vec::new(),
        }
    }

    #[allow(clippy::type_complexity, reason = "these are the fields of `Machine`")]
    fn build(mut self) -> Option<(Vec<Leftward>, Vec<Rightward>, Vec<Vec<u16>>)> {
        let Self { program, classes, .. } = self;
        let nodes = || program.nodes.iter().copied().enumerate();
        let takers_of = |class: usize| {
            let taker = |(index, node)| match node {
                Node::Take { set, next } if classes.is_in(class, set) => Some((index as u16, next)),
                _ => None,
            };
            nodes().filter_map(taker).collect::<Vec<_>>()
        };
        let takers: Vec<_> = (0..classes.count()).map(takers_of).collect();
        let looks_behind = nodes().any(|(_, node)| matches!(node, Node::Behind { .. }));

        let (mut leftward, mut last_rows) = (Vec::<Leftward>::new(), Vec::new());
        let (mut outcomes, mut work) = (vec![FAILURE; program.nodes.len()], 0);
        let mut done = 0;
        while let Some(state) = self.states.get(done) {
            outcomes.fill(FAILURE);
            state.iter().for_each(|&(node, outcome)| outcomes[usize::from(node)] = outcome);
            program.evaluate(&mut outcomes, |_| false);
            let first_column = self.column(&outcomes, true);
            let mut column = self.column(&outcomes, false);
            for (class, takers) in takers.iter().enumerate() {
                if looks_behind {
                    program.evaluate(&mut outcomes, |set| classes.is_in(class, set));
                    column = self.column(&outcomes, false);
                    work += outcomes.len();
                }
                let taken = takers.iter().map(|&(node, next)| (node, outcomes[next]));
                let state = self.state(taken.filter(|&(_, outcome)| outcome != FAILURE).collect());
                leftward.push(Leftward { state, column });
                // The character before the start of a part is the last of another part.
                leftward.push(Leftward { state: leftward[2 * class].state, column: first_column });
                if done == 0 {
                    let goes_on = |&&(node, next): &&(u16, usize)| {
                        outcomes[next] == SUCCESS && !program.only_looks[usize::from(node)]
                    };
                    let rows = takers.iter().filter(goes_on).map(|t| self.rows_of_nodes[t.1]);
                    last_rows.push(rows.collect());
                }
            }
            (done, work) = (done + 1, work + outcomes.len());
            if work > MAX_OUTCOMES || leftward.len().max(self.rightward.len()) > MAX_ENTRIES {
                return None;
            }
        }
        Some((leftward, self.rightward, last_rows))
    }

    fn state(&mut self, state: State) -> u32 {
        *self.state_offsets.entry(state).or_insert_with_key(|state| {
            self.states.push(state.clone());
            ((self.states.len() - 1) * 2 * self.classes.count()) as u32
        })
    }

    /// The column of a position with these outcomes. At the start of a part, every row starts anew.
    fn column(&mut self, outcomes: &[Outcome], starts_part: bool) -> u32 {
        let choices = self.deciding.iter().map(|&node| outcomes[node] == SUCCESS);
        let key: Vec<_> = choices.chain([starts_part]).collect();
        if let Some(&offset) = self.column_offsets.get(&key) {
            return offset;
        }
        let after = |is_match| self.search(outcomes, (!starts_part).then_some(is_match));
        let (after_gap, after_match) = (after(false), after(true));
        let in_match = |&node: &usize| match self.program.follow(node, outcomes) {
            Some(next) if !starts_part => self.step_to(Some(next), false),
            _ => after_match,
        };
        let rows = [after_gap].into_iter().chain(self.nodes_of_rows.iter().map(in_match));
        let (offset, mut rows) = (self.rightward.len() as u32, rows.collect());
        self.rightward.append(&mut rows);
        *self.column_offsets.entry(key).or_insert(offset)
    }

    /// The step over a character at which a match may start. `after_match` says whether a match or
    /// a gap comes before it, and is `None` at the start of a part.
    fn search(&self, outcomes: &[Outcome], after_match: Option<bool>) -> Rightward {
        let entry = self.program.entry;
        let found = (outcomes[entry] == SUCCESS).then(|| self.program.follow(entry, outcomes));
        let joins = |first, second| self.step.joins(first, second);
        let is_joined = match (after_match, found) {
            (None, _) => false,
            (Some(before), Some(Some(_))) => joins(before, true),
            // An empty match right after another match does not count.
            (Some(true), _) => joins(true, false),
            (Some(false), Some(None)) => joins(false, true) && joins(true, false),
            (Some(false), None) => true,
        };
        self.step_to(found.flatten(), !is_joined)
    }

    /// The step into the row of `node`, or into a gap.
    fn step_to(&self, node: Option<usize>, starts_part: bool) -> Rightward {
        let is_dropped = self.step.drops(node.is_some());
        Rightward {
            row: node.map_or(GAP, |node| self.rows_of_nodes[node]),
            flags: u8::from(starts_part) * STARTS + u8::from(is_dropped) * DROPPED,
        }
    }
}
