//! A byte stream from any source: peeking at its start, reading more, and saying why that failed.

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
pub(crate) fn peek(stream: &mut Stream, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
    peek_up_to(MOST_PEEKED, stream, is_enough)
}

/// Like [`peek`], with another limit.
pub(crate) fn peek_up_to(
    limit: usize,
    stream: &mut Stream,
    is_enough: impl Fn(&[u8]) -> bool,
) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while !is_enough(&start) && start.len() < limit {
        let step = start.len().max(PEEK_STEP);
        if read_more(stream, &mut start, step)? == 0 {
            break;
        }
    }
    put_back(stream, start.clone());
    Ok(start)
}

/// Makes `stream` give `bytes` again before the rest.
pub(crate) fn put_back(stream: &mut Stream, bytes: Vec<u8>) {
    let rest = std::mem::replace(stream, Box::new(io::empty()));
    *stream = Box::new(Cursor::new(bytes).chain(rest));
}

/// Reads once, and appends up to `most` bytes to `bytes`. Returns how many it appended, which is
/// zero only at the end of the stream.
pub(crate) fn read_more(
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

/// The error for a stream that is intact, but of a kind that cannot be read.
pub(crate) fn unreadable(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, problem)
}

/// Explains to the user why reading failed. `after_records` says whether records have already been
/// read from this file. Those may be damaged too, because a checksum comes after the data that it
/// covers.
pub(crate) fn explain(error: &io::Error, after_records: bool) -> String {
    match error.kind() {
        _ if error.raw_os_error().is_some() => format!("the file cannot be read: {error}"),
        io::ErrorKind::Unsupported => error.to_string(),
        io::ErrorKind::UnexpectedEof => format!("the file is cut short ({error}); copy it again"),
        _ if after_records => format!(
            "the file is damaged ({error}), and the text read from it before this line may be \
             wrong too; copy it again"
        ),
        _ => format!("the file is damaged ({error}); copy it again"),
    }
}
