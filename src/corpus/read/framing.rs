//! Cuts a stream into blocks of whole records. A record that exceeds the size limit is dropped as
//! it is read, so memory stays bounded however long the record is.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::array::{ArrayMark, ArrayScanner};
use super::block::{BLOCK_BYTES, Block, InputPart, Kind, Supply};
use super::csv::{CsvHeader, RowScanner};
use super::pass::Pass;
use super::separator::Separator;
use crate::CoreBPE;
use crate::corpus::plan::RecordEnd;
use crate::corpus::problems::{Problem, Remedy, open_quote, too_long};
use crate::corpus::source::stream::{explain, read_more};
use crate::corpus::source::{Shape, Source};

const SMALLEST_READ: usize = 16 << 10;

/// A typical compression ratio for text.
const USUAL_COMPRESSION: u64 = 4;

enum RecordBoundary<'a> {
    Newline,
    Separator(Separator),
    Array(ArrayScanner),
    Csv(RowScanner, Arc<CsvHeader>),
    /// The whole file is one document. If there are tokenizers, the document is passed on in parts,
    /// cut where that changes the ids of none.
    File(&'a [CoreBPE]),
}

pub(super) struct Framer<'a> {
    source: Source,
    part: InputPart,
    boundary: RecordBoundary<'a>,
    max_record_bytes: usize,
    /// The start of the next record, which was read along with the previous block.
    carried: Vec<u8>,
    /// The offset of `carried` in the stream.
    offset: u64,
    /// The number of lines read before `carried`.
    lines: u64,
    /// Where the search for a boundary resumes. No boundary starts between the start of the current
    /// record and this offset in the buffer.
    scanned: usize,
    /// Whether the current record is being dropped, because it is too long or belongs to the
    /// previous unit.
    is_discarding: bool,
    has_records: bool,
}

impl<'a> Framer<'a> {
    /// If `part` starts inside the file, `source` must be positioned one byte before it. Everything
    /// up to the first line end is then dropped. So a line that starts exactly at the part's start
    /// is kept. A CSV file comes with its `header`.
    pub fn new(source: Source, header: Option<CsvHeader>, part: InputPart, pass: Pass<'a>) -> Self {
        let options = &pass.setup.options;
        let boundary = match (source.shape, &options.separator, header) {
            (_, _, Some(header)) => {
                RecordBoundary::Csv(RowScanner::new(header.dialect), header.into())
            }
            (Shape::JsonArray, ..) => RecordBoundary::Array(ArrayScanner::default()),
            (Shape::Text, Some(separator), _) => {
                RecordBoundary::Separator(Separator::new(separator))
            }
            (Shape::Text, ..) if !options.lines => RecordBoundary::File(pass.cutters),
            _ if source.has_lone_returns => RecordBoundary::Separator(Separator::new("\n")),
            _ => RecordBoundary::Newline,
        };
        let (offset, is_discarding) = (source.origin, part.range.start > 0);
        let (carried, lines, scanned, has_records) = Default::default();
        let max_record_bytes = options.max_record_bytes;
        Self {
            source,
            part,
            boundary,
            max_record_bytes,
            carried,
            offset,
            lines,
            scanned,
            is_discarding,
            has_records,
        }
    }

    /// How many of the part's bytes on disk have been read.
    pub fn consumed(&self) -> u64 {
        self.source.consumed.load(Relaxed)
    }

