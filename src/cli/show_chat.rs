//! `corebpe show --chat`, which prints conversations with their trained tokens marked.

use std::io::Write;

use anstyle::{AnsiColor, Style};

use super::standard_output::Out;
use super::terminal;
use crate::chat::IGNORED;
use crate::corpus::{Document, Job};
use crate::{CoreBPE, Error, Result};

/// Prints the first `limit` conversations of `job`.
pub(super) fn show(job: &Job, limit: u64, has_colour: bool, out: &mut Out) -> Result<()> {
    let mut shown = 0;
    let result = job.for_each(|document| {
        if shown == limit {
            return Err(Error::Interrupted);
        }
        shown += 1;
        print(job.tokenizer(), document, shown, has_colour, out)
    });
    match result {
        Err(Error::Interrupted) => {
            out.flush()?;
            terminal::say("corebpe: there are more conversations; raise --limit to see them");
            Ok(())
        }
        Ok(_) if shown == 0 => {
            Err(Error::BadRecord("there is no conversation; check the inputs".into()))
        }
        other => other.map(drop),
    }
}

/// A line is either trained on or not, and its margin says which. So no text can fake a mark.
fn print(
    bpe: &CoreBPE,
    Document { ids, labels, .. }: Document<'_>,
    number: u64,
    has_colour: bool,
    out: &mut Out,
) -> Result<()> {
    let trained = labels.iter().filter(|&&label| label != IGNORED).count();
    let gap = if number > 1 { "\n" } else { "" };
    writeln!(out, "{gap}Conversation {number}: {} tokens, {trained} trained", ids.len())?;
    let mut ids = ids.iter();
    for run in labels.chunk_by(|&a, &b| (a == IGNORED) == (b == IGNORED)) {
        let tokens = ids.by_ref().take(run.len()).filter_map(|&id| bpe.token_bytes(id));
        let (margin, style) = match run[0] {
            IGNORED => ("     ", Style::new().dimmed()),
            _ => ("train", AnsiColor::Green.on_default()),
        };
        let style = if has_colour { style } else { Style::new() };
        for line in Vec::from_iter(tokens).concat().split_inclusive(|&byte| byte == b'\n') {
            writeln!(out, "{style}{margin} | {}{style:#}", terminal::escaped_bytes(line, &[]))?;
        }
    }
    Ok(())
}
