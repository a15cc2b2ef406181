//! Divides all characters into the classes that one regex can tell apart. Two characters are in the
//! same class if each of the regex's sets has both or neither.

use regex_syntax::hir::ClassUnicode;
use rustc_hash::FxHashMap;

/// Characters below this are classified by one look-up.
const COMMON: usize = 1 << 16;

pub(super) struct Classes {
    common: Box<[u8; COMMON]>,
    /// The first code point of each run of characters of one class, and that class. Sorted.
    pub runs: Vec<(u32, u8)>,
    /// For each class, whether each set has it.
    members: Vec<Vec<bool>>,
}

impl Classes {
    /// Returns `None` if there would be more than 256 classes. If there is a `mark`, a space gets
    /// that character's class.
    pub fn of(sets: &[ClassUnicode], mark: Option<char>) -> Option<Self> {
        // Each edge is a code point at which one set starts or stops having characters.
        let ranges = sets.iter().enumerate().flat_map(|(set, ranges)| {
            ranges.iter().flat_map(move |range| {
                [(u32::from(range.start()), set), (u32::from(range.end()) + 1, set)]
            })
        });
        let mut edges: Vec<_> = ranges.collect();
        edges.sort_unstable();
        let mut has = vec![false; sets.len()];
        let mut numbers = FxHashMap::from_iter([(has.clone(), 0)]);
        let (mut runs, mut members) = (vec![(0, 0)], vec![has.clone()]);
        for edges in edges.chunk_by(|a, b| a.0 == b.0) {
            edges.iter().for_each(|&(_, set)| has[set] ^= true);
            if !numbers.contains_key(&has) {
                numbers.insert(has.clone(), u8::try_from(members.len()).ok()?);
                members.push(has.clone());
            }
            runs.pop_if(|&mut (start, _)| start == edges[0].0);
            runs.push((edges[0].0, numbers[&has]));
        }

        let mut common: Box<[u8; COMMON]> = bytemuck::zeroed_box();
        let ends = runs.iter().skip(1).map(|&(start, _)| start as usize).chain([COMMON]);
        for (&(start, class), end) in runs.iter().zip(ends) {
            common[COMMON.min(start as usize)..COMMON.min(end)].fill(class);
        }
        let mut classes = Self { common, runs, members };
        if let Some(mark) = mark {
            classes.common[usize::from(b' ')] = classes.of_character(mark);
        }
        Some(classes)
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn is_in(&self, class: usize, set: usize) -> bool {
        self.members[class][set]
    }

    #[inline(always)]
    pub fn of_character(&self, character: char) -> u8 {
        self.common.get(character as usize).copied().unwrap_or_else(|| self.of_rare(character))
    }

    #[cold]
    fn of_rare(&self, character: char) -> u8 {
        self.runs[self.runs.partition_point(|&(start, _)| start <= character.into()) - 1].1
    }
}
