//! `corebpe show --chat`, which prints conversations with their trained tokens marked.

use std::io::Write;

use super::standard_output::Out;
use super::terminal;
use crate::audit::Shown;
use crate::chat::rows::columns::RowKind;
use crate::corpus::Job;
use crate::corpus::passes::for_each_review;
use crate::{Error, Result};

/// Prints the first `limit` conversations of `job`.
pub(super) fn show(job: &Job, limit: u64, has_colour: bool, out: &mut Out) -> Result<()> {
    let mut shown = 0;
    let result = for_each_review(job, |review| {
        for index in 0..review.sequences.len() {
            let gap = if shown > 0 { "\n" } else { "" };
            shown += u64::from(index == 0 || review.kind == RowKind::Packed);
            if shown > limit {
                return Err(Error::Interrupted);
            }
            let sequence =
                Shown::of(review, index, &format!("Conversation {shown}"), job.tokenizer())?;
            write!(out, "{gap}{}", sequence.for_terminal(has_colour))?;
        }
        Ok(())
    });
    match result {
        Err(Error::Interrupted) => {
            out.flush()?;
            terminal::say("corebpe: there are more conversations; raise --limit to see them");
            Ok(())
        }
        Ok(_) if shown == 0 => Err(nothing_to_show()),
        other => other.map(drop),
    }
}

pub(super) fn nothing_to_show() -> Error {
    Error::BadRecord("there is no conversation; check the inputs".into())
}
