//! UTF-16 as a stream of UTF-8. A lone surrogate becomes U+FFFD, as it does everywhere else.

use std::io::{self, Cursor, Read};

use super::Stream;
use super::source::read_more;
use crate::Text;

pub(super) struct FromUtf16 {
    stream: Stream,
    to_unit: fn([u8; 2]) -> u16,
    /// Half a unit, or half a pair, that waits for the rest.
    pending: Vec<u8>,
    ready: Cursor<Vec<u8>>,
}

impl FromUtf16 {
    pub fn new(stream: Stream, is_big_endian: bool) -> Self {
        let to_unit = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        Self { stream, to_unit, pending: Vec::new(), ready: Cursor::default() }
    }
}

impl Read for FromUtf16 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 {
            let is_at_end = read_more(&mut self.stream, &mut self.pending, 64 << 10)? == 0;
            match self.pending.len() {
                0 => return Ok(0),
                1 if is_at_end => {
                    let problem = "it ends in the middle of a UTF-16 character";
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, problem));
                }
                _ => {}
            }
            let mut units: Vec<u16> =
                self.pending.as_chunks().0.iter().copied().map(self.to_unit).collect();
            units.pop_if(|last| !is_at_end && (0xd800..0xdc00).contains(last));
            self.pending.drain(..2 * units.len());
            self.ready = Cursor::new(Text::Utf16(&units).to_utf8(&mut Vec::new()).into());
        }
        self.ready.read(buffer)
    }
}
