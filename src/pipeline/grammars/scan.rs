//! Scalar matchers for the pattern fragments that several grammars share. Each matches at the start
//! of the text that it is given, one character at a time. All lengths are in bytes.

use crate::pipeline::unicode::{Class, class_of};
use crate::sys::interrupt::{self, STRETCH};

/// The first character's class and length.
pub(super) fn peek(text: &str) -> Option<(Class, usize)> {
    text.chars().next().map(|character| (class_of(character), character.len_utf8()))
}

/// `[class]*`
#[inline]
pub(super) fn run(text: &str, is_in_class: impl Fn(Class) -> bool) -> usize {
    run_while(text, |character| is_in_class(class_of(character)))
}

/// The length of the leading run of characters that pass `is_wanted`. If the work is interrupted,
/// it returns the length of `text`. All the [`common_ideographs`] must pass, or none.
#[inline]
pub(super) fn run_while(text: &str, is_wanted: impl Fn(char) -> bool) -> usize {
    let ideographs = common_ideographs(text);
    let (mut start, mut len) =
        (if ideographs > 0 && is_wanted('一') { ideographs } else { 0 }, PERIOD);
    while start < text.len() {
        let end = text.floor_char_boundary(start + len);
        if let Some(at) = text[start..end].find(|character| !is_wanted(character)) {
            return start + at;
        }
        let next = end + repeats(text.as_bytes(), end);
        if len > PERIOD && interrupt::poll(next - start).is_err() {
            break;
        }
        (start, len) = (next, STRETCH.min(2 * len));
    }
    text.len()
}

/// A multiple of every character's length, so a run of any one character repeats with this period.
const PERIOD: usize = 48;

/// How many bytes from `at` on only repeat the [`PERIOD`] bytes before it, in whole periods. They
/// hold no new character, and end between two characters if `at` does.
fn repeats(text: &[u8], at: usize) -> usize {
    let Some(period) = text[..at].last_chunk::<PERIOD>() else { return 0 };
    let later = text[at..].as_chunks().0.iter().take(STRETCH);
    PERIOD * later.take_while(|&bytes| bytes == period).count()
}

/// `[bytes]*`, where `bytes` are ASCII characters.
pub(super) fn run_of(text: &str, bytes: &[u8]) -> usize {
    run_while(text, |character| character.is_ascii() && bytes.contains(&(character as u8)))
}

/// ` ?[class]+`
#[inline]
pub(super) fn spaced_run(text: &str, is_in_class: impl Fn(Class) -> bool) -> Option<usize> {
    let space = usize::from(text.starts_with(' '));
    let len = run(&text[space..], is_in_class);
    (len > 0).then_some(space + len)
}

/// `[^\r\n\p{L}\p{N}]?`
pub(super) fn word_prefix(text: &str) -> usize {
    peek(text).filter(|&(class, _)| class.is_symbol() || class == Class::Blank).map_or(0, |c| c.1)
}

/// `\p{N}{1,digits}`, or `\p{N}+` if there is no limit.
pub(super) fn number(text: &str, digits: Option<u8>) -> Option<usize> {
    let end = digits.and_then(|digits| text.char_indices().nth(digits.into()));
    let group = end.map_or(text, |(end, _)| &text[..end]);
    Some(run(group, |class| class == Class::Number)).filter(|&len| len > 0)
}

/// `'s|'t|'re|'ve|'m|'ll|'d`
#[inline(always)]
pub(super) fn contraction(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'\'', b's' | b't' | b'm' | b'd', ..] => Some(2),
        [b'\'', b'r' | b'v', b'e', ..] | [b'\'', b'l', b'l', ..] => Some(3),
        _ => None,
    }
}

/// `\s+(?!\S)|\s+`. `run` is the whole run of white space, and `before_solid` says whether `\S`
/// follows it.
pub(super) fn blanks(run: &str, before_solid: bool) -> usize {
    match run.char_indices().next_back() {
        Some((last, _)) if before_solid && last > 0 => last,
        _ => run.len(),
    }
}

/// `\s*[\r\n]+|\s+(?!\S)|\s+`, with the same arguments as [`blanks`].
pub(super) fn lines_or_blanks(run: &str, before_solid: bool) -> usize {
    let last_newline = memchr::memrchr2(b'\r', b'\n', run.as_bytes());
    last_newline.map_or_else(|| blanks(run, before_solid), |at| at + 1)
}

/// Splits off the leading `\s*`.
pub(super) fn white_space(text: &str) -> (&str, &str) {
    // A run that is too long for a block is nearly always spaces that line up a column.
    let words = text.as_bytes().as_chunks::<8>().0.iter().take(STRETCH);
    let spaces = 8 * words.take_while(|&word| word == b"        ").count();
    text.split_at(spaces + run(&text[spaces..], Class::is_white_space))
}

/// The length of the leading ideographs from U+4E00 to U+9F7F, up to a limit. Every grammar treats them
/// alike. Their first bytes tell, so this is much quicker than [`run`].
#[inline]
pub(super) fn common_ideographs(text: &str) -> usize {
    let characters = text.as_bytes().as_chunks::<3>().0.iter().take(STRETCH);
    3 * characters
        .take_while(|&&[a, b, _]| (0xe4b8..0xe9be).contains(&u16::from_be_bytes([a, b])))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_the_first_other_character_however_it_repeats() {
        for unit in ["a", "é", "あ", "😀", "aあ", "éあ", "aéあ😀😀é"] {
            for count in 0..300 {
                let run = unit.repeat(count);
                for rest in ["", "!", "ぃ", &format!("!{run}")] {
                    assert_eq!(run_while(&format!("{run}{rest}"), |c| unit.contains(c)), run.len());
                }
            }
        }
    }

    #[test]
    fn the_common_ideographs_are_those_of_their_range_and_are_skipped_together() {
        for character in '\0'..='\u{1ffff}' {
            let is_common = ('\u{4e00}'..='\u{9f7f}').contains(&character);
            let text = format!("一{character}!!!");
            assert_eq!(common_ideographs(&text), 3 + 3 * usize::from(is_common));
            assert_eq!(run(&text, |class| class == Class::Number), 0);
            assert!(!is_common || class_of(character) == Class::Caseless);
        }
    }
}
