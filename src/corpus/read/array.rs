//! Finds where each element of a streamed JSON array ends, without parsing the elements.

#[derive(Default)]
pub(super) struct ArrayScanner {
    /// How many brackets and braces are open, the array's own included.
    depth: u64,
    is_closed: bool,
    has_commas: bool,
    in_string: bool,
    after_backslash: bool,
}

pub(super) enum ArrayMark {
    /// The offset of a bracket or comma of the outer array. It ends any element before it.
    Delimiter(usize),
    /// The offset of the first byte after the array that is not white space.
    Excess(usize),
}

impl ArrayScanner {
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether an element must come before the delimiter that was found last. That is so from the
    /// first comma on: `[]` is valid, but `[,1]` and `[1,]` are not.
    pub fn needs_element(&self) -> bool {
        self.has_commas
    }

    /// Consumes `bytes` up to and including the first mark, and returns that mark. If there is
    /// none, it consumes them all.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<ArrayMark> {
        if self.is_closed {
            return bytes
                .iter()
                .position(|byte| !byte.is_ascii_whitespace())
                .map(ArrayMark::Excess);
        }
        let mut at = 0;
        while at < bytes.len() {
            if self.in_string && !std::mem::take(&mut self.after_backslash) {
                at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
                self.after_backslash = bytes[at] == b'\\';
                self.in_string = self.after_backslash;
            } else if !self.in_string {
                match (bytes[at], self.depth) {
                    (b'[', 0) => {
                        self.depth = 1;
                        return Some(ArrayMark::Delimiter(at));
                    }
                    (b',' | b']', 1) => {
                        self.is_closed = bytes[at] == b']';
                        self.has_commas |= !self.is_closed;
                        return Some(ArrayMark::Delimiter(at));
                    }
                    (b'[' | b'{', _) => self.depth += 1,
                    (b']' | b'}', 2..) => self.depth -= 1,
                    (b'"', _) => self.in_string = true,
                    _ => {}
                }
            }
            at += 1;
        }
        None
    }
}
