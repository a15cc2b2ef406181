//! Tells whether a string of the input arrived in a rendering.

#![expect(clippy::ptr_arg, reason = "the address of a `Cow` identifies its string")]

use std::borrow::Cow;
use std::ops::Range;

use super::atoms::tags;
use super::traced::{Author, InputString, Traced};

/// Where each string of the input stands in some part of a rendering.
pub(crate) struct Arrivals<'a> {
    rendered: &'a Traced,
    within: Range<usize>,
    /// Sorted by input.
    places: Vec<(InputString, Range<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Arrival {
    Lost,
    /// The template took out only its own tags and commands, such as `<think>` or `/no_think`.
    Edited,
    /// At most the white space at its ends is gone.
    Whole,
}

impl<'a> Arrivals<'a> {
    pub fn of(rendered: &'a Traced) -> Self {
        Self::within(rendered, 0..rendered.text.len())
    }

    pub fn within(rendered: &'a Traced, within: Range<usize>) -> Self {
        let runs = rendered.view().runs_in(within.clone()).filter(|(bytes, _)| !bytes.is_empty());
        let mut places = Vec::from_iter(runs.filter_map(|(bytes, run)| Some((run.input?, bytes))));
        places.sort_unstable_by_key(|(input, bytes)| (*input, bytes.start));
        Self { rendered, within, places }
    }

    /// The bytes that came from `text`, in order.
    pub fn places_of(&self, text: &Cow<'_, str>) -> impl Iterator<Item = Range<usize>> {
        let input = InputString::of(text);
        let from_first = &self.places[self.places.partition_point(|place| place.0 < input)..];
        from_first.iter().take_while(move |place| place.0 == input).map(|place| place.1.clone())
    }

    /// The rendering from `start` to the end of the part.
    pub fn text_from(&self, start: usize) -> &str {
        &self.rendered.text[start..self.within.end]
    }

    /// What became of `needed`, which is all of `text` or the end of it. `source` is the template.
    pub fn of_text(&self, text: &Cow<'_, str>, needed: &str, source: &str) -> Arrival {
        let written = || self.places_of(text).map(|bytes| &self.rendered.text[bytes]);
        if written().map(str::len).sum::<usize>() >= text.trim().len() {
            return Arrival::Whole;
        }
        let removable = tags(needed).chain(commands(needed)).filter(|word| source.contains(word));
        let least = ink(needed).saturating_sub(removable.map(ink).sum());
        match written().map(ink).sum::<usize>() >= least || self.has_untraced(needed.trim()) {
            true => Arrival::Edited,
            false => Arrival::Lost,
        }
    }

    /// Whether `word` is in bytes that belong to no string, of the input or of the template. Numbers are.
    pub fn has_loose(&self, word: &str) -> bool {
        let mut runs = self.rendered.view().runs_in(self.within.clone());
        runs.any(|(bytes, run)| {
            run.source != Author::Template
                && run.input.is_none()
                && self.rendered.text[bytes].contains(word)
        })
    }

    /// A template that takes a text apart, letter by letter, hides where it came from.
    fn has_untraced(&self, text: &str) -> bool {
        let mut runs = self.rendered.view().runs_in(self.within.clone());
        text.contains(char::is_alphabetic)
            && runs.any(|(bytes, run)| {
                run.source == Author::Unknown && self.rendered.text[bytes].contains(text)
            })
    }
}

/// How many characters of `text` can be seen.
fn ink(text: &str) -> usize {
    text.chars().filter(|&c| !c.is_whitespace() && !c.is_control()).count()
}

/// Each word that starts with a slash.
fn commands(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|word| word.len() > 2 && word.starts_with('/'))
}
