//! Prints the figures of `stats` for a terminal, with a column for each tokenizer or folder.

use std::io::{self, Write};

use indicatif::HumanCount;

use super::figures::{Figures, ratio};
use crate::cli::standard_output::Out;
use crate::cli::terminal;

/// The longest bars of all the histograms take this many characters together.
const BAR_WIDTH: usize = 36;

pub(super) fn print(out: &mut Out, all: &[Figures]) -> io::Result<()> {
    print_aligned(out, &totals(all), |_| true)?;
    if all[0].histogram.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    print_aligned(out, &histogram(all), |column| column % 2 == 1)
}

fn name(figures: &Figures) -> String {
    let name = figures.shards.as_ref().or(figures.encoding.as_ref());
    terminal::escaped(name.map_or("", String::as_str), &[])
}

fn whole(number: impl Into<Option<u64>>) -> String {
    number.into().map_or("-".into(), |number| HumanCount(number).to_string())
}

fn decimal(number: Option<f64>, places: usize) -> String {
    number.map_or("-".into(), |number| format!("{number:.places$}"))
}

fn with_share(part: u64, all: u64) -> String {
    format!("{} ({:.1}%)", whole(part), 100.0 * ratio(part, all).unwrap_or(0.0))
}

fn totals(all: &[Figures]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    let mut add = |label: &str, cell: &dyn Fn(&Figures) -> String| {
        rows.push([label.to_owned()].into_iter().chain(all.iter().map(cell)).collect());
    };
    add("", &name);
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

/// After the lengths, each histogram has two columns: the counts and the bars.
fn histogram(all: &[Figures]) -> Vec<Vec<String>> {
    let names = all.iter().flat_map(|figures| [name(figures), String::new()]);
    let mut rows =
        vec![Vec::from_iter(["documents by length".to_owned()].into_iter().chain(names))];
    for (index, bin) in all[0].histogram.iter().enumerate() {
        let from = if bin.from < bin.to { whole(bin.from) + " to " } else { String::new() };
        let mut row = vec![from + &whole(bin.to)];
        for Figures { histogram, .. } in all {
            let most = histogram.iter().map(|bin| bin.documents).max().unwrap_or(0);
            let (count, width) = (histogram[index].documents, BAR_WIDTH.div_ceil(all.len()));
            let bar = (ratio(count, most).unwrap_or(0.0) * width as f64).ceil();
            row.extend([whole(count), "#".repeat(bar as usize)]);
        }
        rows.push(row);
    }
    rows
}

/// The first column is aligned to the left, and so is each one that is not of numbers.
fn print_aligned(
    out: &mut Out,
    rows: &[Vec<String>],
    has_numbers: fn(usize) -> bool,
) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| match width(column).unwrap_or(0) {
            width if column > 0 && has_numbers(column) => format!("{cell:>width$}"),
            width => format!("{cell:width$}"),
        });
        writeln!(out, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
    }
    Ok(())
}
