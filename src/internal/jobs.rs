//! Corpus job functions that the command and the Python binding need. They are not part of the
//! public API.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::corpus::inputs::{Identity, Input};
use crate::corpus::read::{Documents, Pass};
use crate::corpus::run::{self, Worked};
use crate::corpus::setup::Setup;
use crate::corpus::source::Source;
use crate::corpus::write::trial::sample_kept_fields;
use crate::corpus::{Document, InputFormat, Job, OnError, Options, Summary, encode};
use crate::error::{Error, Result};
use crate::export::{self, ExportOptions};
use crate::tokenizer::{CoreBPE, Trainer};

pub use crate::corpus::names::{MANIFEST, VALIDATION, is_output_name};
pub use crate::corpus::shards::scan::ShardScan;
pub use crate::corpus::stats::{Bin, Cut, Lengths, Stats, stats_of_inputs, stats_of_shards};
pub use crate::error::naming::{Mention, Naming};
pub use crate::export::folder::{OLD_IDS, names as exported_names};

/// Like [`Job::new`], but `naming` decides how messages spell each option: for example, as a
/// command-line flag or as a Python keyword.
pub fn new_job(bpe: &CoreBPE, inputs: &[PathBuf], options: Options, naming: Naming) -> Result<Job> {
    Setup::new(bpe, inputs, options, naming).map(Job)
}

/// Removes from `job` any input that is the same file as one of `outputs`. This keeps the job from
/// reading a file that it is about to write.
pub fn without_outputs(job: Job, outputs: &[&Path]) -> Result<Job> {
    let files = outputs.iter().filter(|path| path.is_file());
    let files: Vec<_> = files.filter_map(|path| Identity::of_path(path)).collect();
    let is_output =
        |input: &Input| input.identity.as_ref().is_some_and(|file| files.contains(file));
    Ok(job.0.without_own_output(is_output)?.map_or(job, Job))
}

/// The tokenizer of a job.
pub fn tokenizer_of(job: &Job) -> &CoreBPE {
    &job.0.bpe
}

/// The variables of a job that its chat template never reads.
pub fn unused_variables_of(job: &Job) -> Result<Vec<&str>> {
    job.0.labeller.as_ref().map_or(Ok(Vec::new()), |with| with.chat.renderer.unused_variables())
}

/// How many ids a job puts around each document.
pub fn marker_count(job: &Job) -> usize {
    job.0.prefix.len() + job.0.suffix.len()
}

/// Like [`Job::for_each`], but `visit` also gets the ids in decimal, with spaces between them.
pub fn for_each_in_decimal(
    job: &Job,
    visit: impl FnMut(Document<'_>, &[u8]) -> Result<()> + Send,
) -> Result<Summary> {
    encode::for_each_document(&job.0, Some(b' '), visit)
}

/// Counts tokens and documents. `add` gets an input's index, and more of its tokens and documents.
pub fn count(job: &Job, mut add: impl FnMut(usize, usize, usize) + Send) -> Result<Summary> {
    run::map_in_order(
        Pass::dividing(&job.0),
        |documents, tokens: &mut usize| {
            let counts = encode::with_call(&job.0, documents, |call, texts| call.count(texts))?;
            *tokens = counts.iter().sum();
            Ok(Worked { tokens: *tokens, ..Worked::default() })
        },
        |documents, &tokens| {
            add(documents.input, tokens, if documents.ends { documents.len() } else { 0 });
            Ok(())
        },
    )
}

/// What was made of one document.
pub struct Mapped<T> {
    /// The line, or in a table the row, at which its record starts.
    pub line: u64,
    /// Its kept fields as JSON text, with `"name":value,` for each.
    pub kept: String,
    /// The result of the work.
    pub made: T,
}

/// Calls `work` on the text of each document, on any thread. `deliver` receives the results in
/// document order, several at a time, with the index of the input that they came from. A document on
/// which `work` fails is a bad record.
pub fn map_documents<T: Send + 'static>(
    job: &Job,
    work: impl Fn(&str) -> Result<T> + Sync,
    mut deliver: impl FnMut(usize, &[Mapped<T>]) -> Result<()> + Send,
) -> Result<Summary> {
    let options = &job.0.options;
    if !options.keep.is_empty() && job.0.can_read_again() {
        sample_kept_fields(&job.0)?;
    }
    let work_on_block = |documents: &Documents, all: &mut Vec<Mapped<T>>| {
        all.clear();
        let mut failed = Vec::new();
        for (index, text) in documents.texts().enumerate() {
            let (line, kept) = (documents.line_of(index), documents.kept(index).json().to_owned());
            match work(text).map_err(|error| error.in_item(index)) {
                Ok(made) => all.push(Mapped { line, kept, made }),
                Err(Error::InItem { cause, .. }) if options.on_error == OnError::Skip => {
                    failed.push((index, *cause));
                }
                Err(error) => return Err(error),
            }
        }
        // The results are taken to be about as large as the texts.
        Ok(Worked { tokens: 0, bytes: documents.texts().map(str::len).sum(), failed })
    };
    let pass = Pass { counts_lines: true, ..Pass::new(&job.0) };
    run::map_in_order(pass, work_on_block, |documents, all| deliver(documents.input, all))
}

/// Calls `read` for each input, with the input's display name and a stream of its UTF-8 text.
pub fn for_each_stream(
    job: &Job,
    mut read: impl FnMut(&Path, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let options = Options { input_format: Some(InputFormat::Text), ..Options::default() };
    job.0.inputs.iter().try_for_each(|input| {
        let file = input.bytes.map(|_| input.open()).transpose()?;
        let source = Source::open(input, file.as_ref(), &options, &Default::default());
        let source = source.map_err(|cause| Error::Io(cause).in_file(input.name()));
        let result = source.and_then(|mut source| read(input.name(), &mut source.stream));
        file.map_or(Ok(()), |file| file.check(input)).and(result)
    })
}

/// Like [`Trainer::extending`], but `vocab_size` counts the old ids too.
pub fn extending_to(base: &CoreBPE, vocab_size: usize) -> Result<Trainer> {
    Trainer::extending_to(base, vocab_size)
}

/// Fails if an export to `folder` would replace a tokenizer unasked, or could not write there.
pub fn check_export_folder(folder: &Path, options: ExportOptions, naming: Naming) -> Result<()> {
    export::folder::check_folder(folder, options, naming)
}

/// Fails if the format cannot express `bpe`, or if it would be misread in `folder`.
pub fn check_exportable(bpe: &CoreBPE, folder: &Path, options: ExportOptions) -> Result<()> {
    export::folder::files_for(bpe.runner().engine, folder, options.format).map(drop)
}
