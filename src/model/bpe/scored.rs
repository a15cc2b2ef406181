//! Merges by score, straight from sentencepiece's definition. Two adjacent parts can join if their
//! bytes are a token. The token with the lowest priority number goes first, and the leftmost on a
//! tie. This is the slow path for pieces in which the scores of different tokens are tied.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::merge::long::splice;
use crate::definition::Alphabet;
use crate::error::Result;

/// Merges `piece`, and returns the length in bytes of each part. `priority` gives the number of the
/// token that has some bytes.
pub(crate) fn merge(piece: &[u8], priority: impl Fn(&[u8]) -> Option<u32>) -> Result<Vec<u32>> {
    splice(piece, |len| len as usize, |stretch| merge_stretch(stretch, &priority))
}

fn merge_stretch(stretch: &[u8], priority: impl Fn(&[u8]) -> Option<u32>) -> Vec<u32> {
    // A part is known by its first byte. `lengths` is 0 where no part starts.
    let (mut lengths, mut previous) = (vec![0; stretch.len() + 1], vec![0; stretch.len() + 1]);
    let mut at = 0;
    for atom in (Alphabet::Characters { mark: None }).atoms(stretch) {
        (lengths[at], previous[at + atom.len()]) = (atom.len(), at);
        at += atom.len();
    }
    let pair_len = |lengths: &[usize], at: usize| {
        let (left, right) = (lengths[at], lengths[at + lengths[at]]);
        (left > 0 && right > 0).then_some(left + right)
    };
    let bid = |lengths: &[usize], at: usize| {
        let len = pair_len(lengths, at)?;
        Some(Reverse((priority(&stretch[at..at + len])?, at, len)))
    };
    let mut bids: BinaryHeap<_> = (0..stretch.len()).filter_map(|at| bid(&lengths, at)).collect();
    while let Some(Reverse((_, at, len))) = bids.pop() {
        // Parts only grow, so a bid is stale if its pair has another length by now.
        if pair_len(&lengths, at) == Some(len) {
            let right = at + lengths[at];
            (lengths[at], lengths[right], previous[at + len]) = (len, 0, at);
            bids.extend(bid(&lengths, at));
            bids.extend((at > 0).then(|| bid(&lengths, previous[at])).flatten());
        }
    }
    lengths.into_iter().filter(|&len| len > 0).map(|len| len as u32).collect()
}
