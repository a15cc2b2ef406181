//! Writes ids as decimal text.

use crate::chat::IGNORED;
use crate::error::Result;
use crate::sys::memory;

/// Ids below this have at most seven digits, which fit in one word with a separator.
const SHORT_LIMIT: u32 = 10_000_000;

/// Appends `ids` or labels, with `separator` between them.
pub(super) fn write_decimal<T: Copy + Into<i64>>(
    out: &mut Vec<u8>,
    ids: &[T],
    separator: u8,
) -> Result<()> {
    const GROUP: usize = 256;
    const LONGEST: usize = "-2147483648,".len();
    let mut text = [0; GROUP * LONGEST];
    for ids in ids.chunks(GROUP) {
        let mut len = 0;
        for id in ids.iter().map(|&id| id.into()) {
            if (0..SHORT_LIMIT.into()).contains(&id) {
                let (word, count) = short(id as u32, separator);
                text[len..len + 8].copy_from_slice(&word.to_le_bytes());
                len += count;
            } else if id == i64::from(IGNORED) {
                text[len..len + 5].copy_from_slice(&[b'-', b'1', b'0', b'0', separator]);
                len += 5;
            } else {
                let digits = format!("{id}{}", char::from(separator));
                text[len..len + digits.len()].copy_from_slice(digits.as_bytes());
                len += digits.len();
            }
        }
        memory::extend(out, &text[..len])?;
    }
    out.truncate(out.len() - usize::from(!ids.is_empty()));
    Ok(())
}

/// The digits of `id` and then `separator`, from the lowest byte up, and their number. The length of
/// an id cannot be predicted, so this takes no branch.
#[inline]
fn short(id: u32, separator: u8) -> (u64, usize) {
    // Halve the eight-digit number three times, in all lanes at once. A multiplication and a shift
    // divide by 100, and then by 10.
    let fours = u64::from(id / 10_000) | u64::from(id % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    let digits = tens | (twos - 10 * tens) << 8;
    // The first digit is always zero. Dropping it makes room for the separator.
    let zeros = (digits >> 8 | 1 << 48).trailing_zeros() / 8;
    let text = (digits | 0x3030_3030_3030_3030) >> 8 | u64::from(separator) << 56;
    (text >> (8 * zeros), 8 - zeros as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_every_length_are_written_as_the_standard_library_does() {
        let edges = (0..10).flat_map(|power| [10u32.pow(power) - 1, 10u32.pow(power)]);
        let ids: Vec<u32> = (0..SHORT_LIMIT).step_by(37).chain(edges).chain([u32::MAX]).collect();
        let mut written = b"[".to_vec();
        write_decimal::<u32>(&mut written, &[], b',').unwrap();
        write_decimal(&mut written, &ids, b',').unwrap();
        let expected = Vec::from_iter(ids.iter().map(u32::to_string)).join(",");
        assert_eq!(String::from_utf8(written).unwrap(), format!("[{expected}"));
    }
}
