//! Converts a stream of UTF-16 to UTF-8. A lone surrogate becomes U+FFFD, as it does everywhere
//! else.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytes;

use super::stream::Stream;

/// `stream` must start with a byte order mark.
pub(super) fn to_utf8(stream: Stream) -> Stream {
    Box::new(DecodeReaderBytes::new(WholeUnits { stream, is_odd: false }))
}

/// Fails if the stream has an odd number of bytes, which means that the file was truncated. The
/// decoder would hide that by writing U+FFFD.
struct WholeUnits {
    stream: Stream,
    is_odd: bool,
}

impl Read for WholeUnits {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.stream.read(buffer)?;
        self.is_odd ^= len % 2 == 1;
        if len == 0 && self.is_odd && !buffer.is_empty() {
            let problem = "it ends in the middle of a UTF-16 character";
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, problem));
        }
        Ok(len)
    }
}
