//! Tells a file with old Mac line ends, which are CR alone, from one with LF or CRLF.

use std::io;

use super::stream::{PEEK_STEP, Stream, put_back, read_more};

/// A CR is a line end if no LF follows within this many bytes. Otherwise it is part of a line.
const DISTANCE_TO_LF: usize = 64 << 10;

/// Whether the lines of `stream` end in CR alone. It consumes nothing. It gives up on a first line
/// of more than `max_line_bytes`, so that an endless one is still refused at once.
pub(super) fn has_lone_returns(stream: &mut Stream, max_line_bytes: usize) -> io::Result<bool> {
    let (mut start, mut first_return) = (Vec::new(), None);
    let has_lone_returns = loop {
        let seen = start.len();
        let limit = first_return.map_or(max_line_bytes.saturating_add(1), |at| at + DISTANCE_TO_LF);
        if seen >= limit || read_more(stream, &mut start, PEEK_STEP.min(limit - seen))? == 0 {
            break first_return.is_some();
        }
        if start[seen..].contains(&b'\n') {
            break false;
        }
        first_return = first_return.or(memchr::memchr(b'\r', &start[seen..]).map(|at| seen + at));
    };
    put_back(stream, start);
    Ok(has_lone_returns)
}
