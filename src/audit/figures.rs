//! The figures that `stats` prints, in the shape of its JSON.

use serde::{Serialize, Serializer};

use super::findings::{Finding, Kind};
use super::lengths::{Bin, Lengths, Truncation};
use super::shown::Shown;
use super::stats::{ChatStats, Stats};

/// In thousandths.
const PERCENTILES: [u64; 8] = [100, 250, 500, 750, 900, 950, 990, 999];

/// The names of the voices, in their order.
pub(super) const ROLES: [&str; 6] = ["system", "user", "assistant", "tool", "other", "template"];

/// A page has about this many bars in a histogram, at most.
const MOST_BARS: usize = 48;

/// A figure is `None` if there is no document to take it from.
#[derive(Serialize)]
pub(crate) struct Figures {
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
    #[serde(flatten)]
    pub chats: Option<ChatFigures>,
    pub findings: Vec<Finding>,
    /// The limits to mark in a histogram.
    #[serde(skip)]
    pub limits: Vec<u64>,
    /// A histogram with more bars, which reaches the limits.
    #[serde(skip)]
    pub bars: Vec<Bin>,
}

/// A figure is `None` if the rows were written already, and do not show it.
#[derive(Serialize)]
pub(crate) struct ChatFigures {
    pub conversations: u64,
    pub trained_tokens: u64,
    pub trained_share: Option<f64>,
    #[serde(serialize_with = "as_object")]
    pub roles: Vec<(&'static str, RoleFigures)>,
    pub duplicates: u64,
    pub empty_answers: Option<u64>,
    pub special_token_messages: Option<u64>,
    pub cut_conversations: Option<u64>,
    pub split_conversations: Option<u64>,
    pub dropped_conversations: Option<u64>,
    pub bad_records: u64,
    #[serde(skip)]
    pub samples: Vec<Shown>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct RoleFigures {
    pub turns: u64,
    pub tokens: u64,
}

fn as_object<S: Serializer>(
    pairs: &[(impl Serialize, impl Serialize)],
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

pub(super) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// All the histograms get the same bars.
pub(crate) fn figures_of(all: &[Stats]) -> Vec<Figures> {
    let limits = |stats: &Stats| {
        let mut limits = Vec::from_iter(
            stats.max_length.into_iter().chain(stats.lengths.cut.map(|cut| cut.max_tokens)),
        );
        limits.dedup();
        limits
    };
    let ends =
        || all.iter().flat_map(|stats| [stats.lengths.shortest, stats.lengths.longest]).flatten();
    let range = ends().min().zip(ends().max());
    let wider_ends = || ends().chain(all.iter().flat_map(limits).map(|limit| limit.min(1 << 40)));
    let wider = range.and(wider_ends().min().zip(wider_ends().max()));
    let figures = |stats: &Stats| {
        let Stats { lengths, bytes, .. } = stats;
        let Lengths { documents, tokens, shortest, longest, cut, .. } = *lengths;
        let bars = |(from, to)| {
            let parts = (MOST_BARS / lengths.histogram(from, to).len()).clamp(1, 16);
            lengths.finer_histogram(from, to, 1 << parts.ilog2())
        };
        Figures {
            encoding: stats.encoding.clone(),
            shards: stats.shards.clone(),
            documents,
            tokens,
            bytes: *bytes,
            bytes_per_token: bytes.and_then(|bytes| ratio(bytes, tokens)),
            min: shortest,
            mean: ratio(tokens, documents),
            max: longest,
            percentiles: PERCENTILES
                .map(|at| ((at as f64 / 10.0).to_string(), lengths.percentile(at))),
            histogram: range.map_or(Vec::new(), |(from, to)| lengths.histogram(from, to)),
            cut,
            chats: stats.chats.as_ref().map(|chats| of_chats(stats, chats)),
            findings: stats.findings.in_order(),
            limits: limits(stats),
            bars: wider.map_or(Vec::new(), bars),
        }
    };
    all.iter().map(figures).collect()
}

fn of_chats(Stats { findings, lengths, .. }: &Stats, chats: &ChatStats) -> ChatFigures {
    let of_messages = |kind| (!chats.is_written).then(|| findings.count(kind));
    let roles =
        chats.turns.iter().zip(chats.tokens).map(|(&turns, tokens)| RoleFigures { turns, tokens });
    ChatFigures {
        conversations: chats.conversations,
        trained_tokens: chats.trained,
        trained_share: ratio(chats.trained, lengths.tokens),
        roles: ROLES
            .into_iter()
            .zip(roles)
            .filter(|(_, role)| role.turns + role.tokens > 0)
            .collect(),
        duplicates: findings.count(Kind::Duplicate),
        empty_answers: of_messages(Kind::EmptyAnswer),
        special_token_messages: of_messages(Kind::SpecialToken),
        cut_conversations: of_messages(Kind::Cut),
        split_conversations: of_messages(Kind::Split),
        dropped_conversations: of_messages(Kind::Dropped),
        bad_records: findings.count(Kind::Bad),
        samples: chats.samples.clone(),
    }
}

impl Figures {
    /// The heading of its column.
    pub fn name(&self) -> &str {
        self.shards.as_deref().or(self.encoding.as_deref()).unwrap_or_default()
    }
}
