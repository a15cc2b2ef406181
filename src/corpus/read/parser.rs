//! Parses a block's records into documents. Each record becomes either a document, or a report that
//! names its file and line.

use super::block::{Block, Kind, Record};
use super::conversations::row_of;
use super::csv::RowParser;
use super::documents::{DocumentEnd, Documents, Skipped};
use super::locator::{LineCounter, Locator};
use super::nesting::InCell;
use super::pass::Pass;
use super::plain_text::PlainText;
use super::{json, non_finite};
use crate::corpus::choices::OnError;
use crate::corpus::problems::{Problem, as_utf8};
use crate::error::Result;

pub(crate) struct Parser<'a> {
    pass: Pass<'a>,
    pub locator: Locator<'a>,
}

/// What takes the text out of each record of one block.
enum Extractor<'a> {
    Text(PlainText<'a>),
    Json,
    Csv(Box<RowParser<'a>>),
    Cell(&'a InCell),
}

impl<'a> Parser<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        Self { pass, locator: Locator::new(pass.setup) }
    }

    pub fn parse(&self, block: &mut Block, out: &mut Documents) -> Result<()> {
        block.failure.take().map_or(Ok(()), Err)?;
        (out.input, out.ends_unit, out.sum) = (block.input, block.ends_unit, block.sum);
        #[cfg(feature = "parquet")]
        {
            out.kept_rows = block.kept_rows.take();
        }
        (out.starts, out.ends) = (!block.continues, !block.is_continued);
        out.texts.clear();
        if self.pass.setup.options.chat.is_some() {
            out.conversations.clear(self.pass.setup.options.lists());
            // A table or a CSV file without those fields is refused when it is opened.
            let has_all = !matches!(block.kind, Kind::Json) && !block.records.is_empty();
            out.conversations.named_fields = if has_all { !0 } else { 0 };
        }
        out.kept.clear();
        out.entries.clear();
        out.skips.clear();
        let mut counter = LineCounter::default();
        let setup = self.pass.setup;
        let mut extractor = match &block.kind {
            Kind::Text => Extractor::Text(PlainText::new(block, setup)),
            Kind::Json => Extractor::Json,
            Kind::Csv(header) => Extractor::Csv(RowParser::new(header, &setup.options).into()),
            Kind::Rows(in_cell) => Extractor::Cell(in_cell),
        };
        for (index, record) in block.records.iter().enumerate() {
            let (text_len, kept_len) = (out.texts.len(), out.kept.len());
            let mut parse = |bytes: &[u8]| {
                out.texts.truncate(text_len);
                out.kept.truncate(kept_len);
                self.parse_record(block, record, bytes, &mut extractor, out)
            };
            let bytes = &block.bytes[record.bytes.clone()];
            let rows = match block.kind {
                Kind::Json => non_finite::allowing(bytes, parse),
                _ => parse(bytes),
            };
            let problem = match rows {
                Ok(rows) => {
                    let (text_end, kept) = (out.texts.len(), kept_len..out.kept.len());
                    let line = match self.pass.counts_lines {
                        true => self.locator.line_of(block, record, 0, &mut counter)?,
                        false => 0,
                    };
                    let entry =
                        DocumentEnd { text_end, kept, record: index, line, end: record.end };
                    out.entries.extend(std::iter::repeat_n(entry, rows?));
                    continue;
                }
                Err(problem) => problem,
            };
            out.texts.truncate(text_len);
            out.kept.truncate(kept_len);
            let is_dropped = problem.is_dropped;
            let may_skip = self.pass.on_error == OnError::Skip || is_dropped;
            let skip = self.locator.describe(block, record, problem, &mut counter)?;
            if !(may_skip && out.starts && out.ends) {
                (out.fatal, out.ends_unit) = (Some(skip), false);
                break;
            }
            out.skips.push(Skipped { after: out.len(), end: record.end, skip, is_dropped });
        }
        Ok(())
    }

    /// Returns how many documents the record has become. The inner error ends the job.
    fn parse_record(
        &self,
        block: &Block,
        record: &Record,
        bytes: &[u8],
        extractor: &mut Extractor<'_>,
        out: &mut Documents,
    ) -> Result<Result<usize>, Problem> {
        if let Some(problem) = &record.problem {
            return Err((**problem).clone());
        }
        let (setup, _kept_start) = (self.pass.setup, out.kept.len());
        let (options, wants_text) = (&setup.options, setup.labeller.is_none());
        match extractor {
            Extractor::Text(plain) => out.texts += plain.read(bytes)?,
            Extractor::Json => {
                if wants_text {
                    json::text(bytes, options.field(), &mut out.texts)?;
                }
                if !options.keep.is_empty() {
                    json::kept(bytes, options, &mut out.kept)?;
                }
            }
            Extractor::Csv(csv) => {
                csv.parse(bytes)?;
                csv.kept(&mut out.kept)?;
                if wants_text {
                    self.text_in_cell(csv.text(), &csv.in_cell, &mut out.texts)?;
                }
            }
            Extractor::Cell(in_cell) => {
                out.kept += as_utf8(&block.bytes[record.bytes.end..][..record.kept_len])?;
                if wants_text {
                    self.text_in_cell(bytes, in_cell, &mut out.texts)?;
                }
            }
        }
        #[cfg(feature = "parquet")]
        if let Some(columns) = self.pass.columns.filter(|_| out.kept.len() > _kept_start) {
            columns.check(&out.kept[_kept_start..])?;
        }
        let Some(labeller) = &setup.labeller else { return Ok(Ok(1)) };
        let csv = if let Extractor::Csv(csv) = extractor { Some(&**csv) } else { None };
        let row = row_of(labeller, block, record, bytes, csv)?;
        match out.conversations.add(labeller, &self.pass, row) {
            Ok(rows) => rows.map(Ok),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Appends the document that `cell` holds to `texts`.
    fn text_in_cell(
        &self,
        cell: &[u8],
        in_cell: &InCell,
        texts: &mut String,
    ) -> Result<(), Problem> {
        let (name, len) = (self.pass.setup.options.field(), texts.len());
        let (column, read) = match in_cell {
            InCell::Whole => return as_utf8(cell).map(|text| *texts += text),
            InCell::JsonString => (name, json::string(cell, texts)),
            InCell::JsonField(field) => {
                let read = non_finite::allowing(cell, |cell| {
                    texts.truncate(len);
                    json::text(cell, field, texts)
                });
                (name.strip_suffix(&**field).unwrap_or_default().trim_end_matches('.'), read)
            }
        };
        read.map_err(|problem| {
            format!("in the JSON of the column {column:?}: {}", problem.message).into()
        })
    }
}
