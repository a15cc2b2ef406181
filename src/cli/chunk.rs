//! `corebpe chunk`

use std::io::Write;

use clap::Args;

use super::arguments::Corpus;
use super::{Out, terminal};
use crate::corpus::read::Documents;
use crate::error::Result;

const EXAMPLES: &str = "\
Each line has a chunk's path, document and chunk (both from 0), start and end (bytes of the
document), tokens and text.

Examples:
  corebpe chunk docs/ --max-tokens 512 > chunks.jsonl
  corebpe chunk articles.jsonl --field body -n 256 --overlap 32 -e cl100k_base";

/// Cut documents into pieces that each fit a number of tokens, as JSON Lines
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Chunk {
    #[command(flatten)]
    corpus: Corpus,
    /// The most tokens in a chunk
    #[arg(short = 'n', long, value_name = "N")]
    max_tokens: usize,
    /// Start each chunk with up to this many tokens of the one before
    #[arg(long, value_name = "N", default_value_t = 0)]
    overlap: usize,
}

impl Chunk {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let (job, report) = self.corpus.job(|_| ())?;
        let policy = job.policy();
        // The two numbers are checked even if there is no text.
        job.bpe.chunks("", self.max_tokens, self.overlap, &policy)?;
        report.make_way_for_stdout();

        // Each chunk's document within its block, and its line from the chunk's own number on.
        let render = |documents: &Documents, lines: &mut Vec<(usize, String)>| {
            lines.clear();
            for (index, text) in documents.texts().enumerate() {
                let chunks = job.bpe.chunks(text, self.max_tokens, self.overlap, &policy);
                for (number, chunk) in
                    chunks.map_err(|error| error.in_item(index))?.iter().enumerate()
                {
                    let (start, end) = (chunk.start, chunk.start + chunk.text.len());
                    let (tokens, text) = (chunk.tokens, terminal::json_string(chunk.text));
                    lines.push((index, format!(
                        r#""chunk":{number},"start":{start},"end":{end},"tokens":{tokens},"text":{text}"#
                    )));
                }
            }
            Ok(())
        };
        let (mut input, mut documents_before) = (0, 0);
        let summary = job.map_whole_documents(render, |documents, lines| {
            if std::mem::replace(&mut input, documents.input) != documents.input {
                documents_before = 0;
            }
            for (index, rest) in lines {
                let path = terminal::json_string(&job.inputs[input].path.to_string_lossy());
                writeln!(
                    out,
                    r#"{{"path":{path},"document":{},{rest}}}"#,
                    documents_before + index
                )?;
            }
            documents_before += documents.len();
            Ok(out.flush()?)
        })?;
        report.finish(summary, None);
        Ok(())
    }
}
