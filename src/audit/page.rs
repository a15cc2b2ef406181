//! Writes the figures as HTML that has no script and loads nothing. Its colours are those of what is
//! around it, so it suits a light or a dark notebook too.

use super::figures::{Figures, ratio};
use super::html::Html;
use super::rows::{self, Rows, whole};
use super::shown::{Shown, Stretch};

/// A sample shows this many bytes from each end of a stretch, and this many stretches.
const SAMPLE_BYTES: usize = 400;
const SAMPLE_STRETCHES: usize = 100;

/// A histogram has at most this many labels, which is what fits on a phone.
const MOST_TICKS: usize = 6;

/// A whole file.
pub(crate) fn page(all: &[Figures]) -> String {
    include_str!("page.html").replace("CONTENTS", &fragment(all))
}

/// The part of the page that a notebook shows.
pub(super) fn fragment(all: &[Figures]) -> String {
    styled(|html| {
        let (chats, named) = (rows::chats(all), all.len() > 1);
        html.leaf(
            "h1",
            if chats.is_empty() {
                "The documents of this corpus"
            } else {
                "What this data will train"
            },
        );
        html.element(r#"div class="tables""#, |html| {
            for rows in [chats, rows::lengths(all)].into_iter().filter(|rows| !rows.is_empty()) {
                html.element("div", |html| table(html, &rows::headings(all), &rows));
            }
        });
        let mut section = |title, has: fn(&Figures) -> bool, write: fn(&mut Html, &Figures)| {
            if all.iter().any(has) {
                html.leaf("h2", title);
            }
            for figures in all.iter().filter(|figures| has(figures)) {
                if named {
                    html.leaf("h3", figures.name());
                }
                write(html, figures);
            }
        };
        section("Lengths", |figures| !figures.bars.is_empty(), histogram);
        section(
            "Findings",
            |figures| figures.chats.is_some() || !figures.findings.is_empty(),
            findings,
        );
        section(
            "Samples",
            |figures| !samples_of(figures).is_empty(),
            |html, figures| {
                html.element(r#"p class="note""#, |html| {
                html.leaf("mark", "Marked text");
                html.text(" is trained on. These are the first conversations, and the first with each kind of finding.");
            });
                samples_of(figures).iter().for_each(|shown| conversation(html, shown, true));
            },
        );
    })
}

/// Conversations by themselves, in full.
pub(super) fn conversations(all: &[Shown]) -> String {
    styled(|html| all.iter().for_each(|shown| conversation(html, shown, false)))
}

fn styled(contents: impl FnOnce(&mut Html)) -> String {
    let mut html = Html(format!("<style>\n{}</style>", include_str!("page.css")));
    // A notebook would otherwise typeset the text between two dollar signs.
    html.element(r#"div class="corebpe tex2jax_ignore mathjax_ignore""#, contents);
    html.0
}

fn samples_of(figures: &Figures) -> &[Shown] {
    figures.chats.as_ref().map_or(&[], |chats| &chats.samples)
}

fn table(html: &mut Html, headings: &[String], rows: &Rows) {
    html.element("table", |html| {
        html.element("tr", |html| {
            headings.iter().for_each(|name| html.leaf(r#"th scope="col""#, name))
        });
        for row in rows {
            html.element("tr", |html| {
                html.leaf(r#"th scope="row""#, &row[0]);
                row[1..].iter().for_each(|cell| html.leaf("td", cell));
            });
        }
    });
}

fn histogram(html: &mut Html, Figures { bars, limits, .. }: &Figures) {
    let most = bars.iter().map(|bar| bar.documents).max().unwrap_or(0);
    let spacing = bars.len().div_ceil(MOST_TICKS).next_power_of_two();
    html.element(r#"div class="chart" role="img" aria-label="A histogram of lengths""#, |html| {
        for (index, bar) in bars.iter().enumerate() {
            let opening = format!(
                r#"div title="{} tokens: {}""#,
                rows::lengths_in(bar),
                whole(bar.documents)
            );
            html.element(&opening, |html| {
                // Even one document gets a bar that can be seen.
                let height = ratio(bar.documents, most)
                    .filter(|&share| share > 0.0)
                    .map_or(0.0, |share| share.max(0.015));
                html.leaf(&format!(r#"i style="height: {:.1}%""#, 100.0 * height), "");
                if (bars.len() - 1 - index) % spacing == 0 {
                    html.leaf("small", whole(bar.to));
                }
            });
        }
        for &limit in limits {
            let Some(index) = bars.iter().position(|bar| limit <= bar.to) else { continue };
            let within = ratio(limit + 1 - bars[index].from, bars[index].to + 1 - bars[index].from);
            let left = 100.0 * (index as f64 + within.unwrap_or(1.0)) / bars.len() as f64;
            let opening = match left < 50.0 {
                true => format!(r#"b class="early" style="left: {left:.2}%""#),
                false => format!(r#"b class="late" style="right: {:.2}%""#, 100.0 - left),
            };
            html.leaf(&opening, format!("limit {}", whole(limit)));
        }
    });
    html.leaf(
        r#"p class="note""#,
        format!("Documents by their tokens. The tallest bar has {}.", whole(most)),
    );
}

fn findings(html: &mut Html, Figures { findings, .. }: &Figures) {
    if findings.is_empty() {
        return html.leaf("p", "None.");
    }
    html.element("ul", |html| {
        for finding in findings {
            html.element("li", |html| {
                html.leaf(
                    "strong",
                    format!("{} ({}): ", finding.kind.title(), whole(finding.count)),
                );
                html.text(&finding.cause);
                html.leaf(r#"div class="note""#, format!("at {}", finding.listed_places()));
            });
        }
    });
}

fn conversation(html: &mut Html, Shown { title, stretches }: &Shown, is_sample: bool) {
    let shown = if is_sample { stretches.len().min(SAMPLE_STRETCHES) } else { stretches.len() };
    let left_out = |html: &mut Html, bytes: usize| {
        html.leaf("em", format!("{} more bytes", whole(bytes as u64)))
    };
    html.leaf("h3", title);
    html.element("pre", |html| {
        for Stretch { is_trained, bytes } in &stretches[..shown] {
            html.element(if *is_trained { "mark" } else { "span" }, |html| {
                if !is_sample || bytes.len() <= 3 * SAMPLE_BYTES {
                    return html.text(bytes);
                }
                let [head, tail] =
                    [SAMPLE_BYTES, bytes.len() - SAMPLE_BYTES].map(|at| start_of_letter(bytes, at));
                html.text(&bytes[..head]);
                left_out(html, tail - head);
                html.text(&bytes[tail..]);
            });
        }
        if shown < stretches.len() {
            left_out(html, stretches[shown..].iter().map(|stretch| stretch.bytes.len()).sum());
        }
    });
}

/// Where the character starts that has the byte `at`.
fn start_of_letter(bytes: &[u8], at: usize) -> usize {
    (at - 3..=at).rfind(|&start| bytes[start] & 0xc0 != 0x80).unwrap_or(at)
}
