//! Prints a job's progress bar, warnings, skipped records and summary on standard error.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::terminal;
use crate::Progress;
use crate::chat::Changes;
use crate::corpus::{Event, LeftOut, Summary};

/// A job that takes less than this needs no bar and no summary.
const LONG: Duration = Duration::from_millis(500);

pub(super) struct Report {
    bar: ProgressBar,
    started: Instant,
    is_quiet: bool,
}

impl Report {
    pub fn new(is_quiet: bool) -> Self {
        Self { bar: ProgressBar::hidden(), started: Instant::now(), is_quiet }
    }

    fn shows_bar(&self) -> bool {
        !self.is_quiet && io::stderr().is_terminal()
    }

    pub fn observer(&self) -> impl Fn(Event<'_>) + Send + Sync + 'static {
        let (bar, started) = (self.bar.clone(), self.started);
        let shows_bar = self.shows_bar();
        move |event| match event {
            Event::Started(total) if shows_bar => {
                let template = match total {
                    Some(_) => {
                        "{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left"
                    }
                    None => "{decimal_bytes}, {decimal_bytes_per_sec}",
                };
                bar.set_style(style(template));
                bar.set_length(total.unwrap_or(u64::MAX));
            }
            Event::Advanced(bytes) if shows_bar => {
                reveal_if_slow(&bar, started);
                bar.inc(bytes);
            }
            Event::Skipped(skip) => {
                bar.suspend(|| terminal::say(format_args!("corebpe: skipped {skip}")))
            }
            Event::Warned(warning) => {
                bar.suspend(|| terminal::say(format_args!("corebpe: warning: {warning}")))
            }
            _ => {}
        }
    }

    /// Like [`Self::observer`], for a command whose result lists the skipped records.
    pub fn observer_without_skips(&self) -> impl Fn(Event<'_>) + Send + Sync + 'static {
        let observer = self.observer();
        move |event| {
            if !matches!(event, Event::Skipped(_)) {
                observer(event);
            }
        }
    }

    /// Makes the bar count the tokens that training learns. The result moves it on.
    pub fn learning(&self) -> impl Fn(Progress) -> ControlFlow<()> {
        self.bar.set_style(style("{wide_bar} {human_pos}/{human_len} tokens learned"));
        let shows_bar = self.shows_bar();
        move |Progress { learned, wanted, .. }| {
            self.bar.set_length(wanted as u64);
            self.bar.set_position(learned as u64);
            if shows_bar {
                reveal_if_slow(&self.bar, self.started);
            }
            ControlFlow::Continue(())
        }
    }

    /// Turns the bar off if standard output is a terminal. Call this before printing results as
    /// they arrive, because a bar on the same screen would garble them.
    pub fn make_way_for_stdout(&self) {
        if io::stdout().is_terminal() {
            self.bar.finish();
        }
    }

    /// Prints a summary if the job took long, changed or skipped a record, left out a file, or has a `result` to report.
    /// With `--quiet`, it prints nothing.
    pub fn finish(self, summary: Summary, result: Option<String>) {
        self.bar.finish_and_clear();
        let Summary { documents, tokens, bytes, skipped, changes, left_out, .. } = summary;
        let time = self.started.elapsed();
        let is_routine =
            skipped == 0 && changes == Changes::default() && left_out == LeftOut::default();
        if self.is_quiet || time < LONG && is_routine && result.is_none() {
            return;
        }
        if let (0, 0, Some(result)) = (documents, bytes, &result) {
            return terminal::say(format_args!("corebpe: nothing was left to do; {result}"));
        }
        let mut parts = vec![counted(documents, "document")];
        parts.extend((tokens > 0 || documents == 0).then(|| counted(tokens, "token")));
        let Changes { cut, split, dropped, .. } = changes;
        let counts =
            [(cut, "cut"), (split, "split"), (dropped, "dropped"), (skipped - dropped, "skipped")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        parts.extend(counts.map(|(count, how)| format!("{} {how}", HumanCount(count))));
        parts.extend(Some(left_out.to_string()).filter(|phrase| !phrase.is_empty()));
        let (seconds, rate) = (time.as_secs_f64(), bytes as f64 / time.as_secs_f64());
        parts.push(format!(
            "from {} in {seconds:.1} s ({}/s)",
            DecimalBytes(bytes),
            DecimalBytes(rate as u64)
        ));
        let result = result.map_or(String::new(), |result| format!("; {result}"));
        terminal::say(format_args!("corebpe: {}{result}", parts.join(", ")));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

fn reveal_if_slow(bar: &ProgressBar, started: Instant) {
    if bar.is_hidden() && !bar.is_finished() && started.elapsed() > LONG {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
}

/// A count with its noun, as in "1 token" or "1,000 tokens".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Clears the bar, so that an error message gets a line of its own.
impl Drop for Report {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
