//! Counts what is odd or wrong in a data set, by kind and by cause. Each finding keeps its first few
//! places, so the memory is bounded.

use std::fmt;

use serde::Serialize;

const FIRST_PLACES: usize = 5;

/// Any further causes of one kind are counted together.
const MOST_CAUSES: usize = 20;
const OTHER_CAUSES: &str = "other causes";

/// They are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Bad,
    Dropped,
    Cut,
    Split,
    NoLabels,
    SameSides,
    EmptyAnswer,
    SpecialToken,
    Duplicate,
}

impl Kind {
    /// What is counted, in the plural.
    pub fn title(self) -> &'static str {
        match self {
            Self::Bad => "bad records",
            Self::Dropped => "dropped",
            Self::Cut => "cut",
            Self::Split => "split",
            Self::NoLabels => "rows with no label",
            Self::SameSides => "pairs with no difference",
            Self::EmptyAnswer => "empty answers",
            Self::SpecialToken => "messages with a special token",
            Self::Duplicate => "duplicates",
        }
    }
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Place {
    /// In Parquet and Arrow, `line` is the row. It counts from 1.
    InFile {
        path: String,
        line: u64,
    },
    InDataSet {
        index: u64,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InFile { path, line } => write!(f, "{path}:{line}"),
            Self::InDataSet { index } => write!(f, "index {index}"),
        }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct Finding {
    pub kind: Kind,
    /// The cause at the first place. The others differ at most in their numbers and quotations.
    pub cause: String,
    pub count: u64,
    pub places: Vec<Place>,
    #[serde(skip)]
    pattern: String,
}

impl Finding {
    /// The first places, as in `a.jsonl:3, 7, ...`.
    pub fn listed_places(&self) -> String {
        let before = [None].into_iter().chain(self.places.iter().map(Some));
        let mut places = Vec::from_iter(before.zip(&self.places).map(|places| match places {
            (Some(Place::InFile { path: last, .. }), Place::InFile { path, line })
                if last == path =>
            {
                line.to_string()
            }
            (Some(_), Place::InDataSet { index }) => index.to_string(),
            (_, place) => place.to_string(),
        }));
        let has_more = places.len() == FIRST_PLACES && self.count > FIRST_PLACES as u64;
        places.extend(has_more.then(|| "...".into()));
        places.join(", ")
    }
}

#[derive(Clone, Default)]
pub(crate) struct Findings(Vec<Finding>);

impl Findings {
    /// Returns whether this is the first of its kind.
    pub fn add(&mut self, kind: Kind, cause: &str, place: &dyn Fn() -> Place) -> bool {
        let mut pattern = if kind <= Kind::Dropped { pattern_of(cause) } else { cause.into() };
        let of_kind = self.0.iter().filter(|known| known.kind == kind).count();
        let find = |pattern: &str| {
            self.0.iter().position(|known| known.kind == kind && known.pattern == pattern)
        };
        let is_other = of_kind >= MOST_CAUSES && find(&pattern).is_none();
        if is_other {
            pattern = OTHER_CAUSES.into();
        }
        let at = find(&pattern).unwrap_or(self.0.len());
        if at == self.0.len() {
            let cause = if is_other { OTHER_CAUSES } else { cause }.into();
            self.0.push(Finding { kind, cause, count: 0, places: Vec::new(), pattern });
        }
        let Finding { count, places, .. } = &mut self.0[at];
        *count += 1;
        if places.len() < FIRST_PLACES {
            places.push(place());
            places.dedup();
        }
        of_kind == 0
    }

    pub fn count(&self, kind: Kind) -> u64 {
        self.0.iter().filter(|finding| finding.kind == kind).map(|finding| finding.count).sum()
    }

    /// By kind, and then from the most to the least frequent.
    pub fn in_order(&self) -> Vec<Finding> {
        let mut all = self.0.clone();
        all.sort_by_key(|finding| (finding.kind, std::cmp::Reverse(finding.count)));
        all
    }
}

/// An error's message without what differs from row to row: its digits, and what it quotes.
fn pattern_of(cause: &str) -> String {
    let unescaped = cause.replace(r"\\", "").replace("\\\"", "");
    let outside_quotes = unescaped.split('"').step_by(2).flat_map(str::chars);
    outside_quotes.filter(|&letter| !letter.is_ascii_digit() && letter != '.').collect()
}
