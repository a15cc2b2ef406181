//! Runs a tokenizer's normalizer steps in turn. Each step only reports what it changes, so a text
//! that needs no change is never copied.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::Finder;

use super::alignment::{Alignment, Anchoring};
use super::bert::{self, BertNormalizer};
use super::mapping::Mapping;
use super::regex::{Cut, Matcher, may_match_nothing};
use super::stretch::Origin;
use super::unicode::NormalForm;
use crate::definition::{Behavior, Delimiter, Edition, NormalStep, Rules};
use crate::error::{Error, Result};
use crate::sys::{interrupt, memory};

pub(crate) struct Normalizer(Vec<CompiledStep>);

enum CompiledStep {
    Form(NormalForm),
    Lowercase(Edition),
    Prepend(String),
    Replace {
        text: String,
        finder: Box<Finder<'static>>,
        with: String,
    },
    /// The matches are the parts that `matcher` drops.
    ReplaceMatches {
        matcher: Matcher,
        with: String,
    },
    Bert(BertNormalizer),
    Map(Box<Mapping>),
}

impl Normalizer {
    pub fn compile(rules: &Rules) -> Result<Self> {
        let replace = |text: &str, with: &str| CompiledStep::Replace {
            text: text.to_owned(),
            finder: Box::new(Finder::new(text).into_owned()),
            with: with.to_owned(),
        };
        let matches_nothing = |pattern: &str| {
            Err(Error::Unsupported(format!(
                "the `normalizer` replaces {pattern:?}, which may match an empty text; use the \
                 tokenizers library for this model"
            )))
        };
        let compile = |step: &NormalStep| match step {
            &NormalStep::Unicode(normalization) => {
                Ok(CompiledStep::Form(NormalForm(normalization)))
            }
            NormalStep::Lowercase => Ok(CompiledStep::Lowercase(rules.conventions().edition)),
            NormalStep::Prepend(text) => Ok(CompiledStep::Prepend(text.clone())),
            NormalStep::Replace { text, .. } if text.is_empty() => matches_nothing(text),
            NormalStep::Replace { text, with } => Ok(replace(text, with)),
            NormalStep::MarkSpaces => {
                Ok(replace(&rules.alphabet.mark().unwrap_or(' ').to_string(), " "))
            }
            NormalStep::ReplaceMatches { regex, with } => {
                let step =
                    Delimiter { regex: regex.clone(), invert: false, behavior: Behavior::Removed };
                let matcher = Matcher::compile(&step, None)?;
                if may_match_nothing(regex) {
                    return matches_nothing(&regex.text);
                }
                Ok(CompiledStep::ReplaceMatches { matcher, with: with.clone() })
            }
            &NormalStep::Bert(steps) => {
                Ok(CompiledStep::Bert(BertNormalizer::new(steps, rules.conventions().edition)))
            }
            NormalStep::CharacterMap(map) => {
                let mapping = Mapping::new(map, rules.conventions().maps_graphemes)?;
                Ok(CompiledStep::Map(Box::new(mapping)))
            }
        };
        rules.normalize.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    #[inline]
    pub fn normalize<'a>(&self, text: &'a str, origin: Origin) -> Result<Cow<'a, str>> {
        let mut text = Cow::Borrowed(text);
        for step in &self.0 {
            text = step.apply(&text, origin)?.map_or(text, Cow::Owned);
        }
        Ok(text)
    }

    /// Whether it is sure that no part of `text` would change, if it were normalized alone.
    pub fn leaves_every_part_alone(&self, text: &str) -> bool {
        self.0
            .iter()
            .all(|step| matches!(step, CompiledStep::Form(form) if form.is_surely_normal(text)))
    }

    /// How each step moves the offsets of `text`, in the order of the steps.
    pub fn align(
        &self,
        text: &str,
        origin: Origin,
        anchoring: Anchoring,
    ) -> Result<Vec<Alignment>> {
        let (mut text, mut alignments) = (Cow::Borrowed(text), Vec::new());
        for (index, step) in self.0.iter().enumerate() {
            let mut alignment = Alignment::default();
            let mut push = |range, new: &str| match (step, anchoring) {
                (CompiledStep::Map(_), Anchoring::AsTokenizers) => {
                    alignment.push_mapped(&text, range, new)
                }
                (
                    CompiledStep::Replace { .. } | CompiledStep::ReplaceMatches { .. },
                    Anchoring::AsTokenizers,
                ) => alignment.push_replaced(&text, range, new),
                _ => alignment.push(&text, range, new),
            };
            match step {
                CompiledStep::Form(form) => form.for_each_smallest_change(&text, push)?,
                _ => step.for_each_change(&text, origin, &mut push)?,
            }
            alignments.push(alignment);
            if index + 1 < self.0.len() {
                text = step.apply(&text, origin)?.map_or(text, Cow::Owned);
            }
        }
        Ok(alignments)
    }

    /// Takes three adjacent characters. If the text on either side of the first two is normalized as it
    /// would be alone, it returns the two characters that then meet there.
    pub fn across(&self, adjacent: [char; 3]) -> Option<[char; 2]> {
        let combines = |step| matches!(step, &CompiledStep::Form(_) | &CompiledStep::Map(_));
        let has_form = self.0.iter().any(combines);
        let [before, after, _] =
            self.0.iter().try_fold(adjacent, |adjacent, step| step.across(adjacent, has_form))?;
        Some([before, after])
    }

    /// Whether [`Self::across`] may give a character of another class for this one.
    pub fn may_rewrite(&self, character: char) -> bool {
        self.0.iter().any(|step| match step {
            CompiledStep::Bert(_) => !character.is_ascii_graphic(),
            CompiledStep::Map(mapping) => mapping.is_key(character),
            _ => false,
        })
    }

    pub fn prepends(&self) -> bool {
        self.0.iter().any(|step| matches!(step, CompiledStep::Prepend(_)))
    }

    /// An upper bound on how many times longer a text can get, in bytes.
    pub fn max_expansion(&self) -> usize {
        /// Unicode guarantees that NFKC makes UTF-8 text at most this many times longer.
        const NFKC_EXPANSION: usize = 11;
        let expansions = self.0.iter().map(|step| match step {
            CompiledStep::Form(_) => NFKC_EXPANSION,
            CompiledStep::Lowercase(_) => 2,
            CompiledStep::Prepend(text) => 1 + text.len(),
            CompiledStep::Replace { with, .. } | CompiledStep::ReplaceMatches { with, .. } => {
                with.len().max(1)
            }
            CompiledStep::Bert(_) => bert::MAX_EXPANSION,
            CompiledStep::Map(mapping) => mapping.max_expansion(),
        });
        expansions.fold(1, usize::saturating_mul)
    }
}

