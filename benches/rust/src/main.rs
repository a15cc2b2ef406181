//! corebpe from Rust. Each figure is from one pass over text that is new to it.
//!
//! `peers FILE...` races it, and `caches FILE...` sweeps the cache's size. With the feature
//! `stage-timers`, `stages FILE...` shows where its time goes, and `serial FILE...` shows what
//! limits it on many threads.

#[cfg(feature = "stage-timers")]
mod serial;

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::Read;
use std::time::Instant;

use corebpe::CoreBPE;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The texts of a JSON Lines file, or a plain text cut at line ends every few kB. Gzip works.
fn documents(path: &str) -> Result<Vec<String>> {
    let (mut file, mut text) = (File::open(path)?, String::new());
    match path.ends_with(".gz") {
        true => flate2::read::MultiGzDecoder::new(file).read_to_string(&mut text)?,
        false => file.read_to_string(&mut text)?,
    };
    if path.contains(".jsonl") {
        let text_of = |line| {
            let record: serde_json::Value = serde_json::from_str(line)?;
            Ok(record["text"].as_str().ok_or("a record has no text")?.to_owned())
        };
        return text.lines().filter(|line| !line.trim().is_empty()).map(text_of).collect();
    }
    let mut documents = vec![String::new()];
    for line in text.split_inclusive('\n') {
        match documents.last_mut().filter(|last| last.len() < 4000) {
            Some(last) => last.push_str(line),
            None => documents.push(line.to_owned()),
        }
    }
    Ok(documents)
}

fn bytes(documents: &[String]) -> f64 {
    documents.iter().map(String::len).sum::<usize>() as f64
}

/// MB/s, and the sum of all ids.
fn one_by_one(documents: &[String], encode: impl Fn(&str) -> Vec<u32>) -> (f64, u64) {
    encode("hello world");
    let start = Instant::now();
    let sum = documents.iter().flat_map(|text| encode(text)).map(u64::from).sum();
    (bytes(documents) / 1e6 / start.elapsed().as_secs_f64(), sum)
}

fn in_batches(documents: &[String], bpe: &CoreBPE) -> Result<f64> {
    let start = Instant::now();
    for some in documents.chunks(250) {
        black_box(bpe.encode_ordinary_batch(some)?);
    }
    Ok(bytes(documents) / 1e6 / start.elapsed().as_secs_f64())
}

fn peers(documents: &[String]) -> Result<()> {
    for (name, tiktoken, bpe_openai) in [
        ("o200k_base", tiktoken_rs::o200k_base()?, bpe_openai::o200k_base()),
        ("cl100k_base", tiktoken_rs::cl100k_base()?, bpe_openai::cl100k_base()),
    ] {
        let bpe = CoreBPE::from_name(name)?.with_threads(1);
        let (ours, sum) =
            one_by_one(documents, |text| bpe.encode_ordinary(text).expect("it encodes"));
        print!("  {name}: corebpe {ours:.0}");
        for (peer, (speed, its_sum)) in [
            ("tiktoken-rs", one_by_one(documents, |text| tiktoken.encode_ordinary(text))),
            ("bpe-openai", one_by_one(documents, |text| bpe_openai.encode(text))),
        ] {
            print!("  {peer} {speed:.1}{}", if its_sum == sum { "" } else { " (OTHER IDS)" });
        }
        println!(" MB/s");
    }
    Ok(())
}

fn caches(documents: &[String]) -> Result<()> {
    for kib in [0, 128, 512, 2048, 8192, 32768, 131072] {
        let bpe = CoreBPE::from_name("o200k_base")?.with_threads(1).with_cache_bytes(kib << 10);
        println!("  {kib} KiB: {:.0} MB/s", in_batches(documents, &bpe)?);
    }
    Ok(())
}

#[cfg(feature = "stage-timers")]
fn stages(documents: &[String]) -> Result<()> {
    let speed = in_batches(documents, &CoreBPE::from_name("o200k_base")?.with_threads(1))?;
    for (stage, time) in
        corebpe::internal::take_stage_times().into_iter().filter(|stage| !stage.1.is_zero())
    {
        print!("  {stage} {:.2}", time.as_secs_f64() * 1e9 / bytes(documents));
    }
    println!("  of {:.2} ns a byte", 1e3 / speed);
    Ok(())
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let benchmark = match arguments.next().as_deref() {
        Some("peers") => peers,
        Some("caches") => caches,
        #[cfg(feature = "stage-timers")]
        Some("stages") => stages,
        #[cfg(feature = "stage-timers")]
        Some("serial") => return serial::shares(&Vec::from_iter(arguments)),
        _ => return Err("say peers, caches, stages or serial, and then files".into()),
    };
    for path in arguments {
        println!("{path}");
        let documents = documents(&path)?;
        // A new thread has new caches.
        let run = move || benchmark(&documents).map_err(|error| error.to_string());
        std::thread::spawn(run).join().expect("it does not panic")?;
    }
    Ok(())
}
