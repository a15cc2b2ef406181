//! Converts Rust's UTF-8 byte offsets to indexes in a Python string, which count characters.

use corebpe::Text;

/// A position in a text, held both as a UTF-8 byte offset and as an index in the Python string.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    utf8: &'a str,
    original: Text<'a>,
    /// Whether `original` has a surrogate pair, which is one character in `utf8`.
    has_pairs: bool,
    byte: usize,
    index: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor at the start of the text. `utf8` must be `original` converted to UTF-8.
    pub fn new(utf8: &'a str, original: Text<'a>) -> Self {
        let has_pairs = matches!(original, Text::Utf16(_) | Text::Utf32(_))
            && utf8.chars().count() < original.len();
        Self { utf8, original, has_pairs, byte: 0, index: 0 }
    }

    /// Moves to the offset `byte`, and returns its index in the Python string. The cost is
    /// proportional to the distance moved.
    #[inline]
    pub fn index_of(&mut self, byte: usize) -> usize {
        if self.utf8.len() == self.original.len() {
            return byte;
        }
        let back = &self.utf8[byte.min(self.byte)..self.byte];
        let forth = &self.utf8[self.byte..byte.max(self.byte)];
        self.byte = byte;
        if self.has_pairs {
            self.walk(back, forth);
        } else {
            self.index = self.index + forth.chars().count() - back.chars().count();
        }
        self.index
    }

    fn walk(&mut self, back: &str, forth: &str) {
        let original = self.original;
        let width = |character: char, index: usize| match original {
            Text::Utf32(units) if units[index] == u32::from(character) => 1,
            _ => character.len_utf16(),
        };
        for character in back.chars().rev() {
            self.index -= width(character, self.index - 1);
        }
        for character in forth.chars() {
            self.index += width(character, self.index);
        }
    }
}
