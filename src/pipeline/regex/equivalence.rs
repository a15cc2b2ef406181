//! Decides whether two machines split every text alike, by running them side by side on every
//! configuration that they can reach together.

use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{END, GAP, Machine};

/// The answer is no if there are more pairs of states, or more configurations, than this.
const MAX_VISITED: usize = 1 << 16;

impl Machine {
    /// Neither machine may have been compiled with a mark.
    pub fn splits_like(&self, other: &Self) -> bool {
        let machines = [self, other];
        let edges = machines.iter().flat_map(|machine| &machine.classes.runs);
        // A run may start among the surrogates, and then it shows at the first character after them.
        let characters = edges.filter_map(|run| char::from_u32(run.0)).chain(['\u{e000}']);
        let classes: FxHashSet<[u8; 2]> =
            characters.map(|c| machines.map(|machine| machine.classes.of_character(c))).collect();
        let left = |states: [u32; 2], classes: [u8; 2], starts_part| {
            [0, 1].map(|i| machines[i].left(states[i], classes[i], starts_part))
        };

        // For the states at one character, the states and columns that the next one can have.
        let mut followers: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut unvisited = vec![([END; 2], false)];
        while let Some((states, is_character)) = unvisited.pop() {
            for &classes in &classes {
                let steps = left(states, classes, false);
                let before = steps.map(|step| step.state);
                let followers = followers.entry(before).or_insert_with(|| {
                    unvisited.push((before, true));
                    Vec::new()
                });
                followers.extend(is_character.then_some((states, steps.map(|step| step.column))));
            }
            if followers.len() > MAX_VISITED {
                return false;
            }
        }

        let first_columns = |states| left(states, [0; 2], true).map(|step| step.column);
        let mut unvisited: Vec<_> =
            followers.keys().map(|&states| ([GAP; 2], states, first_columns(states))).collect();
        let mut seen = FxHashSet::default();
        while let Some((rows, states, columns)) = unvisited.pop() {
            let steps = [0, 1].map(|i| machines[i].right(columns[i], rows[i]));
            if steps[0].flags != steps[1].flags || seen.len() > MAX_VISITED {
                return false;
            }
            let rows = steps.map(|step| step.row);
            if seen.insert((rows, states)) {
                unvisited.extend(followers[&states].iter().map(|&(next, at)| (rows, next, at)));
            }
        }
        true
    }
}
