//! The passes over a job's inputs that make no shards, for the commands that print their results.

use std::io::Read;
use std::path::Path;

use super::choices::{InputFormat, OnError};
use super::encode;
use super::job::Job;
use super::options::Options;
use super::read::{Documents, Pass};
use super::reports::{Document, Summary};
use super::run::{self, Worked};
use super::setup::Setup;
use super::source::Source;
use super::write::trial::sample_kept_fields;
use crate::chat::rows::review::{Review, Reviewer};
use crate::error::{Error, Result};

/// Like [`Job::for_each`], but `visit` also gets the ids in decimal, with spaces between them.
pub(crate) fn for_each_in_decimal(
    job: &Job,
    visit: impl FnMut(Document<'_>, &[u8]) -> Result<()> + Send,
) -> Result<Summary> {
    encode::for_each_document(&job.0, Some(b' '), visit)
}

/// Counts tokens and documents. `add` gets an input's index, and more of its tokens and documents.
pub(crate) fn count(job: &Job, mut add: impl FnMut(usize, usize, usize) + Send) -> Result<Summary> {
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

/// Passes the review of each conversation to `visit`, in order.
pub(crate) fn for_each_review(
    job: &Job,
    mut visit: impl FnMut(&Review) -> Result<()> + Send,
) -> Result<Summary> {
    map_reviews(
        &job.0,
        |_, ()| Ok(()),
        |documents, ()| documents.conversations.reviews.iter().try_for_each(&mut visit),
    )
}

/// A pass in which each document is a record with its review. `work` runs on any thread.
pub(super) fn map_reviews<T: Default + Send + 'static>(
    setup: &Setup,
    work: impl Fn(&Documents, &mut T) -> Result<()> + Sync,
    deliver: impl FnMut(&Documents, &T) -> Result<()> + Send,
) -> Result<Summary> {
    let reviewer = setup.labeller.as_ref().map(Reviewer::new).transpose()?;
    let pass = Pass {
        counts_lines: true,
        may_skip_all: true,
        reviewer: reviewer.as_ref(),
        ..Pass::new(setup)
    };
    let work = |documents: &Documents, made: &mut T| {
        const BYTES_PER_TOKEN: usize = 9;
        let sequences = documents.conversations.reviews.iter().flat_map(|review| &review.sequences);
        let tokens = sequences.map(|sequence| sequence.ids.len()).sum();
        work(documents, made).map(|()| Worked {
            tokens,
            bytes: tokens * BYTES_PER_TOKEN,
            failed: Vec::new(),
        })
    };
    run::map_in_order(pass, work, deliver)
}

/// What was made of one document.
pub(crate) struct Mapped<T> {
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
pub(crate) fn map_documents<T: Send + 'static>(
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
pub(crate) fn for_each_stream(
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
