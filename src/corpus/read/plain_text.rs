//! Checks that a record of plain text is what it is taken for: text, and one document.

use super::block::Block;
use crate::corpus::inputs::extension::Extension;
use crate::corpus::problems::{Problem, Remedy, as_utf8, check_for_hole};
use crate::corpus::setup::Setup;
use crate::corpus::source::detection::ends_line;

/// A corpus may have been prepared for another model than the job's, so these count for every job.
const END_TOKENS: [&str; 9] = [
    "<|endoftext|>",
    "<|end_of_text|>",
    "<｜end▁of▁sentence｜>",
    "</s>",
    "<eos>",
    "<|eos|>",
    "<|end|>",
    "<|im_end|>",
    "<|eot_id|>",
];

/// The checks that apply to one block.
pub(super) struct PlainText<'a> {
    block: &'a Block,
    refuses_holes: bool,
    refuses_end_tokens: bool,
    own_end_token: Option<&'a [u8]>,
}

impl<'a> PlainText<'a> {
    pub fn new(block: &'a Block, setup: &'a Setup) -> Self {
        let options = &setup.options;
        // Source code and its documentation may well quote an end token.
        let is_code = |index: usize| {
            setup
                .inputs
                .get(index)
                .is_some_and(|input| Extension::of(&input.path).format().is_some())
        };
        let is_vouched_for = options.is_all_text();
        // With special tokens allowed, a whole file gets the token's id just where it has the token.
        let gets_their_ids = options.allow_special && !options.divides_text();
        Self {
            block,
            refuses_holes: !is_vouched_for,
            refuses_end_tokens: !(is_vouched_for || gets_their_ids || is_code(block.input)),
            own_end_token: setup.bpe.eos_id().and_then(|id| setup.bpe.token_bytes(id)),
        }
    }

    pub fn read<'r>(&self, record: &'r [u8]) -> Result<&'r str, Problem> {
        if self.refuses_holes {
            check_for_hole(record)?;
        }
        let text = as_utf8(record)?;
        let starts = memchr::memchr_iter(b'<', if self.refuses_end_tokens { record } else { &[] });
        let Some((at, token)) = { starts }.find_map(|at| Some((at, self.divider_at(text, at)?)))
        else {
            return Ok(text);
        };
        let message = format!(
            "this line has only an end token, so the file may be documents with \"\\n{token}\\n\" \
             between them"
        );
        Err(Problem { at, ..Remedy::DivideAtEndTokens.mends(message) })
    }

    /// The line that starts at `at`, if it is an end token that does more than end the text.
    fn divider_at<'r>(&self, text: &'r str, at: usize) -> Option<&'r str> {
        let (before, rest) = text.as_bytes().split_at(at);
        if !before.last().map_or(!self.block.continues, ends_line) {
            return None;
        }
        let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let line = text[at..at + len].trim_ascii_end();
        let is_token = END_TOKENS.iter().any(|token| line.eq_ignore_ascii_case(token))
            || self.own_end_token == Some(line.as_bytes());
        let is_last = || rest[len..].trim_ascii_start().is_empty() && !self.block.is_continued;
        (is_token && (at == 0 || !is_last())).then_some(&text[at..at + len])
    }
}