    /// Reads until at least one record is complete, and puts the complete records in `block`. It
    /// does not wait for a full block, so a slow pipe never delays a complete record.
    pub fn read(&mut self, block: &mut Block) -> Supply {
        block.kind = match &self.boundary {
            RecordBoundary::Csv(_, header) => Kind::Csv(Arc::clone(header)),
            _ if self.source.shape == Shape::Text => Kind::Text,
            _ => Kind::Json,
        };
        block.origin = self.part.range.start.saturating_sub(1);
        block.lines_before = self.lines;
        block.has_lone_returns = self.source.has_lone_returns;
        block.bytes.append(&mut self.carried);
        block.continues = matches!(self.boundary, RecordBoundary::File(_)) && self.has_records;

        let mut start = 0;
        while start == 0 && block.records.is_empty() {
            // Limit the read by the file's size. Small files are common, and zeroing a whole
            // block's buffer for each one would be most of the work.
            let most = (self.part.bytes.saturating_mul(USUAL_COMPRESSION).max(self.consumed())
                as usize)
                .clamp(SMALLEST_READ, BLOCK_BYTES);
            match read_more(&mut self.source.stream, &mut block.bytes, most) {
                Ok(0) => return self.finish(block),
                Ok(_) => {}
                Err(error) => {
                    let problem = explain(&error, self.offset > self.source.origin);
                    return self.give_up(block, block.bytes.len(), problem.into());
                }
            }
            match self.take_records(block, false) {
                Some(taken) => start = taken,
                None => return Supply::Finished,
            }
        }
        self.carried.extend_from_slice(&block.bytes[start..]);
        block.bytes.truncate(start);
        self.lines += block.count_lines(0..start);
        self.offset += start as u64;
        self.scanned -= start;
        Supply::More
    }

    /// Adds the complete records in the buffer to `block`. Returns the offset of the first byte
    /// that is still needed, or `None` if the part has no more records.
    fn take_records(&mut self, block: &mut Block, ends_file: bool) -> Option<usize> {
        let mut start = 0;
        loop {
            let rest = &block.bytes[self.scanned..];
            let (found, overlap) = match &mut self.boundary {
                &mut RecordBoundary::File(cutters) => return self.take_part(cutters, block),
                RecordBoundary::Csv(scanner, _) => (scanner.scan(rest).map(|at| at..at + 1), 0),
                RecordBoundary::Newline => (memchr::memchr(b'\n', rest).map(|at| at..at + 1), 0),
                RecordBoundary::Separator(finder) => {
                    (finder.find(rest, ends_file), finder.max_len())
                }
                RecordBoundary::Array(scanner) => match scanner.scan(rest) {
                    None => (None, 0),
                    Some(ArrayMark::Delimiter(at)) => (Some(at..at + 1), 0),
                    Some(ArrayMark::Excess(at)) => {
                        let problem = "more follows the JSON array; a file is one array of objects, \
                                       or one object a line";
                        self.give_up(block, self.scanned + at, problem.to_owned().into());
                        return None;
                    }
                },
            };
            let Some(found) = found else {
                self.scanned = block.bytes.len().saturating_sub(overlap).max(start);
                if !self.is_discarding
                    && self.scanned - start > self.max_record_bytes.saturating_add(1)
                {
                    // The record's end is not known yet, so use the offset just after its start.
                    block.push_problem(start, self.place(start + 1), self.too_long());
                    self.is_discarding = true;
                }
                let is_past = self.is_discarding && self.is_past_part(self.scanned);
                return (!is_past).then_some(if self.is_discarding { self.scanned } else { start });
            };
            self.push(block, start, self.scanned + found.start);
            start = self.scanned + found.end;
            self.scanned = start;
            if self.is_past_part(start) {
                return None;
            }
        }
    }

    fn too_long(&self) -> Problem {
        match &self.boundary {
            RecordBoundary::Csv(scanner, _) if scanner.is_in_quotes() => {
                open_quote(self.max_record_bytes)
            }
            _ => too_long(self.max_record_bytes),
        }
    }

    fn is_past_part(&self, at: usize) -> bool {
        self.offset + at as u64 >= self.part.range.end
    }

    fn place(&self, at: usize) -> RecordEnd {
        let offset = self.offset + at as u64;
        self.part.place(offset, self.source.is_plain.then(|| offset - self.part.range.start))
    }

