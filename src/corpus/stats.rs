//! The passes that gather statistics: over texts, over conversations, and over shards.

use std::sync::Mutex;

use super::encode::with_call;
use super::job::Job;
use super::passes::map_reviews;
use super::read::{Documents, Pass};
use super::reports::Summary;
use super::run::{self, Worked};
use super::setup::Setup;
use super::shards::scan::ShardScan;
use super::write::manifest::Shard;
use crate::CoreBPE;
use crate::audit::{Measured, Place, Stats, TextSize};
use crate::error::{Error, Result, refused};
use crate::sys::threads::each;
use crate::sys::threads::mutex::lock;

/// Measures the inputs of `job` with its own tokenizer, and then with each of `others`. Texts are read
/// only once. The summary counts the tokens of the job's own.
pub fn stats_of_inputs(
    job: &Job,
    others: &[CoreBPE],
    max_tokens: Option<u64>,
) -> Result<(Vec<Stats>, Summary)> {
    let others = others.iter().map(|bpe| job.0.with_tokenizer(bpe));
    let setups = [Ok(job.0.clone())].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    if job.0.labeller.is_none() {
        return of_texts(&setups, max_tokens);
    }
    // A conversation is labelled while it is parsed, and each template may refuse other ones.
    if setups.len() > 1 && !job.0.can_read_again() {
        return Err(refused(
            "a pipe can be read only once; to compare models on chats, name a file",
        ));
    }
    let passes = setups.iter().map(|setup| of_chats(setup, Some(&setup.bpe), max_tokens));
    let (stats, summaries): (Vec<_>, Vec<_>) = passes.collect::<Result<_>>()?;
    Ok((stats, summaries[0]))
}

fn of_texts(setups: &[Setup], max_tokens: Option<u64>) -> Result<(Vec<Stats>, Summary)> {
    let mut all = Vec::from_iter(setups.iter().map(|_| Stats::new(max_tokens, true)));
    let cutters = Vec::from_iter(setups.iter().map(|setup| setup.bpe.clone()));
    let summary = run::map_in_order(
        Pass { cutters: &cutters, ..Pass::new(&setups[0]) },
        |documents, tallies: &mut Vec<Measured>| {
            let bytes = documents.texts().map(str::len).sum();
            let count = |setup| with_call(setup, documents, |call, texts| call.count(texts));
            let measure = |setup| Ok(Measured { lengths: count(setup)?, bytes });
            *tallies = setups.iter().map(measure).collect::<Result<_>>()?;
            let lengths = &tallies[0].lengths[..];
            let (tokens, bytes) = (lengths.iter().sum(), setups.len() * size_of_val(lengths));
            Ok(Worked { tokens, bytes, failed: Vec::new() })
        },
        |documents, tallies| {
            for (stats, tally) in all.iter_mut().zip(tallies) {
                stats.add(tally, documents.ends);
                add_skips(stats, documents);
            }
            Ok(())
        },
    )?;
    Ok((all, summary))
}

/// Audits the rows that `job` reads, which were written by `bpe` if that is at hand.
pub fn stats_of_written(
    job: &Job,
    bpe: Option<&CoreBPE>,
    max_tokens: Option<u64>,
) -> Result<Stats> {
    Ok(of_chats(&job.0, bpe, max_tokens)?.0)
}

fn of_chats(
    setup: &Setup,
    bpe: Option<&CoreBPE>,
    max_tokens: Option<u64>,
) -> Result<(Stats, Summary)> {
    let (size, options) = (bpe.map(TextSize::new), setup.options.chat.clone().unwrap_or_default());
    let mut stats =
        Stats::new(max_tokens, bpe.is_some()).of_chats(options.max_length, options.is_written);
    let summary = map_reviews(
        setup,
        |documents, measured: &mut Measured| {
            *measured = Measured::default();
            let mut reviews = documents.conversations.reviews.iter().enumerate();
            reviews.try_for_each(|(at, review)| {
                measured.add(review, size.as_ref()).map_err(|error| error.in_item(at))
            })
        },
        |documents, measured| {
            stats.add(measured, true);
            add_skips(&mut stats, documents);
            let path = || setup.inputs[documents.input].name().to_string_lossy().into();
            documents.conversations.reviews.iter().enumerate().try_for_each(|(at, review)| {
                stats.add_review(review, bpe, &|| Place::InFile {
                    path: path(),
                    line: documents.line_of(at),
                })
            })
        },
    )?;
    // The pass has counted records, and a record may give several rows.
    let documents = stats.documents();
    Ok((stats, Summary { documents, ..summary }))
}

fn add_skips(stats: &mut Stats, documents: &Documents) {
    for skipped in &documents.skips {
        let (path, line, cause) = (&skipped.skip.path, skipped.skip.line, &skipped.skip.cause);
        let without_place =
            ["line", "row"].iter().find_map(|unit| cause.strip_prefix(&format!("{unit} {line}: ")));
        let place = || Place::InFile { path: path.to_string_lossy().into(), line };
        stats.add_skipped(without_place.unwrap_or(cause), skipped.is_dropped, &place);
    }
}

/// Measures `shards` of text, several at once. `bpe` is the tokenizer that made them, if it is at hand.
pub fn stats_of_shards(
    shards: &ShardScan,
    bpe: Option<&CoreBPE>,
    max_tokens: Option<u64>,
    threads: usize,
) -> Result<Stats> {
    const TALLIED_AT_ONCE: usize = 1 << 12;
    let stats = Mutex::new(Stats::new(max_tokens, bpe.is_some()));
    let size = bpe.map(TextSize::new);
    let measure = |shard: &Shard| {
        let (mut tally, mut length, mut is_at_start) = (Measured::default(), 0, true);
        shards.read_shard(shard, |ids, ends| {
            length += ids.len();
            tally.bytes += size.as_ref().map_or(Ok(0), |size| size.of(ids, &mut is_at_start))?;
            is_at_start |= ends;
            tally.lengths.extend(ends.then(|| std::mem::take(&mut length)));
            if tally.lengths.len() == TALLIED_AT_ONCE {
                lock(&stats).add(&std::mem::take(&mut tally), true);
            }
            Ok(())
        })?;
        lock(&stats).add(&tally, true);
        Ok(())
    };
    let measured = each::map(shards.listed(), |shard| shard.file.bytes as usize, threads, measure);
    // The cause names its file, which says more than an index.
    measured
        .map_err(|error| if let Error::InItem { cause, .. } = error { *cause } else { error })?;
    Ok(std::mem::replace(&mut lock(&stats), Stats::new(None, false)))
}
