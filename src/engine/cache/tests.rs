//! Checks what the cache keeps and how large it gets. `engine/tests.rs` checks the ids that it gives.

use bytemuck::Zeroable;

use super::{Cache, FRONT_FROM, Front};
use crate::pipeline::window::Window;
use crate::sys::padded::Padded;
use crate::sys::pages::Pages;
use crate::sys::simd::{Cpu, LANES, vectorized};
use crate::sys::slices::leading;

const MIB: usize = 1 << 20;

/// A cache, and the buffers that its methods need.
struct Bench {
    cache: Cache,
    text: Pages<Padded<u8>>,
    ids: Pages<Padded<u32>>,
}

impl Bench {
    fn new(max_bytes: usize) -> Self {
        Self { cache: Cache::new(max_bytes), text: Pages::default(), ids: Pages::default() }
    }

    /// Returns the piece's hash and its suggested record, which must be the same in a vector.
    fn suggest(&mut self, piece: &[u8]) -> (u32, u32) {
        self.text[..piece.len()].copy_from_slice(piece);
        vectorized!(Cpu::fastest(), |simd| {
            let (log, ends) = (&self.cache.log, [piece.len() as u16; LANES]);
            let hashes = log.hash_each(simd, &self.text, [&[0; LANES], &ends]);
            let found = (hashes[0], log.suggest_each(simd, &hashes)[0]);
            assert_eq!(found, log.suggest(simd, &self.text[..], piece.len()));
            found
        })
    }

    fn record(&mut self, piece: &[u8], ids: &[u32]) {
        let hash = self.suggest(piece).0;
        self.ids[..ids.len()].copy_from_slice(ids);
        self.cache.record(hash, &self.text[..], piece.len(), &self.ids[..], ids.len());
    }

    fn get(&mut self, piece: &[u8]) -> &[u32] {
        let (record, piece, log) =
            (self.suggest(piece).1, 0..piece.len() as u16, &mut self.cache.log);
        let count = vectorized!(Cpu::fastest(), |simd| {
            log.copy_ids(simd, record, &self.text, piece, &mut self.ids, 0)
        });
        log.ids_found += usize::from(count);
        &self.ids[..count.into()]
    }
}

fn numbered(number: u32, len: usize) -> Vec<u8> {
    format!("{number:<len$}").into_bytes()
}

#[test]
fn pieces_that_differ_only_where_the_hash_does_not_look_are_told_apart() {
    for len in [1, 15, 16, 31, 32, 33, 100] {
        let (mut bench, piece, ids) =
            (Bench::new(MIB), vec![b'a'; len], Vec::from_iter(0..=len as u32 / 3));
        bench.record(&piece, &ids);
        assert_eq!(bench.get(&piece), ids);
        for at in 0..len {
            let mut other = piece.clone();
            other[at] = b'b';
            assert_eq!((bench.get(&other).len(), bench.get(&piece[..at]).len()), (0, 0));
        }
    }
}

#[test]
fn a_full_log_keeps_its_newer_pieces_and_never_gives_those_of_another() {
    let (mut bench, mut kept) = (Bench::new(64 << 10), 0);
    let piece = |number| numbered(number, 1 + number as usize % 30);
    let ids = |number| vec![number; 1 + number as usize % 11];
    for number in 2_000..50_000 {
        bench.record(&piece(number), &ids(number));
        kept += usize::from(bench.get(&piece(number - 300)) == ids(number - 300));
        for older in (number - 2_000..number).step_by(97) {
            let found = bench.get(&piece(older));
            assert!(found.is_empty() || found == ids(older));
        }
    }
    assert!(kept > 46_000, "{kept}");
}

