//! Shares sequences out among as few rows as it can, and never divides one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::sys::interrupt;

/// The indexes of the sequences in each row. Every length must be from 1 to `capacity`.
///
/// Best fit does well when some sequences are short enough to fill the gaps that others leave. When
/// all have about one length, it leaves a gap in every row, and searching for exact sums does better.
pub(crate) fn pack(lengths: &[usize], capacity: usize) -> Result<Vec<Vec<usize>>> {
    let rows = best_fit(lengths, capacity)?;
    if rows.len() <= lengths.iter().sum::<usize>().div_ceil(capacity) {
        return Ok(rows);
    }
    let by_sums = by_sums(lengths, capacity)?;
    Ok(if by_sums.len() < rows.len() { by_sums } else { rows })
}

/// Puts each sequence, from the longest down, into the fullest row that has room for it.
fn best_fit(lengths: &[usize], capacity: usize) -> Result<Vec<Vec<usize>>> {
    let mut order = Vec::from_iter(0..lengths.len());
    order.sort_by_key(|&index| Reverse(lengths[index]));
    let (mut rows, mut room_and_row) = (Vec::<Vec<usize>>::new(), BTreeSet::new());
    for index in order {
        interrupt::poll(lengths[index])?;
        let fullest = room_and_row.range((lengths[index], 0)..).next().copied();
        let (room, row) = fullest.unwrap_or((capacity, rows.len()));
        rows.resize_with(rows.len().max(row + 1), Vec::new);
        rows[row].push(index);
        room_and_row.remove(&(room, row));
        room_and_row.insert((room - lengths[index], row));
    }
    Ok(rows)
}

/// Fills one row at a time. It starts with the longest sequences, and ends with whichever few fill
/// the rest best.
fn by_sums(lengths: &[usize], capacity: usize) -> Result<Vec<Vec<usize>>> {
    /// The search gets room for this many of the longest sequences.
    const SEARCHED: usize = 8;
    let (mut left, mut rows) = (Stock::default(), Vec::new());
    for (index, &len) in lengths.iter().enumerate().rev() {
        left.0.entry(len).or_default().push(index);
    }
    while !left.0.is_empty() {
        let (mut row, mut room) = (Vec::new(), capacity);
        while let Some(len) =
            left.longest_within(room).filter(|len| row.is_empty() || room / len > SEARCHED)
        {
            row.extend(left.take(len));
            room -= len;
        }
        for len in fullest_sum(&left.sample_within(room), room) {
            row.extend(left.take(len));
            room -= len;
        }
        while let Some(len) = left.longest_within(room) {
            row.extend(left.take(len));
            room -= len;
        }
        interrupt::poll(capacity - room)?;
        rows.push(row);
    }
    Ok(rows)
}

/// The indexes of the sequences that have no row yet, by their length.
#[derive(Default)]
struct Stock(BTreeMap<usize, Vec<usize>>);

impl Stock {
    fn longest_within(&self, room: usize) -> Option<usize> {
        self.0.range(..=room).next_back().map(|(&len, _)| len)
    }

    fn take(&mut self, len: usize) -> Option<usize> {
        let indexes = self.0.get_mut(&len)?;
        let index = indexes.pop();
        if indexes.is_empty() {
            self.0.remove(&len);
        }
        index
    }

    /// A bounded number of lengths that are in stock, spread evenly from the longest down.
    fn sample_within(&self, room: usize) -> Vec<usize> {
        const DISTINCT: usize = 64;
        const COPIES: usize = 8;
        let (Some(longest), Some(&shortest)) = (self.longest_within(room), self.0.keys().next())
        else {
            return Vec::new();
        };
        let step = 1 + (longest - shortest) / DISTINCT;
        let distinct =
            std::iter::successors(Some(longest), |len| self.longest_within(len.checked_sub(step)?));
        distinct
            .flat_map(|len| {
                std::iter::repeat_n(len, self.0[&len].len().min(room / len).min(COPIES))
            })
            .collect()
    }
}

/// Those of `lengths` whose sum is the largest within `room`. Earlier lengths are preferred.
fn fullest_sum(lengths: &[usize], room: usize) -> Vec<usize> {
    let room = room.min(lengths.iter().sum());
    // For each sum that can be made, the last length in it. Each length extends only earlier sums.
    let mut last_length = vec![0; room + 1];
    let mut sums = vec![0];
    for &len in lengths {
        for at in 0..sums.len() {
            let sum = sums[at] + len;
            if sum <= room && last_length[sum] == 0 {
                last_length[sum] = len;
                sums.push(sum);
            }
        }
        if last_length[room] > 0 {
            break;
        }
    }
    let mut sum = sums.into_iter().max().unwrap_or(0);
    std::iter::from_fn(|| {
        let len = Some(last_length[sum]).filter(|&len| len > 0)?;
        sum -= len;
        Some(len)
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sequence_is_in_one_row_that_has_room() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let capacity = random.usize(1..300);
            let longest = random.usize(1..=capacity);
            let lengths = Vec::from_iter(
                (0..random.usize(..80)).map(|_| random.usize(longest.div_ceil(2)..=longest)),
            );
            for rows in
                [best_fit(&lengths, capacity).unwrap(), by_sums(&lengths, capacity).unwrap()]
            {
                let filled = |row: &Vec<usize>| row.iter().map(|&index| lengths[index]).sum();
                assert!(rows.iter().all(|row| (1..=capacity).contains(&filled(row))));
                let mut all = rows.concat();
                all.sort_unstable();
                assert_eq!(all, Vec::from_iter(0..lengths.len()));
            }
        }
    }

    #[test]
    fn sequences_of_about_one_length_fill_their_rows() {
        let mut random = fastrand::Rng::with_seed(2);
        for (range, capacity) in
            [(150..350, 1024), (200..300, 2048), (30..400, 512), (220..280, 4096)]
        {
            let lengths = Vec::from_iter((0..2000).map(|_| random.usize(range.clone())));
            let room = pack(&lengths, capacity).unwrap().len() * capacity;
            assert!(lengths.iter().sum::<usize>() * 100 >= room * 98, "{range:?} in {capacity}");
        }
    }
}
