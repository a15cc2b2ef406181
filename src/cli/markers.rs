//! The flags `--bos` and `--eos`.

use std::ffi::OsString;
use std::path::Path;

use super::arguments::InputFlags;
use crate::Marker;

/// Interprets the word after `--bos` or `--eos`. The token is optional, so `--eos data.jsonl` is
/// ambiguous. After `=`, the word is always a token. After a space, it is an input if it is `-`,
/// contains `*`, or is an existing path.
pub(super) fn marker(
    flag_with_equals: &str,
    given: Option<Option<String>>,
    arguments: &[OsString],
    input: &mut InputFlags,
) -> Option<Marker> {
    let Some(word) = given? else { return Some(Marker::Own) };
    let is_attached = arguments.contains(&format!("{flag_with_equals}{word}").into());
    if is_attached || !(word == "-" || word.contains('*') || Path::new(&word).exists()) {
        return Some(Marker::Token(word));
    }
    input.inputs.insert(0, word.into());
    Some(Marker::Own)
}
