//! Checks that a record of plain text is what it is taken for: text, and one document.

use std::ops::Range;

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
    setup: &'a Setup,
    refuses_holes: bool,
    refuses_end_tokens: bool,
}

impl<'a> PlainText<'a> {
    pub fn new(block: &'a Block, setup: &'a Setup) -> Self {
        let (options, bytes) = (&setup.options, &block.bytes[..]);
        // With special tokens allowed, a whole file gets the token's id just where it has the token.
        let gets_their_ids = options.allow_special && !options.divides_text();
        // Source code and its documentation may well quote an end token.
        let is_code = || Extension::of(&setup.inputs[block.input].path).format().is_some();
        // One search of the block is quicker than one of each short record.
        let refuses_holes = !options.is_all_text() && memchr::memchr(0, bytes).is_some();
        let refuses_end_tokens = !(options.is_all_text() || gets_their_ids)
            && end_token_lines(bytes, setup).next().is_some()
            && !is_code();
        Self { block, setup, refuses_holes, refuses_end_tokens }
    }

    #[inline]
    pub fn read<'r>(&self, record: &'r [u8]) -> Result<&'r str, Problem> {
        if self.refuses_holes {
            check_for_hole(record)?;
        }
        let text = as_utf8(record)?;
        if self.refuses_end_tokens { self.check_undivided(text).map(|()| text) } else { Ok(text) }
    }

    /// Fails if a line of `text` is an end token that does more than end the text.
    fn check_undivided(&self, text: &str) -> Result<(), Problem> {
        let Block { continues, is_continued, .. } = *self.block;
        let divides = |line: &Range<usize>| match line.start {
            0 => !continues,
            _ => is_continued || !text[line.end..].trim_ascii_start().is_empty(),
        };
        let Some(line) = end_token_lines(text.as_bytes(), self.setup).find(divides) else {
            return Ok(());
        };
        let message = format!(
            "this line has only an end token, so the file may be documents with \"\\n{}\\n\" between \
             them",
            text[line.clone()].replace('\t', "\\t")
        );
        Err(Problem { at: line.start, ..Remedy::DivideAtEndTokens.mends(message) })
    }
}

/// The lines of `bytes` that have only an end token, and perhaps spaces or tabs around it.
fn end_token_lines<'a>(
    bytes: &'a [u8],
    setup: &'a Setup,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let own = setup.bpe.eos_id().and_then(|id| setup.bpe.token_bytes(id));
    let starts = memchr::memchr_iter(b'<', bytes).filter_map(|at| {
        match bytes[..at].iter().rposition(|byte| !matches!(byte, b' ' | b'\t')) {
            Some(before) => ends_line(&bytes[before]).then_some(before + 1),
            None => Some(0),
        }
    });
    let lines = starts.map(|at| {
        at..memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |len| at + len)
    });
    lines.filter(move |line| {
        let line = bytes[line.clone()].trim_ascii();
        own == Some(line)
            || END_TOKENS.iter().any(|token| line.eq_ignore_ascii_case(token.as_bytes()))
    })
}
