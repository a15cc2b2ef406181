//! A stream of bytes from anywhere, and the two ways in which it is read.

use std::io::{self, Cursor, Read};
use std::time::Duration;

pub(crate) type Stream = Box<dyn Read + Send>;

/// How often a thread that waits for input looks whether the job has failed meanwhile.
pub(crate) const PATIENCE: Duration = Duration::from_millis(50);

const PEEK_STEP: usize = 4 << 10;
const MOST_PEEKED: usize = 64 << 10;

/// The start of `stream`, which stays in it. No more is waited for than `is_enough` asks.
pub(super) fn peek(stream: &mut Stream, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while !is_enough(&start)
        && start.len() < MOST_PEEKED
        && read_more(stream, &mut start, PEEK_STEP)? > 0
    {}
    let rest = std::mem::replace(stream, Box::new(io::empty()));
    *stream = Box::new(Cursor::new(start.clone()).chain(rest));
    Ok(start)
}

/// Appends what one read gives, and returns its length, which is zero only at the end.
pub(super) fn read_more(
    stream: &mut Stream,
    bytes: &mut Vec<u8>,
    most: usize,
) -> io::Result<usize> {
    let len = bytes.len();
    bytes.resize(len + most, 0);
    loop {
        match stream.read(&mut bytes[len..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            read => {
                bytes.truncate(len + read.as_ref().map_or(0, |&read| read));
                return read;
            }
        }
    }
}
