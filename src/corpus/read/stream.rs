//! A byte stream from any source, with helpers to peek at its start and to read more.

use std::io::{self, Cursor, Read};
use std::time::Duration;

pub(crate) type Stream = Box<dyn Read + Send>;

/// How often a waiting thread checks whether the job has failed.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) const PEEK_STEP: usize = 4 << 10;
const MOST_PEEKED: usize = 64 << 10;

/// Returns the first bytes of `stream` without consuming them. It stops reading as soon as
/// `is_enough` accepts them, so it does not wait on a pipe for more than is needed. It also stops
/// at about [`MOST_PEEKED`] bytes.
pub(super) fn peek(stream: &mut Stream, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while !is_enough(&start)
        && start.len() < MOST_PEEKED
        && read_more(stream, &mut start, PEEK_STEP)? > 0
    {}
    put_back(stream, start.clone());
    Ok(start)
}

/// Makes `stream` give `bytes` again before the rest.
pub(super) fn put_back(stream: &mut Stream, bytes: Vec<u8>) {
    let rest = std::mem::replace(stream, Box::new(io::empty()));
    *stream = Box::new(Cursor::new(bytes).chain(rest));
}

/// Reads once, and appends up to `most` bytes to `bytes`. Returns how many it appended, which is
/// zero only at the end of the stream.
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