    /// Adds a record, unless it is blank.
    fn push(&mut self, block: &mut Block, start: usize, end: usize) {
        let mut record = &block.bytes[start..end];
        let mut first = start;
        if let RecordBoundary::Csv(_, header) = &self.boundary {
            let is_past_header = self.offset + end as u64 > self.source.origin + header.end;
            record = if is_past_header && !header.passes_over(record) { record } else { &[] };
        } else if matches!(block.kind, Kind::Json) {
            // Joining files with `cat` leaves byte order marks at the starts of lines.
            record =
                record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record).trim_ascii_start();
            first = end - record.len();
            record = record.trim_ascii_end();
        } else if matches!(self.boundary, RecordBoundary::Newline) {
            record = record.strip_suffix(b"\r").unwrap_or(record);
        } else if let RecordBoundary::Separator(separator) = &self.boundary {
            let inside = separator.without_bare_lines(record);
            (first, record) = (start + inside.start, &record[inside]);
        }
        if std::mem::take(&mut self.is_discarding) {
            return;
        }
        if record.is_empty() {
            if matches!(&self.boundary, RecordBoundary::Array(array) if array.needs_element()) {
                let problem = "a record is missing from the JSON array; remove the extra comma";
                block.push_problem(end, self.place(end), problem.to_owned().into());
            }
        } else if end - start > self.max_record_bytes.saturating_add(1)
            || record.len() > self.max_record_bytes
        {
            block.push_problem(start, self.place(start + 1), too_long(self.max_record_bytes));
        } else {
            block.push(first..first + record.len(), self.place(end));
        }
    }

    /// Handles a file that is one document. Once more than a block is buffered, it passes on the
    /// text up to the next safe cut. Without `cutters`, it only checks the size limit. The result
    /// means the same as that of [`Self::take_records`].
    fn take_part(&mut self, cutters: &[CoreBPE], block: &mut Block) -> Option<usize> {
        if cutters.is_empty() {
            let problem = (block.bytes.len() > self.max_record_bytes)
                .then(|| too_long(self.max_record_bytes));
            return problem.map_or(Some(0), |problem| self.refuse_file(block, problem));
        }
        // Checking a cut takes three whole characters, so the stretches that are searched overlap.
        const STRETCH: usize = 256;
        const OVERLAP: usize = 16;
        for mut at in (self.scanned.max(BLOCK_BYTES)..block.bytes.len()).step_by(STRETCH) {
            for chunk in
                block.bytes[at..block.bytes.len().min(at + STRETCH + OVERLAP)].utf8_chunks()
            {
                let text = chunk.valid();
                if let Some(cut) = CoreBPE::find_shared_cut(cutters, text) {
                    block.push(0..at + cut, self.part.place(0, None));
                    (block.is_continued, self.has_records, self.scanned) = (true, true, at + cut);
                    return Some(at + cut);
                }
                at += text.len() + chunk.invalid().len();
            }
        }
        self.scanned = block.bytes.len().saturating_sub(OVERLAP);
        if block.bytes.len() <= self.max_record_bytes.saturating_add(2 * BLOCK_BYTES) {
            return Some(0);
        }
        let problem = format!(
            "the text runs for more than {} bytes with no place where this tokenizer can be cut",
            self.max_record_bytes
        );
        self.refuse_file(block, Remedy::AllowLongerRecordsOrDivide.mends(problem))
    }

    fn refuse_file(&mut self, block: &mut Block, problem: Problem) -> Option<usize> {
        self.give_up(block, 0, problem);
        None
    }

    fn finish(&mut self, block: &mut Block) -> Supply {
        let end = block.bytes.len();
        match &self.boundary {
            RecordBoundary::File(_) => block.push(0..end, self.part.end()),
            RecordBoundary::Array(scanner) if !scanner.is_closed() => {
                let problem = "the JSON array is never closed; the file is cut short, or a quote \
                               or bracket is missing from here on";
                let blank = end - block.bytes.trim_ascii_start().len();
                return self.give_up(block, blank, problem.to_owned().into());
            }
            RecordBoundary::Array(_) => {}
            RecordBoundary::Newline | RecordBoundary::Csv(..) => self.push(block, 0, end),
            RecordBoundary::Separator(_) => {
                if let Some(start) = self.take_records(block, true) {
                    self.push(block, start, end);
                }
            }
        }
        Supply::Finished
    }

    fn give_up(&mut self, block: &mut Block, at: usize, problem: Problem) -> Supply {
        block.push_problem(at, self.part.end(), problem);
        Supply::Finished
    }
}
