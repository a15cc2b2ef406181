//! Writes the figures for a terminal, with a column for each tokenizer or folder.

use super::figures::{Figures, ratio};
use super::rows::{self, Rows, whole};
use crate::text::escape::escaped;

/// The longest bars of all the histograms take this many characters together.
const BAR_WIDTH: usize = 36;

pub(crate) fn table(all: &[Figures]) -> String {
    let mut totals = [vec![rows::headings(all)], rows::lengths(all)].concat();
    let chats = rows::chats(all);
    totals.extend((!chats.is_empty()).then(|| vec![String::new(); all.len() + 1]));
    totals.extend(chats);
    let mut out = aligned(totals, |_| true);
    if !all[0].histogram.is_empty() {
        out = out + "\n" + &aligned(histogram(all), |column| column % 2 == 1);
    }
    for figures in all.iter().filter(|figures| !figures.findings.is_empty()) {
        let with = if all.len() > 1 { format!(" with {}", figures.name()) } else { String::new() };
        let mut lines = vec![String::new(), format!("findings{with}")];
        for finding in &figures.findings {
            lines.push(format!(
                "{} ({}): {}",
                finding.kind.title(),
                whole(finding.count),
                finding.cause
            ));
            lines.push(format!("    at {}", finding.listed_places()));
        }
        out.extend(lines.iter().map(|line| escaped(line, &[]) + "\n"));
    }
    out
}

/// After the lengths, each histogram has two columns: the counts and the bars.
fn histogram(all: &[Figures]) -> Rows {
    let names = all.iter().flat_map(|figures| [figures.name().to_owned(), String::new()]);
    let mut rows =
        vec![Vec::from_iter(["documents by length".to_owned()].into_iter().chain(names))];
    for (index, bin) in all[0].histogram.iter().enumerate() {
        let mut row = vec![rows::lengths_in(bin)];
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
fn aligned(mut rows: Rows, has_numbers: fn(usize) -> bool) -> String {
    rows.iter_mut().flatten().for_each(|cell| *cell = escaped(cell, &[]));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| match width(column).unwrap_or(0) {
            width if column > 0 && has_numbers(column) => format!("{cell:>width$}"),
            width => format!("{cell:width$}"),
        });
        Vec::from_iter(cells).join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