impl CompiledStep {
    /// [`Normalizer::across`] for one step. The third character matters only to a step that may combine
    /// it with the second, such as Unicode normalization, which the normalizer `has_form` for.
    fn across(
        &self,
        adjacent @ [first, second, third]: [char; 3],
        has_form: bool,
    ) -> Option<[char; 3]> {
        let changed = |[first, second, third]: [&str; 3]| {
            let mut later = second.chars().chain(third.chars()).filter(|_| !second.is_empty());
            Some([first.chars().next_back()?, later.next()?, later.next()?])
        };
        let stay = match self {
            Self::Form(form) => adjacent.iter().all(|&c| form.is_stable(c)),
            Self::Lowercase(edition) => adjacent.iter().all(|&c| edition.lowercased(c).is_none()),
            Self::Prepend(_) => true,
            Self::Replace { text, .. } => !text.contains(adjacent),
            Self::ReplaceMatches { matcher, with } => {
                // A space stays a space if runs of white space are replaced by one space.
                let stay = matcher.never_matches(first)
                    && (matcher.never_matches(second) || with.chars().eq([second]))
                    && (matcher.never_matches(third) || !has_form);
                match matcher.cut(first, second) {
                    Cut::Unsafe => false,
                    cut => stay || [cut, matcher.cut(second, third)] == [Cut::Inside; 2],
                }
            }
            Self::Bert(bert) => {
                return changed([bert.alone(first)?, bert.alone(second)?, bert.alone(third)?]);
            }
            Self::Map(mapping) => {
                return changed(mapping.each_alone(adjacent)?.each_ref().map(|text| &**text));
            }
        };
        stay.then_some(adjacent)
    }

    /// The new text, or `None` if this step changes nothing.
    fn apply(&self, text: &str, origin: Origin) -> Result<Option<String>> {
        if let Self::Bert(bert) = self {
            return bert.normalize(text).map(Some);
        }
        let (mut changed, mut done) = (None, 0);
        self.for_each_change(text, origin, &mut |range, replacement| {
            let changed = changed.get_or_insert_with(String::new);
            if changed.capacity() == 0 {
                memory::reserve_text(changed, text.len() + replacement.len())?;
            }
            memory::push_str(changed, &text[std::mem::replace(&mut done, range.end)..range.start])?;
            memory::push_str(changed, replacement)
        })?;
        let Some(mut changed) = changed else { return Ok(None) };
        memory::push_str(&mut changed, &text[done..]).map(|()| Some(changed))
    }

    /// Visits, in order, each range of `text` that this step replaces, and what it becomes. BERT's step
    /// leaves out those that move no offset.
    fn for_each_change(
        &self,
        text: &str,
        origin: Origin,
        visit: &mut dyn FnMut(Range<usize>, &str) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Form(form) => form.for_each_change(text, visit),
            Self::Lowercase(edition) => {
                text.char_indices().enumerate().try_for_each(|(step, (at, c))| {
                    if let Some(lowercase) = edition.lowercased(c) {
                        visit(at..at + c.len_utf8(), &lowercase)?;
                    }
                    interrupt::poll_at(step)
                })
            }
            Self::Prepend(_) if text.is_empty() || origin == Origin::Middle => Ok(()),
            Self::Prepend(prefix) => visit(0..0, prefix),
            Self::Replace { text: old, finder, with } => {
                finder.find_iter(text.as_bytes()).enumerate().try_for_each(|(step, at)| {
                    interrupt::poll_at(step).and_then(|()| visit(at..at + old.len(), with))
                })
            }
            Self::ReplaceMatches { matcher, with } => {
                matcher.for_each_part(text, &mut |part, is_match| {
                    if is_match && text[part.clone()] != *with { visit(part, with) } else { Ok(()) }
                })
            }
            Self::Bert(bert) => bert.for_each_move(text, visit),
            Self::Map(mapping) => mapping.for_each_change(text, visit),
        }
    }
}