#[test]
fn the_log_grows_past_its_free_size_only_with_text_and_hits_and_never_past_its_limit() {
    for (text_each, hits_each, limit, size) in
        [(20, 3, 128, 6), (1_000, 0, 128, 6), (1_000, 3, 128, 48), (1_000, 3, 20, 12)]
    {
        let mut bench = Bench::new(limit * MIB);
        for number in 0..300_000 {
            bench.cache.allowance.earn(text_each);
            bench.record(&numbered(number, 30), &[number; 12]);
            (0..hits_each).for_each(|_| assert_eq!(bench.get(&numbered(number, 30)), [number; 12]));
        }
        assert_eq!(bench.cache.log.bytes(), size * MIB);
    }
}

#[test]
fn long_pieces_are_sampled_while_they_do_not_hit() {
    let mut bench = Bench::new(8 * MIB);
    let mut share_kept = |numbers: std::ops::Range<u32>, is_read_at_once: bool| {
        for number in numbers.clone() {
            bench.record(&numbered(number, 40), &[number]);
            if is_read_at_once {
                bench.get(&numbered(number, 40));
            }
        }
        numbers
            .rev()
            .take(1_000)
            .filter(|&number| !bench.get(&numbered(number, 40)).is_empty())
            .count()
    };
    assert_eq!(share_kept(0..5_000, false), 1_000);
    assert_eq!(share_kept(5_000..50_000, false), 125);
    assert_eq!(share_kept(50_000..90_000, true), 1_000);
}

#[test]
fn a_front_is_earned_and_grows_with_its_pieces_up_to_a_quarter_of_the_limit() {
    let (mut cache, mut off) = (Cache::new(128 * MIB), Cache::new(0));
    cache.count_text(FRONT_FROM - 1);
    off.count_text(FRONT_FROM);
    assert!(cache.front.is_none() && off.front.is_none());
    let mut sizes = Vec::new();
    for number in 0..3_000_000 {
        cache.count_text(100);
        let front = cache.front.as_mut().unwrap();
        front.insert(&u128::from(number).to_le_bytes(), 4, &[number; 4], 1);
        sizes.extend((sizes.last() != Some(&front.bytes())).then(|| front.bytes()));
    }
    assert_eq!(sizes, [8 * MIB, 16 * MIB, 32 * MIB]);
}

#[test]
fn the_front_gives_the_ids_of_the_piece_last_put_in_an_entry_and_of_no_other() {
    let (mut random, mut hits) = (fastrand::Rng::with_seed(4), 0);
    let (mut ids, mut bounds) = (Pages::<Padded<u32>>::default(), Pages::<Padded<u16>>::default());
    let ids_of = |piece: &[u8]| {
        let sum = piece.iter().fold(0u32, |sum, &byte| (sum * 3 + 1 + u32::from(byte)) % 1_009);
        Vec::from_iter((0..=sum % 4).map(|i| sum / 4 * i))
    };
    for cpu in Cpu::supported().cycle().take(60) {
        let (mut cache, mut window) = (Cache::new(128 << random.usize(..12)), Window::default());
        cache.count_text(FRONT_FROM);
        let front = cache.front.as_mut().unwrap();
        for _ in 0..random.usize(..2_000) {
            let mut piece = vec![0; random.usize(1..20)];
            *random.choice(&mut piece).unwrap() = random.u8(..3);
            window.push(&piece);
            let (padded, own) = (window.piece(window.pieces() as u16 - 1).0, ids_of(&piece));
            if Front::fits(piece.len(), own.len()) && random.bool() {
                front.insert(
                    leading(padded),
                    piece.len(),
                    leading(&[&own[..], &[7; 4]].concat()),
                    own.len(),
                );
            }
        }
        vectorized!(cpu, |simd| front.look_up(
            simd,
            &window,
            &mut Zeroable::zeroed(),
            &mut ids,
            &mut bounds
        ));
        for index in 0..window.pieces() as u16 {
            let ((text, len), [start, end]) =
                (window.piece(index), bounds.at(index).map(usize::from));
            assert!(start == end || ids[start..end] == ids_of(&text[..len]), "{cpu:?}");
            hits += usize::from(start < end);
        }
    }
    assert!(hits > 10_000, "{hits}");
}
