//! Checks every back end that this CPU has against plain code.

use std::array::from_fn;

use fastrand::Rng;

use super::{BLOCK, Cpu, LANES, Lanes, Simd, vectorized};

#[test]
fn masks_agree_with_comparing_bytes_one_by_one() {
    let mut random = Rng::with_seed(1);
    for _ in 0..20_000 {
        let bytes: [u8; BLOCK] = from_fn(|_| random.u8(..));
        let low = random.u8(..);
        let high = random.u8(low..);
        let mask = |low, high| {
            (0..BLOCK).map(|i| u64::from((low..=high).contains(&bytes[i])) << i).sum::<u64>()
        };
        for cpu in Cpu::supported() {
            let found = vectorized!(cpu, |simd| {
                let block = simd.load(&bytes);
                [simd.between(block, low, high), simd.equal(block, low), simd.non_ascii(block)]
            });
            assert_eq!(found, [mask(low, high), mask(low, low), mask(0x80, 0xff)], "{cpu:?}");
        }
    }
}

/// Numbers of every size. Many are small, so that some are equal.
fn numbers(random: &mut Rng) -> [u32; LANES] {
    from_fn(|_| random.u32(..) >> (random.u32(..40) % 32))
}

#[inline(always)]
fn every_operation<L: Lanes>(a: L, b: L) -> [L; 11] {
    let bits = b.and(255).at_most(128);
    [
        a.and(b),
        a.or(b),
        a.xor(b),
        a.plus(b),
        a.minus(b),
        a.at_most(b),
        a.times(b),
        a.times_high(b),
        a.shl(bits),
        a.shr(bits),
        a.if_below(b, 7, a),
    ]
}

#[test]
fn each_lane_computes_what_one_number_does() {
    let mut random = Rng::with_seed(2);
    for _ in 0..5_000 {
        let (a, b) = (numbers(&mut random), numbers(&mut random));
        let expected: [[u32; LANES]; 11] =
            from_fn(|operation| from_fn(|i| every_operation(a[i], b[i])[operation]));
        for cpu in Cpu::supported() {
            let found = vectorized!(cpu, |simd| {
                every_operation(simd.lanes(a), simd.lanes(b)).map(|lanes| simd.numbers(lanes))
            });
            assert_eq!(found, expected, "{cpu:?}");
        }
    }
}

#[test]
fn numbers_move_between_lanes_and_tables_as_described() {
    let mut random = Rng::with_seed(3);
    for _ in 0..5_000 {
        let (columns, kept) = ([(); 4].map(|()| numbers(&mut random)), random.u16(..));
        let (first, table) = (columns[0], &columns[1][..random.usize(1..LANES)]);
        let top_bits: u16 = (0..LANES).map(|i| ((first[i] >> 31) as u16) << i).sum();
        let packed = Vec::from_iter((0..LANES).filter(|i| kept >> i & 1 == 1).map(|i| first[i]));
        let looked_up = first.map(|index| table[(index as usize).min(table.len() - 1)]);
        for cpu in Cpu::supported() {
            vectorized!(cpu, |simd| {
                let found = simd.columns(|i| bytemuck::cast(columns.map(|column| column[i])));
                assert_eq!(found.map(|lanes| simd.numbers(lanes)), columns, "{cpu:?}");
                assert_eq!(simd.top_bits(found[0]), top_bits, "{cpu:?}");
                assert_eq!(simd.numbers(simd.look_up(table, found[0])), looked_up, "{cpu:?}");
                let mut out = [0; LANES];
                let count = simd.write_kept(found[0], kept, &mut out);
                assert_eq!(out[..count], packed, "{cpu:?}");
            });
        }
    }
}

#[test]
fn equal_items_and_marked_indexes_are_those_that_a_loop_finds() {
    let mut random = Rng::with_seed(4);
    for _ in 0..5_000 {
        let [a, b] =
            [(); 2].map(|()| from_fn::<u8, 32, _>(|_| random.u8(..) & random.u8(..) & 0x80));
        let [a_numbers, b_numbers]: [[u32; 8]; 2] = bytemuck::cast([a, b]);
        let bytes: u32 = (0..32).map(|i| u32::from(a[i] == b[i]) << i).sum();
        let numbers: u8 = (0..8).map(|i| u8::from(a_numbers[i] == b_numbers[i]) << i).sum();
        let (marks, len): ([u32; 3 * LANES], _) =
            (from_fn(|_| random.u32(..)), random.usize(..=3 * LANES));
        let marked = Vec::from_iter((0..len as u32).filter(|&i| marks[i as usize] >> 31 == 1));
        for cpu in Cpu::supported() {
            vectorized!(cpu, |simd| {
                assert_eq!(simd.equal_bytes(&a, &b), bytes, "{cpu:?}");
                assert_eq!(simd.equal_numbers(&a_numbers, &b_numbers), numbers, "{cpu:?}");
                let mut out = [0; 4 * LANES];
                let count = simd.write_indexes(
                    len,
                    |first| simd.lanes(from_fn(|i| marks[first + i])),
                    &mut out,
                );
                assert_eq!(out[..count], marked, "{cpu:?}");
            });
        }
    }
}
