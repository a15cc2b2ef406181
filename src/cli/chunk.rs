//! `corebpe chunk`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;

use super::arguments::CorpusFlags;
use super::json;
use super::markers::MarkerFlags;
use super::standard_output::Out;
use crate::corpus::passes::{Mapped, map_documents};
use crate::error::refused;
use crate::{Boundary, Result};

const EXAMPLES: &str = "\
Each line has a chunk's path, line (from 1), document and chunk (both from 0), start and end (bytes
of the document), tokens and text.

Examples:
  corebpe chunk docs/ -e all-MiniLM-L6-v2/ --boundary markdown > chunks.jsonl
  corebpe chunk articles.jsonl --field body --keep url -n 256 --overlap 32 -e cl100k_base";

/// Cut documents into chunks that fit a token limit, and print them as JSON Lines
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct ChunkCommand {
    #[command(flatten)]
    corpus: CorpusFlags,
    /// The maximum number of tokens in a chunk [default: the model's own limit]
    #[arg(short = 'n', long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Start each chunk with up to this many tokens from the end of the previous one
    #[arg(long, value_name = "N", default_value_t = 0)]
    overlap: usize,
    /// Cut at the last boundary of this kind that fits, or else at one of a smaller kind
    #[arg(long, value_name = "KIND", value_enum, default_value_t)]
    boundary: Boundary,
    /// Other fields of the record to copy into each chunk; one such as path becomes record_path
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    keep: Vec<String>,
    #[command(flatten)]
    markers: MarkerFlags,
}

/// A chunk as a worker thread produces it. Its path and its document's index are added when it is
/// printed, in order.
struct Rendered {
    start: usize,
    end: usize,
    tokens: usize,
    text: Box<RawValue>,
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    line: u64,
    document: usize,
    chunk: usize,
    start: usize,
    end: usize,
    tokens: usize,
    text: &'a RawValue,
}

/// Kept fields, as `"name":value,` for each, with names that no field of a [`Line`] has.
fn beside_own(kept: &str) -> serde_json::Result<String> {
    const OWN: [&str; 8] = ["path", "line", "document", "chunk", "start", "end", "tokens", "text"];
    let object = format!("{{{}}}", kept.strip_suffix(',').unwrap_or(kept));
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(&object)?;
    let field = |(name, value): (&String, &&RawValue)| {
        let mut free = name.clone();
        while OWN.contains(&&*free) || free != *name && fields.contains_key(&free) {
            free.insert_str(0, "record_");
        }
        format!("{}:{value},", serde_json::Value::from(free))
    };
    Ok(json::without_controls(&String::from_iter(fields.iter().map(field))))
}

impl ChunkCommand {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let [bos, eos] = self.markers.markers();
        let (job, report) = self
            .corpus
            .job(|options| (options.bos, options.eos, options.keep) = (bos, eos, self.keep))?;
        // The job has the threads, and gives each its own documents.
        let (bpe, policy) = (job.tokenizer().with_threads(1), self.corpus.tokenizer.policy());
        let no_limit =
            || refused("this tokenizer has no limit of its own; give one with --max-tokens");
        let max_tokens = self.max_tokens.or(bpe.max_length()).ok_or_else(no_limit)?;
        let chunker = bpe.chunker(max_tokens).overlap(self.overlap);
        let reserved = job.markers().0.len() + job.markers().1.len();
        let chunker = chunker.boundary(self.boundary).reserve(reserved).special(&policy);
        let cut = |text: &str| -> Result<Vec<Rendered>> {
            let chunks = chunker.split(text)?;
            let render = |crate::Chunk { text, start, tokens, .. }| {
                Ok(Rendered {
                    start,
                    end: start + text.len(),
                    tokens,
                    text: json::rendered(&text)?,
                })
            };
            chunks.into_iter().map(render).collect()
        };
        // Check `--max-tokens` and `--overlap` now, even if the input turns out to be empty.
        cut("")?;
        report.make_way_for_stdout();

        let paths: Vec<_> = job.paths().map(Path::to_string_lossy).collect();
        let mut documents_done = vec![0; paths.len()];
        let mut object = Vec::new();
        let summary = map_documents(&job, cut, |input, documents| {
            for (document, mapped) in (documents_done[input]..).zip(documents) {
                let Mapped { line, ref kept, made: ref cuts } = *mapped;
                let (path, kept) = (&paths[input], beside_own(kept).map_err(io::Error::from)?);
                for (chunk, &Rendered { start, end, tokens, ref text }) in cuts.iter().enumerate() {
                    object.clear();
                    let own = Line { path, line, document, chunk, start, end, tokens, text };
                    json::write(&mut object, &own)?;
                    // The kept fields are JSON text already, and go in after the opening brace.
                    write!(out, "{{{kept}")?;
                    out.write_all(&object[1..])?;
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
