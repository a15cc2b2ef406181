//! Proves from a machine's tables where a text can be cut.
//!
//! The left side is unchanged by a cut if its last character has the state that it would have at
//! the end of a text. The right side is unchanged if its first character is stepped over as at the
//! start of a text. Both are checked for every state that the right side could have.

use super::machine::{DROPPED, END, GAP, Machine, STARTS};

/// What cutting a text between two characters does, whatever else is in the text. The variants go
/// from the least useful to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Cut {
    /// It may change the parts on either side.
    Unsafe,
    /// It changes nothing, except that it may divide the part that it falls in.
    Harmless,
    /// Like `Harmless`, and it is always inside a part that is kept.
    Inside,
    /// It changes nothing, because a part always ends there.
    Boundary,
}

/// The [`Cut`] for each pair of one machine's classes.
pub(super) struct Cuts(Vec<Vec<Cut>>);

impl Cuts {
    pub fn of(machine: &Machine) -> Self {
        /// The proof is given up, and no cut is safe, if it could take more steps than this.
        const MAX_WORK: usize = 1 << 26;
        let classes = || (0..=u8::MAX).take(machine.classes.count());
        let states_at = |class: u8| {
            let mut states: Vec<_> =
                machine.states().map(|state| machine.left(state, class, false).state).collect();
            states.sort_unstable();
            states.dedup();
            states
        };
        let rows_after = |class: u8| {
            let state = machine.left(END, class, false).state;
            let is_gap = |before: u8| {
                let columns =
                    [false, true].map(|starts| machine.left(state, before, starts).column);
                columns.iter().any(|&column| machine.right(column, GAP).row == GAP)
            };
            let gap = classes().any(is_gap).then_some(GAP);
            machine.last_rows[usize::from(class)].iter().copied().chain(gap).collect::<Vec<_>>()
        };
        let states: Vec<_> = classes().map(states_at).collect();
        let rows: Vec<_> = classes().map(rows_after).collect();
        let work = states.iter().map(Vec::len).sum::<usize>();
        let is_feasible = work.saturating_mul(rows.iter().map(Vec::len).sum()) <= MAX_WORK;
        let after = |(before, rows): (u8, &Vec<u16>)| {
            let cut = |states: &Vec<u32>| is_feasible.then(|| prove(machine, before, rows, states));
            states.iter().map(|states| cut(states).flatten().unwrap_or(Cut::Unsafe)).collect()
        };
        Self(classes().zip(&rows).map(after).collect())
    }

    pub fn between(&self, before: u8, after: u8) -> Cut {
        self.0[usize::from(before)][usize::from(after)]
    }
}

/// `before` is the class on the left, and `rows` are the rows that can follow it. `states` are the
/// states that the character on the right can have.
fn prove(machine: &Machine, before: u8, rows: &[u16], states: &[u32]) -> Option<Cut> {
    let (mut always, mut ever) = (STARTS, 0);
    for &state in states {
        let [whole, cut] = [false, true].map(|starts| machine.left(state, before, starts));
        if whole.state != cut.state {
            return None;
        }
        let afresh = machine.right(cut.column, GAP);
        for &row in rows {
            let step = machine.right(whole.column, row);
            if step.row != afresh.row || step.flags & DROPPED != afresh.flags & DROPPED {
                return None;
            }
            (always, ever) = (always & step.flags, ever | step.flags);
        }
    }
    Some(match (always, ever) {
        (STARTS, _) => Cut::Boundary,
        (_, 0) => Cut::Inside,
        _ => Cut::Harmless,
    })
}
