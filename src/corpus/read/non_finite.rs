//! Python writes `NaN` and `Infinity` into JSON, which does not allow them. A record that fails to
//! parse is tried again with those words replaced.

use crate::corpus::problems::Problem;

/// pandas means a missing value by NaN. A number that is too large for a float parses as infinity.
const REPLACEMENTS: [(&[u8], &[u8]); 2] = [(b"NaN", b"null"), (b"Infinity", b"1e999")];

/// Calls `parse` on `record`. If that fails, and it has such words, calls it again without them.
pub(super) fn allowing<T>(
    record: &[u8],
    mut parse: impl FnMut(&[u8]) -> Result<T, Problem>,
) -> Result<T, Problem> {
    parse(record).or_else(|problem| match replaced(record) {
        Some(json) => parse(&json).map_err(|second| Problem { at: 0, ..second }),
        None => Err(problem),
    })
}

/// `json` with the words replaced outside its strings, or `None` if it has none.
fn replaced(json: &[u8]) -> Option<Vec<u8>> {
    let (mut out, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(len) = json.get(at..).and_then(|rest| memchr::memchr3(b'"', b'N', b'I', rest)) {
        at += len;
        if json[at] == b'"' {
            at = closing_quote(json, at + 1)?;
        } else if let Some((word, replacement)) =
            REPLACEMENTS.iter().find(|(word, _)| json[at..].starts_with(word))
        {
            out.extend_from_slice(&json[copied..at]);
            out.extend_from_slice(replacement);
            copied = at + word.len();
        }
        at += 1;
    }
    (copied > 0).then(|| [&out, &json[copied..]].concat())
}

fn closing_quote(json: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}
