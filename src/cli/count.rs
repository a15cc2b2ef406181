//! `corebpe count`

use std::io::Write;

use clap::Args;

use super::arguments::Corpus;
use super::{Out, terminal};
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  corebpe count README.md docs/
  corebpe count data/*.parquet -e cl100k_base --json
  git diff | corebpe count";

/// Count the tokens of each file, and of all together
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Count {
    #[command(flatten)]
    corpus: Corpus,
    /// Print JSON, which also has the numbers of documents
    #[arg(long)]
    json: bool,
}

impl Count {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let (job, report) = self.corpus.job(|_| ())?;
        let mut counts = vec![(0u64, 0u64); job.paths().len()];
        let summary = job.for_each(|document| {
            let (tokens, documents) = &mut counts[document.input];
            *tokens += document.ids.len() as u64;
            *documents += u64::from(document.ends);
            Ok(())
        })?;
        report.finish(summary, None);

        let files = job.paths().map(|path| path.to_string_lossy()).zip(&counts);
        if self.json {
            write!(out, "{{\"files\": [")?;
            for (index, (path, (tokens, documents))) in files.enumerate() {
                let (comma, path) =
                    (if index == 0 { "" } else { "," }, terminal::json_string(&path));
                write!(
                    out,
                    "{comma}\n  {{\"path\": {path}, \"tokens\": {tokens}, \"documents\": {documents}}}"
                )?;
            }
            let (tokens, documents, skipped) = (summary.tokens, summary.documents, summary.skipped);
            writeln!(
                out,
                "\n], \"total\": {tokens}, \"documents\": {documents}, \"skipped\": {skipped}}}"
            )?;
            return Ok(());
        }
        let width = summary.tokens.to_string().len();
        for (path, (tokens, _)) in files {
            match &*path {
                "-" if counts.len() == 1 => writeln!(out, "{tokens}")?,
                path => writeln!(out, "{tokens:>width$} {}", terminal::escaped(path, &[]))?,
            }
        }
        if counts.len() > 1 {
            writeln!(out, "{} total", summary.tokens)?;
        }
        Ok(())
    }
}
