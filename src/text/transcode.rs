//! Converts Latin-1, UTF-16 and UTF-32 to UTF-8.
//!
//! Every non-ASCII Python string passes through here. We have our own kernel because no library
//! converts all three forms with the rule that Python strings need: a surrogate pair becomes one
//! character, and a lone surrogate becomes U+FFFD.

use std::hint::select_unpredictable;

use crate::sys::simd::{Cpu, vectorized};

/// Writes `units` as UTF-8 at the start of `buffer`, and returns the number of bytes written.
pub(super) fn transcode<T: Copy + Into<u32>>(units: &[T], buffer: &mut Vec<u8>) -> usize {
    let room = units.len() * (size_of::<T>() + 1).min(4) + GROUP;
    if buffer.len() < room {
        *buffer = vec![0; room.max(2 * buffer.len())];
    }
    vectorized!(Cpu::fastest(), |_| {
        let (mut at, mut len) = (0, 0);
        while at < units.len() {
            if let Some(group) = units[at..].first_chunk()
                && let Some(written) = write_group(group, &mut buffer[len..])
            {
                (at, len) = (at + GROUP, len + written);
                continue;
            }
            let stop = units.len().min(at + GROUP);
            while at < stop {
                let (character, used) = first_character(&units[at..]);
                len += character.encode_utf8(&mut buffer[len..len + 4]).len();
                at += used;
            }
        }
        len
    })
}

const GROUP: usize = 16;

/// Writes a group of code units as UTF-8, without branching on individual characters. Returns the
/// number of bytes written.
///
/// If the group contains a surrogate or a four-byte character, this writes nothing and returns
/// `None`.
#[inline(always)]
fn write_group<T: Copy + Into<u32>>(group: &[T; GROUP], out: &mut [u8]) -> Option<usize> {
    if group.iter().fold(0, |bits, &unit| bits | unit.into()) < 0x80 {
        out.iter_mut().zip(group).for_each(|(byte, &unit)| *byte = unit.into() as u8);
        return Some(GROUP);
    }
    // Each entry has a character's UTF-8 bytes in its low three bytes, and their count in its top
    // byte.
    let mut encoded = [0; GROUP];
    let mut is_rare = false;
    for (encoded, &unit) in encoded.iter_mut().zip(group) {
        let unit: u32 = unit.into();
        let two = 0x0200_80c0 | unit >> 6 | (unit & 0x3f) << 8;
        let three = 0x0380_80e0 | unit >> 12 | (unit & 0xfc0) << 2 | (unit & 0x3f) << 16;
        let wide = select_unpredictable(unit < 0x800, two, three);
        *encoded = select_unpredictable(unit < 0x80, 0x0100_0000 | unit, wide);
        is_rare |= (unit > 0xffff) | (unit >> 11 == 0xd800 >> 11);
    }
    if is_rare {
        return None;
    }
    let mut len = 0;
    for encoded in encoded {
        out[len..len + 4].copy_from_slice(&encoded.to_le_bytes());
        len += (encoded >> 24) as usize;
    }
    Some(len)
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
