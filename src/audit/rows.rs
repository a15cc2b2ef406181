//! The figures in words, as the rows of tables. The terminal and the page show the same ones. Each row
//! has a label, and a cell for each tokenizer or folder.

use indicatif::HumanCount;

use super::figures::{ChatFigures, Figures, ROLES, RoleFigures, ratio};
use super::findings::Kind;
use super::lengths::Bin;

pub(super) type Rows = Vec<Vec<String>>;

pub(super) fn whole(number: impl Into<Option<u64>>) -> String {
    number.into().map_or("-".into(), |number| HumanCount(number).to_string())
}

fn decimal(number: Option<f64>, places: usize) -> String {
    number.map_or("-".into(), |number| format!("{number:.places$}"))
}

fn with_share(part: u64, all: u64) -> String {
    format!("{} ({:.1}%)", whole(part), 100.0 * ratio(part, all).unwrap_or(0.0))
}

pub(super) fn lengths_in(&Bin { from, to, .. }: &Bin) -> String {
    if from < to { format!("{} to {}", whole(from), whole(to)) } else { whole(to) }
}

fn row(all: &[Figures], label: &str, cell: &dyn Fn(&Figures) -> String) -> Vec<String> {
    [label.to_owned()].into_iter().chain(all.iter().map(cell)).collect()
}

pub(super) fn lengths(all: &[Figures]) -> Rows {
    let mut rows = Vec::new();
    let mut add = |label: &str, cell: &dyn Fn(&Figures) -> String| rows.push(row(all, label, cell));
    add("documents", &|figures| whole(figures.documents));
    add("tokens", &|figures| whole(figures.tokens));
    add("bytes a token", &|figures| decimal(figures.bytes_per_token, 2));
    add("mean length", &|figures| decimal(figures.mean, 1));
    add("shortest", &|figures| whole(figures.min));
    for (index, (percent, _)) in all[0].percentiles.iter().enumerate() {
        add(&format!("{percent}% have at most"), &|figures| whole(figures.percentiles[index].1));
    }
    add("longest", &|figures| whole(figures.max));
    if let Some(cut) = all[0].cut {
        let limit = whole(cut.max_tokens);
        let cut = |figures: &Figures| figures.cut.unwrap_or(cut);
        add(&format!("documents over {limit}"), &|of| with_share(cut(of).documents, of.documents));
        add("tokens that are cut", &|of| with_share(cut(of).tokens, of.tokens));
    }
    rows
}

/// It has no row for a figure that no column has.
pub(super) fn chats(all: &[Figures]) -> Rows {
    let mut rows = Rows::new();
    let mut add = |label: &str, cell: &dyn Fn(&ChatFigures, u64) -> Option<String>| {
        let cell = |of: &Figures| of.chats.as_ref().and_then(|chats| cell(chats, of.tokens));
        if all.iter().any(|figures| cell(figures).is_some()) {
            rows.push(row(all, label, &|figures| cell(figures).unwrap_or("-".into())));
        }
    };
    // A conversation that was split is several rows once it is written.
    let is_written = all
        .iter()
        .flat_map(|figures| &figures.chats)
        .all(|chats| chats.split_conversations.is_none());
    add(if is_written { "rows before packing" } else { "conversations" }, &|chats, _| {
        Some(whole(chats.conversations))
    });
    add("trained tokens", &|chats, tokens| Some(with_share(chats.trained_tokens, tokens)));
    for name in ROLES {
        let of = |chats: &ChatFigures| -> Option<RoleFigures> {
            Some(chats.roles.iter().find(|role| role.0 == name)?.1)
        };
        add(&format!("{name} turns"), &|chats, _| {
            of(chats).filter(|role| role.turns > 0).map(|role| whole(role.turns))
        });
        add(&format!("{name} tokens"), &|chats, tokens| {
            of(chats).map(|role| with_share(role.tokens, tokens))
        });
    }
    add(Kind::Bad.title(), &|chats, _| Some(whole(chats.bad_records)));
    add(Kind::Dropped.title(), &|chats, _| chats.dropped_conversations.map(whole));
    add(Kind::Cut.title(), &|chats, _| chats.cut_conversations.map(whole));
    add(Kind::Split.title(), &|chats, _| chats.split_conversations.map(whole));
    add(Kind::EmptyAnswer.title(), &|chats, _| chats.empty_answers.map(whole));
    add(Kind::SpecialToken.title(), &|chats, _| chats.special_token_messages.map(whole));
    add(Kind::Duplicate.title(), &|chats, _| Some(whole(chats.duplicates)));
    rows
}

pub(super) fn headings(all: &[Figures]) -> Vec<String> {
    row(all, "", &|figures| figures.name().to_owned())
}
