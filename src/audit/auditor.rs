//! Audits the tables that the Python binding passes on, one batch at a time.

use std::ops::Range;

use super::figures::figures_of;
use super::findings::Place;
use super::shown::Shown;
use super::stats::{Measured, Stats, TextSize};
use super::{page, table};
use crate::CoreBPE;
use crate::chat::rows::labeller::{Buffers, Labeller};
use crate::chat::rows::review::{Review, Reviewer};
use crate::chat::rows::table::ChatTable;
use crate::chat::{ChatMapper, ChatOptions};
use crate::error::{Error, Result, refused};
use crate::sys::threads::{pool, tasks};

/// A thread takes this many rows at a time.
const ROWS_PER_TASK: usize = 16;

/// An audit that is under way.
pub struct Auditor {
    bpe: CoreBPE,
    reviewer: Reviewer,
    stats: Stats,
    rows: u64,
}

/// Something as a terminal shows it, and as a notebook does.
pub struct Displayed {
    /// Plain text.
    pub text: String,
    /// A part of a page.
    pub html: String,
}

/// What one task has found. A row without a review has a cause, and whether it was dropped.
#[derive(Default)]
struct Part {
    rows: Vec<Result<Review, (String, bool)>>,
    measured: Measured,
    buffers: Buffers,
}

impl Auditor {
    /// An audit of what `mapper` would make. Without one, the rows have ids and labels already.
    pub fn new(
        bpe: &CoreBPE,
        mapper: Option<&ChatMapper>,
        max_tokens: Option<u64>,
    ) -> Result<Self> {
        let written = ChatOptions { is_written: true, ..ChatOptions::default() };
        let reviewer = match mapper {
            Some(mapper) => Reviewer::new(&mapper.labeller)?,
            None => Reviewer::new(&Labeller::with_options(bpe.chat(), None, written)?)?,
        };
        let stats = Stats::new(max_tokens, true)
            .of_chats(reviewer.labeller.options.max_length, mapper.is_none());
        Ok(Self { bpe: bpe.clone(), reviewer, stats, rows: 0 })
    }

    /// Those of a table's columns that the audit reads.
    pub fn columns_read<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        self.reviewer.labeller.columns_read(names)
    }

    /// Adds the next rows of the data set, which have the columns `names`.
    pub fn add(&mut self, table: ChatTable<'_>, names: &[&str], threads: usize) -> Result<()> {
        let Self { bpe, reviewer, stats, rows } = self;
        let (kind, size) = (reviewer.labeller.kind(names), TextSize::new(bpe));
        reviewer.labeller.check(kind)?;
        let (count, row) = table.rows(&reviewer.labeller)?;
        let review = |indexes: Range<usize>, part: &mut Part| {
            for index in indexes {
                part.rows.push(
                    match row(index).and_then(|row| reviewer.review(row, kind, &mut part.buffers)) {
                        Ok(Ok(review)) => {
                            part.measured
                                .add(&review, Some(&size))
                                .map_err(|error| error.in_item(index))?;
                            Ok(review)
                        }
                        Ok(Err(misfit)) if misfit.is_dropped => Err((misfit.cause, true)),
                        Ok(Err(misfit)) => {
                            Err((misfit.into_error(Default::default()).to_string(), false))
                        }
                        Err(failure @ (Error::Interrupted | Error::OutOfMemory)) => {
                            return Err(failure);
                        }
                        Err(cause) => Err((cause.to_string(), false)),
                    },
                );
            }
            Ok(())
        };
        let count_in_order = |part: &mut Part| {
            stats.add(&std::mem::take(&mut part.measured), true);
            for row in part.rows.drain(..) {
                let place = || Place::InDataSet { index: *rows };
                match row {
                    Ok(review) => stats.add_review(&review, Some(bpe), &place)?,
                    Err((cause, is_dropped)) => stats.add_skipped(&cause, is_dropped, &place),
                }
                *rows += 1;
            }
            Ok(())
        };
        tasks::run(
            count.div_ceil(ROWS_PER_TASK),
            pool::thread_count(threads)?,
            |task, part| review(task * ROWS_PER_TASK..count.min((task + 1) * ROWS_PER_TASK), part),
            count_in_order,
            |_, ()| {},
        )
    }

    /// The figures as JSON, as they are displayed, and as a whole page. `name` is the tokenizer's.
    pub fn report(&mut self, name: String) -> (String, Displayed, String) {
        self.stats.encoding = Some(name);
        let figures = figures_of(std::slice::from_ref(&self.stats));
        let json = serde_json::to_string(&figures[0]).expect("figures can be written");
        let displayed = Displayed { text: table::table(&figures), html: page::fragment(&figures) };
        (json, displayed, page::page(&figures))
    }

    /// Shows the first row of `table`, which has the columns `names`.
    pub fn show(&self, table: ChatTable<'_>, names: &[&str]) -> Result<Displayed> {
        let labeller = &self.reviewer.labeller;
        let (kind, (count, row)) = (labeller.kind(names), table.rows(labeller)?);
        let row = if count > 0 { row(0)? } else { return Err(refused("there is no row to show")) };
        let review = self.reviewer.review(row, kind, &mut Buffers::default())?;
        let review = review.map_err(|misfit| misfit.into_error(Default::default()))?;
        let shown = (0..review.sequences.len())
            .map(|index| Shown::of(&review, index, "Conversation", &self.bpe));
        let shown = shown.collect::<Result<Vec<_>>>()?;
        let text = Vec::from_iter(shown.iter().map(|shown| shown.for_terminal(false))).join("\n");
        Ok(Displayed { text, html: page::conversations(&shown) })
    }
}
