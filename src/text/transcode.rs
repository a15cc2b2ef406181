//! Converts Latin-1, UTF-16 and UTF-32 to UTF-8.
//!
//! Every non-ASCII Python string passes through here. We have our own kernel because no library
//! converts all three forms with the rule that Python strings need: a surrogate pair becomes one
//! character, and a lone surrogate becomes U+FFFD.

use crate::sys::simd::{BLOCK, Cpu, LANES, Lanes, Simd, vectorized};
use crate::sys::slices::leading_mut;

/// Writes `units` as UTF-8 at the start of `buffer`, and returns the number of bytes written.
pub(super) fn transcode<T: Copy + Into<u32>>(cpu: Cpu, units: &[T], buffer: &mut Vec<u8>) -> usize {
    let room = units.len() * (size_of::<T>() + 1).min(4) + BLOCK;
    if buffer.len() < room {
        *buffer = vec![0; room.max(2 * buffer.len())];
    }
    vectorized!(cpu, |simd| {
        let (mut at, mut len) = (0, 0);
        while at < units.len() {
            if let Some(group) = units[at..].first_chunk()
                && let Some(written) = write_group(simd, group, leading_mut(&mut buffer[len..]))
            {
                (at, len) = (at + LANES, len + written);
                continue;
            }
            let stop = units.len().min(at + LANES);
            while at < stop {
                let (character, used) = first_character(&units[at..]);
                len += character.encode_utf8(&mut buffer[len..len + 4]).len();
                at += used;
            }
        }
        len
    })
}

/// Writes a group of code units as UTF-8, without branching on individual characters. Returns the
/// number of bytes written, or `None` if some unit is not a character, as a surrogate is not.
#[inline(always)]
fn write_group<T: Copy + Into<u32>>(
    simd: impl Simd,
    group: &[T; LANES],
    out: &mut [u8; BLOCK],
) -> Option<usize> {
    if group.iter().fold(0, |bits, &unit| bits | unit.into()) < 0x80 {
        out.iter_mut().zip(group).for_each(|(byte, &unit)| *byte = unit.into() as u8);
        return Some(LANES);
    }
    let units = simd.widen(group);
    if group.iter().fold(false, |any, &unit| any | char::from_u32(unit.into()).is_none()) {
        return None;
    }
    // Each lane gets its character's bytes, with the first one lowest.
    let last = units.and(0x3f).shl(8);
    let last_two = units.and(0xfc0).shl(2).or(last.shl(8));
    let last_three = units.and(0x3_f000).shr(4).or(last_two.shl(8));
    let two = units.shr(6).or(last).or(0x80c0);
    let three = units.shr(12).or(last_two).or(0x80_80e0);
    let four = units.shr(18).or(last_three).or(0x8080_80f0);
    let wide = units.if_below(0x800, two, units.if_below(0x1_0000, three, four));
    Some(simd.write_bytes(units.if_below(0x80, units, wide), out))
}

/// Decodes the first character of `units`. Also returns how many code units it occupies.
#[inline(always)]
fn first_character<T: Copy + Into<u32>>(units: &[T]) -> (char, usize) {
    let first = units[0].into();
    if let Some(character) = char::from_u32(first) {
        return (character, 1);
    }
    match (first, units.get(1).map(|&unit| unit.into())) {
        (0xd800..0xdc00, Some(second @ 0xdc00..0xe000)) => {
            let code_point = 0x1_0000 + ((first - 0xd800) << 10) + (second - 0xdc00);
            (char::from_u32(code_point).unwrap_or(char::REPLACEMENT_CHARACTER), 2)
        }
        _ => (char::REPLACEMENT_CHARACTER, 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Copy + Into<u32>>(units: &[T]) {
        let (mut expected, mut rest) = (String::new(), units);
        while !rest.is_empty() {
            let (character, used) = first_character(rest);
            expected.push(character);
            rest = &rest[used..];
        }
        for cpu in Cpu::supported() {
            let mut buffer = Vec::new();
            let len = transcode(cpu, units, &mut buffer);
            assert_eq!(&buffer[..len], expected.as_bytes(), "{cpu:?}");
        }
    }

    #[test]
    fn groups_give_the_bytes_that_single_characters_do() {
        const EDGES: [u32; 9] =
            [0, 0x80, 0x100, 0x800, 0xd800, 0xdc00, 0xe000, 0x1_0000, 0x11_0000];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let edges = [(); 3].map(|()| EDGES[random.usize(..EDGES.len())]);
            let units = Vec::from_iter((0..random.usize(..70)).map(|_| {
                let distance = random.i32(-2_000..2_000) >> random.u32(..12);
                edges[random.usize(..3)].wrapping_add_signed(distance)
            }));
            check(&units);
            check(&Vec::from_iter(units.iter().map(|&unit| unit as u16)));
            check(&Vec::from_iter(units.iter().map(|&unit| unit as u8)));
        }
    }
}
