//! `corebpe count`

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;

use super::arguments::CorpusFlags;
use super::standard_output::Out;
use super::{json, terminal};
use crate::corpus::Summary;
use crate::corpus::passes::count;
use crate::{Marker, Result};

const EXAMPLES: &str = "\
Examples:
  corebpe count README.md docs/
  corebpe count data/*.parquet -e cl100k_base --json
  git diff | corebpe count";

/// Count the tokens in each file, and in total
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Count {
    #[command(flatten)]
    corpus: CorpusFlags,
    /// Also count the start and end tokens that the model adds to each document
    #[arg(long)]
    add_special_tokens: bool,
    /// Print JSON, which also includes document counts
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct FileCount<'a> {
    path: Cow<'a, str>,
    tokens: u64,
    documents: u64,
}

#[derive(Serialize)]
struct Counts {
    files: Vec<Box<RawValue>>,
    total: u64,
    documents: u64,
    skipped: u64,
}

impl Count {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let (job, report) = self.corpus.job(|options| {
            let marker = (!self.add_special_tokens).then_some(Marker::Omitted);
            (options.bos, options.eos) = (marker.clone(), marker);
        })?;
        let paths = job.paths().map(Path::to_string_lossy);
        let mut files: Vec<_> =
            paths.map(|path| FileCount { path, tokens: 0, documents: 0 }).collect();
        let summary = count(&job, |input, tokens, documents| {
            files[input].tokens += tokens as u64;
            files[input].documents += documents as u64;
        })?;
        report.finish(summary, None);
        Ok(if self.json {
            print_json(out, &files, summary)
        } else {
            print_table(out, &files, summary)
        }?)
    }
}

fn print_json(out: &mut Out, files: &[FileCount<'_>], summary: Summary) -> io::Result<()> {
    let files = files.iter().map(json::rendered).collect::<io::Result<_>>()?;
    let Summary { tokens, documents, skipped, .. } = summary;
    serde_json::to_writer_pretty(&mut *out, &Counts { files, total: tokens, documents, skipped })?;
    writeln!(out)
}

fn print_table(out: &mut Out, files: &[FileCount<'_>], summary: Summary) -> io::Result<()> {
    let width = summary.tokens.to_string().len();
    for FileCount { path, tokens, .. } in files {
        match &**path {
            "-" if files.len() == 1 => writeln!(out, "{tokens}")?,
            path => writeln!(out, "{tokens:>width$} {}", terminal::escaped(path, &[]))?,
        }
    }
    if files.len() > 1 { writeln!(out, "{} total", summary.tokens) } else { Ok(()) }
}
