//! Goes through the parts of some units in order, a block at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::framing::{Framer, Progress};
use super::source::{Layout, Source, explain};
use super::{Block, Kind, Part};
use crate::corpus::plan::{Place, Unit};
use crate::corpus::{Job, OnError};

enum Open<'a> {
    Stream(Box<Framer<'a>>),
    #[cfg(feature = "parquet")]
    Parquet(Box<crate::corpus::parquet::Rows<'a>>),
}

impl Open<'_> {
    /// Also returns how many of the part's stored bytes are now behind.
    fn read(&mut self, block: &mut Block) -> (Progress, u64) {
        match self {
            Self::Stream(framer) => (framer.read(block), framer.consumed()),
            #[cfg(feature = "parquet")]
            Self::Parquet(rows) => (rows.read(block), rows.consumed()),
        }
    }
}

pub(in crate::corpus) struct Reader<'a> {
    job: &'a Job,
    units: VecDeque<Unit>,
    divides_files: bool,
    stopped: Arc<AtomicBool>,
    /// How many parts of the first unit are finished, and their stored size.
    parts_done: usize,
    bytes_done: u64,
    /// The part being read, and how much of it has been reported.
    open: Option<Open<'a>>,
    reported: u64,
}

impl<'a> Reader<'a> {
    /// With `divides_files`, a file that is one document is passed on in parts.
    pub fn new(
        job: &'a Job,
        units: Vec<Unit>,
        divides_files: bool,
        stopped: Arc<AtomicBool>,
    ) -> Self {
        let (parts_done, bytes_done, open, reported) = Default::default();
        Self {
            job,
            units: units.into(),
            divides_files,
            stopped,
            parts_done,
            bytes_done,
            open,
            reported,
        }
    }

    /// Fills `block`, or returns `false` at the end. Whatever goes wrong is a record of the block.
    pub fn read(&mut self, block: &mut Block) -> bool {
        let Some(unit) = self.units.front().cloned() else { return false };
        let input = unit.inputs.start + self.parts_done;
        reset(block);
        block.input = input;
        if let Some(found) = self.job.inputs.get(input) {
            let range = unit.part(input);
            let bytes = found.bytes.unwrap_or(0).min(range.end) - range.start;
            let part = Part { input, range, bytes, bytes_before: self.bytes_done };
            let is_new = |place: Place| {
                unit.done.is_none_or(|done| (place.input, place.offset) > (done.input, done.offset))
            };
            let progress = is_new(part.end()).then(|| self.read_part(&part, block));
            block.records.retain(|record| is_new(record.end));
            if progress == Some(Progress::More) {
                return true;
            }
            block.stored_bytes += part.bytes.saturating_sub(std::mem::take(&mut self.reported));
            (self.open, self.parts_done) = (None, self.parts_done + 1);
            self.bytes_done += part.bytes;
        }
        if input + 1 >= unit.inputs.end {
            block.ends_unit = true;
            (self.parts_done, self.bytes_done) = (0, 0);
            self.units.pop_front();
        }
        true
    }

    fn read_part(&mut self, part: &Part, block: &mut Block) -> Progress {
        let is_fresh = self.open.is_none();
        let mut open = match self.open.take().map_or_else(|| self.start(part), Ok) {
            Ok(open) => open,
            Err(problem) => {
                block.kind = Kind::Rows;
                block.push_problem(0, part.end(), problem);
                return Progress::Finished;
            }
        };
        let (progress, consumed) = open.read(block);
        let has_size = self.job.inputs[part.input].bytes.is_some();
        let may_skip = self.job.options.on_error == OnError::Skip && has_size;
        if is_fresh && may_skip && block.is_continued && self.find_bad_part(part, block) {
            return Progress::Finished;
        }
        let consumed = if has_size { consumed.min(part.bytes) } else { consumed };
        block.stored_bytes = consumed - std::mem::replace(&mut self.reported, consumed);
        self.open = Some(open);
        progress
    }

    /// A document can be skipped only before any of it is written, so a large one is checked first.
    /// If it has a bad part, that takes the place of `block`, as if it were the whole.
    fn find_bad_part(&self, part: &Part, block: &mut Block) -> bool {
        let (Ok(mut open), mut trial) = (self.start(part), Block::default()) else { return false };
        loop {
            reset(&mut trial);
            let (progress, _) = open.read(&mut trial);
            let is_utf8 = simdutf8::basic::from_utf8(&trial.bytes).is_ok();
            if !is_utf8 || trial.records.iter().any(|record| record.problem.is_some()) {
                trial.records.iter_mut().for_each(|record| record.end = part.end());
                *block =
                    Block { input: block.input, continues: false, is_continued: false, ..trial };
                return true;
            }
            if progress == Progress::Finished {
                return false;
            }
        }
    }

    fn start(&self, part: &Part) -> Result<Open<'a>, String> {
        let (input, options) = (&self.job.inputs[part.input], &self.job.options);
        let mut source = Source::open(input, options, &self.stopped).map_err(|e| explain(&e))?;
        if source.layout == Layout::Parquet {
            #[cfg(not(feature = "parquet"))]
            return Err(crate::corpus::without_parquet().to_string());
            #[cfg(feature = "parquet")]
            return crate::corpus::parquet::Rows::open(&input.path, part.clone(), options)
                .map(|rows| Open::Parquet(Box::new(rows)));
        }
        if part.range.start > 0 {
            source.seek(input, part.range.start - 1).map_err(|error| explain(&error))?;
        }
        let cutter = self.divides_files.then_some(&*self.job.bpe.model);
        Ok(Open::Stream(Box::new(Framer::new(source, part.clone(), options, cutter))))
    }
}

/// Empties `block`, and keeps its memory.
fn reset(block: &mut Block) {
    let Block { mut bytes, mut records, .. } = std::mem::take(block);
    bytes.clear();
    records.clear();
    *block = Block { bytes, records, ..Block::default() };
}
