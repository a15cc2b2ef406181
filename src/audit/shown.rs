//! A conversation as it is shown: its text, in stretches that are trained on or not.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use crate::CoreBPE;
use crate::chat::IGNORED;
use crate::chat::rows::columns::RowKind;
use crate::chat::rows::review::{Review, trained_in};
use crate::error::{Error, Result};
use crate::text::escape::escaped_bytes;

/// One row of a conversation, or one side of a pair.
#[derive(Clone)]
pub(crate) struct Shown {
    /// Such as `Conversation 2, chosen: 14 tokens, 3 trained`.
    pub title: String,
    pub stretches: Vec<Stretch>,
}

#[derive(Clone)]
pub(crate) struct Stretch {
    pub is_trained: bool,
    pub bytes: Vec<u8>,
}

impl Shown {
    /// The sequence at `index` of `review`. Its title starts with `name`.
    pub fn of(review: &Review, index: usize, name: &str, bpe: &CoreBPE) -> Result<Self> {
        let (sequence, count) = (&review.sequences[index], review.sequences.len());
        let part = match (review.kind, review.verdict) {
            (RowKind::Pair, _) => [", chosen", ", rejected"][index].into(),
            (_, Some(is_good)) => format!(", labelled {is_good}"),
            (RowKind::Plain, _) if count > 1 => format!(", row {} of {count}", index + 1),
            _ => String::new(),
        };
        let title = format!(
            "{name}{part}: {} tokens, {} trained",
            sequence.ids.len(),
            trained_in(sequence)
        );
        let mut stretches = Vec::<Stretch>::new();
        for (position, (&id, &label)) in sequence.ids.iter().zip(&sequence.labels).enumerate() {
            let (bytes, is_trained) =
                (bpe.token_bytes(id).ok_or(Error::UnknownId { id, position })?, label != IGNORED);
            match stretches.last_mut().filter(|last| last.is_trained == is_trained) {
                Some(last) => last.bytes.extend(bytes),
                None => stretches.push(Stretch { is_trained, bytes: bytes.into() }),
            }
        }
        Ok(Self { title, stretches })
    }

    /// A line is either trained on or not, and its margin says which. So no text can fake a mark.
    pub fn for_terminal(&self, has_colour: bool) -> String {
        let mut out = escaped_bytes(self.title.as_bytes(), &[]) + "\n";
        for Stretch { is_trained, bytes } in &self.stretches {
            let (margin, style) = match is_trained {
                false => ("     ", Style::new().dimmed()),
                true => ("train", AnsiColor::Green.on_default()),
            };
            let style = if has_colour { style } else { Style::new() };
            for line in bytes.split_inclusive(|&byte| byte == b'\n') {
                let _ = writeln!(out, "{style}{margin} | {}{style:#}", escaped_bytes(line, &[]));
            }
        }
        out
    }
}
