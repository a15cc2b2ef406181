//! The shares of a batch's and a job's work that only one thread can do at a time.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use corebpe::CoreBPE;
use corebpe::corpus::{Event, Format, Job, Options, Output};
use corebpe::internal::take_stage_times;

use crate::{Result, documents};

const THREADS: u32 = 2;

/// Prints each serial stage as a share of the threads' time since `start`. `set_up` is serial too.
fn report(name: &str, start: Instant, set_up: Duration) {
    let work = (start.elapsed() - set_up) * THREADS + set_up;
    let share = |time: Duration| 100.0 * time.div_duration_f64(work);
    print!("{name}: set-up {:.2}%", share(set_up));
    for (stage, time) in take_stage_times() {
        if ["serial", "read", "write"].contains(&stage) {
            print!("  {stage} {:.2}%", share(time));
        }
    }
    println!();
}

/// `serial` is shared by all threads, `read` by those on one file, and `write` by those on one unit.
pub fn shares(paths: &[String]) -> Result<()> {
    let bpe = CoreBPE::from_name("o200k_base")?.with_threads(THREADS as usize);
    for path in paths {
        let (documents, start) = (documents(path)?, Instant::now());
        bpe.encode_ordinary_batch(&documents)?;
        report(&format!("a batch of {path}"), start, Duration::ZERO);
    }
    use Format::*;
    for format in [Bin, Npy, Llmc, Megatron, Jsonl, Parquet] {
        let (folder, start, started) = (tempfile::tempdir()?, Instant::now(), OnceLock::new());
        let (mut output, started) = (Output::new(folder.path()), Arc::new(started));
        output.format = format;
        let noted = Arc::clone(&started);
        let job = Job::new(&bpe, paths, Options::default())?.observe(move |event| {
            if let Event::Started(_) = event {
                noted.get_or_init(|| start.elapsed());
            }
        });
        job.write_shards(&output)?;
        report(&format!("a job to {format}"), start, *started.get().ok_or("it never started")?);
    }
    Ok(())
}
