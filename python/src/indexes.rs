//! Rust's places in a text are bytes, and Python's are characters.

use corebpe::Text;

/// One place in a text, both as a byte of its UTF-8 and as an index in the Python string.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    utf8: &'a str,
    original: Text<'a>,
    byte: usize,
    index: usize,
}

impl<'a> Cursor<'a> {
    /// At the start of `utf8`, which is `original` converted.
    pub fn new(utf8: &'a str, original: Text<'a>) -> Self {
        Self { utf8, original, byte: 0, index: 0 }
    }

    /// Moves to `byte`, which is quick if that is a little further on.
    pub fn index_of(&mut self, byte: usize) -> usize {
        if matches!(self.original, Text::Utf8(_)) {
            return byte;
        }
        // Python counts a pair of surrogates as two characters.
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
