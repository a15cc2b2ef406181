//! Converts Rust's UTF-8 byte offsets to indexes in a Python string, which count characters.

use corebpe::Text;

/// A position in a text, held both as a UTF-8 byte offset and as an index in the Python string.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    utf8: &'a str,
    original: Text<'a>,
    byte: usize,
    index: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor at the start of the text. `utf8` must be `original` converted to UTF-8.
    pub fn new(utf8: &'a str, original: Text<'a>) -> Self {
        Self { utf8, original, byte: 0, index: 0 }
    }

    /// Moves to the offset `byte`, and returns its index in the Python string. The cost is
    /// proportional to the distance moved.
    #[inline]
    pub fn index_of(&mut self, byte: usize) -> usize {
        if matches!(self.original, Text::Utf8(_)) { byte } else { self.walk_to(byte) }
    }

    fn walk_to(&mut self, byte: usize) -> usize {
        // A surrogate pair is one character in `utf8`, but two in the Python string.
        let original = self.original;
        let width = |character: char, index: usize| match original {
            Text::Utf32(units) if units[index] == u32::from(character) => 1,
            _ => character.len_utf16(),
        };
        for character in self.utf8[byte.min(self.byte)..self.byte].chars().rev() {
            self.index -= width(character, self.index - 1);
        }
        for character in self.utf8[self.byte..byte.max(self.byte)].chars() {
            self.index += width(character, self.index);
        }
        self.byte = byte;
        self.index
    }
}
