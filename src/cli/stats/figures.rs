//! The figures that `stats` prints, in the shape of its JSON.

use serde::{Serialize, Serializer};

use crate::corpus::stats::{Bin, Lengths, Stats, Truncation};

/// In thousandths.
const PERCENTILES: [u64; 8] = [100, 250, 500, 750, 900, 950, 990, 999];

pub(super) struct NamedStats {
    pub encoding: Option<String>,
    pub shards: Option<String>,
    pub stats: Stats,
}

/// A figure is `None` if there is no document to take it from.
#[derive(Serialize)]
pub(super) struct Figures {
    pub encoding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<String>,
    pub documents: u64,
    pub tokens: u64,
    pub bytes: Option<u64>,
    pub bytes_per_token: Option<f64>,
    pub min: Option<u64>,
    pub mean: Option<f64>,
    pub max: Option<u64>,
    #[serde(serialize_with = "as_object")]
    pub percentiles: [(String, Option<u64>); PERCENTILES.len()],
    pub histogram: Vec<Bin>,
    pub cut: Option<Truncation>,
}

fn as_object<S: Serializer>(pairs: &[(String, Option<u64>)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().cloned())
}

pub(super) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// All the histograms get the same bars.
pub(super) fn of(all: Vec<NamedStats>) -> Vec<Figures> {
    let lengths = || all.iter().map(|measured| &measured.stats.lengths);
    let least = lengths().filter_map(|lengths| lengths.shortest).min();
    let range = least.zip(lengths().filter_map(|lengths| lengths.longest).max());
    let figures = |NamedStats { encoding, shards, stats: Stats { lengths, bytes, .. } }| {
        let Lengths { documents, tokens, shortest, longest, cut, .. } = lengths;
        Figures {
            encoding,
            shards,
            documents,
            tokens,
            bytes,
            bytes_per_token: bytes.and_then(|bytes| ratio(bytes, tokens)),
            min: shortest,
            mean: ratio(tokens, documents),
            max: longest,
            percentiles: PERCENTILES
                .map(|at| ((at as f64 / 10.0).to_string(), lengths.percentile(at))),
            histogram: range.map_or(Vec::new(), |(from, to)| lengths.histogram(from, to)),
            cut,
        }
    };
    all.into_iter().map(figures).collect()
}
