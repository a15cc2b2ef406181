//! `corebpe chunk`

use std::io::Write;
use std::path::Path;

use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;

use super::arguments::CorpusFlags;
use super::json;
use super::standard_output::Out;
use crate::Result;
use crate::internal::{map_documents, tokenizer_of};

const EXAMPLES: &str = "\
Each line has a chunk's path, document and chunk (both from 0), start and end (bytes of the
document), tokens and text.

Examples:
  corebpe chunk docs/ --max-tokens 512 > chunks.jsonl
  corebpe chunk articles.jsonl --field body -n 256 --overlap 32 -e cl100k_base";

/// Cut documents into chunks that fit a token limit, and print them as JSON Lines
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Chunk {
    #[command(flatten)]
    corpus: CorpusFlags,
    /// The maximum number of tokens in a chunk
    #[arg(short = 'n', long, value_name = "N")]
    max_tokens: usize,
    /// Start each chunk with up to this many tokens from the end of the previous one
    #[arg(long, value_name = "N", default_value_t = 0)]
    overlap: usize,
}

/// A chunk as a worker thread produces it. Its path and its document's index are added when it is
/// printed, in order.
struct Cut {
    start: usize,
    end: usize,
    tokens: usize,
    text: Box<RawValue>,
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    document: usize,
    chunk: usize,
    start: usize,
    end: usize,
    tokens: usize,
    text: &'a RawValue,
}

impl Chunk {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let (job, report) = self.corpus.job(|_| ())?;
        let (bpe, policy) = (tokenizer_of(&job), self.corpus.tokenizer.policy());
        let cut = |text: &str| -> Result<Vec<Cut>> {
            let chunks = bpe.chunks(text, self.max_tokens, self.overlap, &policy)?;
            let render = |crate::Chunk { text, start, tokens, .. }| {
                Ok(Cut { start, end: start + text.len(), tokens, text: json::rendered(&text)? })
            };
            chunks.into_iter().map(render).collect()
        };
        // Check `--max-tokens` and `--overlap` now, even if the input turns out to be empty.
        cut("")?;
        report.make_way_for_stdout();

        let paths: Vec<_> = job.paths().map(Path::to_string_lossy).collect();
        let mut documents_done = vec![0; paths.len()];
        let summary = map_documents(&job, cut, |input, documents| {
            for (document, cuts) in (documents_done[input]..).zip(documents) {
                for (chunk, &Cut { start, end, tokens, ref text }) in cuts.iter().enumerate() {
                    let path = &paths[input];
                    json::write(
                        &mut *out,
                        &Line { path, document, chunk, start, end, tokens, text },
                    )?;
                    writeln!(out)?;
                }
            }
            documents_done[input] += documents.len();
            Ok(out.flush()?)
        })?;
        report.finish(summary, None);
        Ok(())
    }
}
