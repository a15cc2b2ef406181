//! Finds where paragraphs, lines and sentences end. That depends only on the text, not on the
//! tokenizer. Each search goes from right to left, and reads little beyond the range that it is given.

use std::iter::from_fn;
use std::ops::Range;

use memchr::memrchr2;
use unicode_segmentation::UnicodeSegmentation;

/// A unit of text, at whose end a chunk may be cut. They are ordered from smallest to largest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Boundary {
    /// Beside white space, or after Chinese or Japanese punctuation
    #[default]
    Word,
    /// By Unicode's rules, except that a single line break does not end a sentence
    Sentence,
    /// At LF, CRLF or CR
    Line,
    /// At a blank line
    Paragraph,
    /// Before a heading, and never just after one or inside a code block that fits
    Markdown,
}

/// This many bytes on either side of a place are read to tell what kind of place it is.
const CONTEXT: usize = 64;

/// Sentences are looked for in this many bytes at a time. The search usually ends in the first.
const STRIDE: usize = 192;

impl Boundary {
    /// The [`Self::cuts`] of this unit, and then those of each smaller one.
    pub(super) fn cuts_or_smaller(
        self,
        text: &str,
        within: Range<usize>,
    ) -> impl Iterator<Item = usize> {
        let units = [Self::Paragraph, Self::Line, Self::Sentence]
            .into_iter()
            .filter(move |&unit| unit <= self);
        units.flat_map(move |unit| unit.cuts(text, within.clone()))
    }

    /// The places to cut at the end of such a unit, from last to first. Each is at most `within.end`,
    /// and has more than white space between `within.start` and itself.
    fn cuts(self, text: &str, within: Range<usize>) -> Box<dyn Iterator<Item = usize> + '_> {
        let (start, end) = (within.end - text[within.clone()].trim_start().len(), within.end);
        // A chunk keeps the line breaks that end it, if they fit.
        let cuts: Box<dyn Iterator<Item = usize>> = match self {
            Self::Word | Self::Markdown => Box::new(None.into_iter()),
            Self::Sentence => Box::new(sentence_ends(text, start..end).flat_map(|at| {
                let breaks = line_breaks(text, at..after_white_space(text, at)).next();
                breaks.map(|run| run.end).into_iter().chain([at])
            })),
            Self::Line | Self::Paragraph => Box::new(
                line_breaks(text, start..after_white_space(text, end))
                    .filter(move |run| self == Self::Line || has_blank_line(&text[run.clone()]))
                    .flat_map(|run| [run.end, run.start]),
            ),
        };
        Box::new(cuts.filter(move |&at| start < at && at <= end))
    }
}

/// The end of the white space that starts at `at`, or of its first [`CONTEXT`] bytes.
fn after_white_space(text: &str, at: usize) -> usize {
    let end = text.ceil_char_boundary(at + CONTEXT);
    end - text[at..end].trim_start().len()
}

/// Each run of white space that has a line break, up to its last one. They come from last to first.
fn line_breaks(text: &str, mut within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    from_fn(move || {
        let last = within.start + memrchr2(b'\n', b'\r', &text.as_bytes()[within.clone()])?;
        within.end = within.start + text[within.start..last].trim_end().len();
        Some(within.end..last + 1)
    })
}

fn has_blank_line(white_space: &str) -> bool {
    let count = |end| white_space.bytes().filter(|&byte| byte == end).count();
    count(b'\n') > 1 || count(b'\r') > 1
}

/// The ends of sentences, from last to first. The white space after one is left to the next, since
/// tokens hold the space before a word.
fn sentence_ends(text: &str, within: Range<usize>) -> impl Iterator<Item = usize> {
    let strides = (within.start + 1..=within.end).rev().step_by(STRIDE);
    strides.flat_map(move |last| {
        let first = last.saturating_sub(STRIDE - 1);
        let from = text.floor_char_boundary(first.saturating_sub(CONTEXT)).max(within.start);
        let part = unwrapped(&text[from..text.ceil_char_boundary(last + CONTEXT)]);
        let ends = part.split_sentence_bound_indices().filter_map(|(at, sentence)| {
            Some(sentence.trim_end().len()).filter(|&len| len > 0).map(|len| from + at + len)
        });
        // The last sentence may end only because the part does.
        let end_of_part = from + part.trim_end().len();
        let is_wanted = |at: &usize| (first..=last).contains(at) && *at < end_of_part;
        Vec::from_iter(ends.filter(is_wanted)).into_iter().rev()
    })
}

/// `text` with spaces for the line breaks inside its paragraphs. Its length stays the same.
fn unwrapped(text: &str) -> String {
    let mut unwrapped = text.to_owned();
    for run in line_breaks(text, 0..text.len()).filter(|run| !has_blank_line(&text[run.clone()])) {
        unwrapped.replace_range(run.clone(), &" ".repeat(run.len()));
    }
    unwrapped
}
