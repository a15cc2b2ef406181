//! Splits text into pieces. Some *stages* run first, each on what the one before it left. They are
//! regexes, and rules that add a space. Then a [`Finish`] takes each stretch that they leave.
//!
//! Most tokenizers have no stage, and finish with a grammar or with seams. That is the fast path.
//! Those that only split at white space have a shortcut of their own, a [`WordFiller`].

use super::grammars::{KnownGrammar, recognize};
use super::regex::{Cascade, Cut, Machine, Matcher, needs_machine};
use super::seams::Seams;
use super::stretch::{Origin, Stretch, with_prefix_space};
use super::words::{WordFiller, Words};
use crate::definition::{
    Alphabet, Behavior, Definition, Delimiter, Model, NormalStep, Prefixed, Regex, Rules, SplitStep,
};
use crate::error::{Error, Result, invalid};
use crate::sys::interrupt::{self, STRETCH};

pub(crate) struct Splitter {
    stages: Vec<SplitStage>,
    pub finish: Finish,
    shortcut: Option<WordFiller>,
}

enum SplitStage {
    /// Puts a space before a stretch that starts with neither a space nor the `mark`.
    Prefix {
        only_at_start: bool,
        mark: Option<char>,
    },
    Split(Matcher),
    Words(Words),
}

/// The last way of splitting. Its pieces, joined, are always the whole stretch.
pub(crate) enum Finish {
    /// Each stretch is one piece.
    Whole,
    Grammar(KnownGrammar),
    Seams(Seams),
    /// Regexes that drop nothing. Those that see byte-level letters may end a piece inside a
    /// character.
    Machines(Cascade),
}

impl Splitter {
    pub fn compile(definition: &Definition) -> Result<Self> {
        let rules = &definition.rules;
        let steps = rules.split.as_slice();
        if let Alphabet::Characters { .. } = rules.alphabet {
            let earlier = steps.strip_suffix(&[SplitStep::BeforeMarks]);
            let finish = match definition.model {
                Model::WordPiece(_) if earlier.is_none() => Finish::Whole,
                _ => Finish::Seams(Seams::new(definition, earlier.is_some())),
            };
            let splitter = Self::new(earlier.unwrap_or(steps), rules, finish)?;
            let shortcut = match (&splitter.stages[..], rules.alphabet.mark()) {
                _ if matches!(definition.model, Model::Bpe(_)) => None,
                (&[SplitStage::Words(words)], None) => Some(WordFiller::new(words, None)),
                (
                    &[SplitStage::Words(words), SplitStage::Prefix { only_at_start: false, .. }],
                    mark @ Some(_),
                ) => Some(WordFiller::new(words, mark)),
                _ => None,
            };
            Ok(Self { shortcut, ..splitter })
        } else if let Some(at) = steps.iter().position(|step| *step == SplitStep::Letters) {
            Self::new(&steps[..at], rules, Finish::Whole)?
                .finished_by_machines(&steps[at + 1..], rules)
        } else if let Some((earlier, grammar)) = recognize::grammar(steps, rules.conventions()) {
            Self::new(earlier, rules, Finish::Grammar(grammar))
        } else {
            Self::new(steps, rules, Finish::Whole)?.finished_by_machines(&[], rules)
        }
    }

    pub(super) fn new(steps: &[SplitStep], rules: &Rules, finish: Finish) -> Result<Self> {
        let (mut stages, mark) = (Vec::new(), rules.alphabet.mark());
        let mut are_spaces_marked = rules.normalize.contains(&NormalStep::MarkSpaces);
        for step in steps {
            are_spaces_marked |= matches!(step, SplitStep::MarkSpaces(_));
            let delimiter = match step {
                SplitStep::MarkSpaces(Prefixed::Never) => continue,
                SplitStep::PrefixSpace | SplitStep::MarkSpaces(_) => {
                    let only_at_start = *step == SplitStep::MarkSpaces(Prefixed::First);
                    stages.push(SplitStage::Prefix { only_at_start, mark });
                    continue;
                }
                &SplitStep::Words { isolates_punctuation } if !are_spaces_marked => {
                    let words = Words::new(isolates_punctuation, rules.conventions().edition);
                    stages.push(SplitStage::Words(words));
                    continue;
                }
                SplitStep::BeforeMarks => Delimiter {
                    regex: Regex::fancy(&format!(r"\x{{{:x}}}", u32::from(mark.unwrap_or(' ')))),
                    invert: false,
                    behavior: Behavior::MergedWithNext,
                },
                _ => rules.conventions().delimiter_of(step).ok_or_else(out_of_place)?,
            };
            let matcher = Matcher::compile(&delimiter, mark.filter(|_| are_spaces_marked))?;
            match (stages.last_mut(), matcher) {
                (Some(SplitStage::Split(Matcher::Machines(earlier))), Matcher::Machines(later)) => {
                    earlier.append(later);
                }
                (_, matcher) => stages.push(SplitStage::Split(matcher)),
            }
        }
        Ok(Self { stages, finish, shortcut: None })
    }

    /// Makes a finish of the last stage, and then of the steps that see byte-level letters.
    fn finished_by_machines(mut self, on_letters: &[SplitStep], rules: &Rules) -> Result<Self> {
        let drops = |step: &Delimiter| step.behavior == Behavior::Removed;
        let mut delimiters =
            rules.split.iter().filter_map(|step| rules.conventions().delimiter_of(step));
        // The last stage is faster as a part of the finish, which is possible if it drops nothing.
        let mut cascade = match self.stages.last_mut() {
            Some(SplitStage::Split(Matcher::Machines(last)))
                if !delimiters.any(|step| drops(&step)) =>
            {
                let last = std::mem::take(last);
                self.stages.pop();
                last
            }
            _ if on_letters.is_empty() => return Ok(self),
            _ => Cascade::default(),
        };
        for step in on_letters {
            let step = rules.conventions().delimiter_of(step).filter(|step| !drops(step));
            let step = step.ok_or_else(out_of_place)?;
            let machine = Machine::compile(&step, None);
            cascade
                .on_letters
                .push(machine.ok_or_else(|| needs_machine(&step, "after ByteLevel"))?);
        }
        Ok(Self { finish: Finish::Machines(cascade), ..self })
    }

    /// Whether no regex runs.
    pub fn is_vectorized(&self) -> bool {
        self.shortcut.is_some()
            || matches!(self.finish, Finish::Grammar(_) | Finish::Seams(_))
                && self.stages.iter().all(|stage| matches!(stage, SplitStage::Prefix { .. }))
    }

    /// A faster way to the pieces of `text`, in place of the stages and the finish.
    #[inline]
    pub fn shortcut_for(&self, text: &str) -> Option<&WordFiller> {
        self.shortcut.as_ref().filter(|shortcut| shortcut.takes(text))
    }

    pub fn adds_spaces(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage, SplitStage::Prefix { .. }))
    }

    /// Runs the stages on `text`, and visits the stretches that they leave. None is empty.
    #[inline]
    pub fn for_each_stretch<E: From<Error>>(
        &self,
        text: &str,
        origin: Origin,
        visit: &mut impl FnMut(Stretch<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.stages[..] {
            _ if text.is_empty() => Ok(()),
            [] => visit(Stretch::whole(text)),
            [SplitStage::Prefix { .. }, later @ ..] if origin == Origin::Middle => {
                run_stages(later, Stretch::whole(text), origin, visit)
            }
            stages => run_stages(stages, Stretch::whole(text), origin, visit),
        }
    }

    /// Visits the pieces of `text` one by one. A grammar or seams can find the same pieces much
    /// faster, by filling a window. A piece still has any marks, and no end-of-word suffix yet.
    pub fn for_each_piece<E: From<Error>>(
        &self,
        text: &str,
        origin: Origin,
        visit: &mut impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.for_each_stretch(text, origin, &mut |stretch| {
            self.finish.for_each_piece(stretch.text, visit)
        })
    }

    /// Whether it is always safe to cut a text between these two characters, and to split each side
    /// separately. The right side must then be split as an [`Origin::Middle`].
    ///
    /// Some step must always end a piece there, and the cut must not disturb the steps before it.
    pub fn can_cut(&self, before: char, after: char) -> bool {
        for (index, stage) in self.stages.iter().enumerate() {
            match stage {
                SplitStage::Prefix { .. } if index == 0 => {}
                SplitStage::Prefix { .. } => return false,
                SplitStage::Split(matcher) => match matcher.cut(before, after) {
                    Cut::Harmless | Cut::Inside => {}
                    cut => return cut == Cut::Boundary,
                },
                SplitStage::Words(words) => return words.ends_before(after),
            }
        }
        match &self.finish {
            Finish::Whole => false,
            Finish::Grammar(grammar) => grammar.can_cut(before, after),
            Finish::Seams(seams) => seams.is_between(before, after),
            Finish::Machines(cascade) => cascade.cut(before, after) == Cut::Boundary,
        }
    }
}

impl Finish {
    /// Visits the pieces of a stretch one by one.
    #[inline]
    pub fn for_each_piece<E: From<Error>>(
        &self,
        text: &str,
        visit: &mut impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Whole => visit(text.as_bytes()),
            Self::Grammar(grammar) => one_by_one(text, |text| grammar.first_piece(text), visit),
            Self::Seams(seams) => one_by_one(text, |text| seams.first_piece(text), visit),
            Self::Machines(cascade) => {
                cascade.for_each_part(text, &mut |part, _| visit(&text.as_bytes()[part]))
            }
        }
    }
}

fn out_of_place() -> Error {
    invalid("a split step is in a place where it cannot run")
}

fn run_stages<E: From<Error>>(
    stages: &[SplitStage],
    stretch: Stretch<'_>,
    origin: Origin,
    visit: &mut dyn FnMut(Stretch<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let Some((stage, later)) = stages.split_first() else { return visit(stretch) };
    match *stage {
        SplitStage::Prefix { only_at_start, mark } => {
            let is_at_start = origin == Origin::Start && stretch.place.start == 0;
            let has_one = stretch.text.starts_with([' ', mark.unwrap_or(' ')]);
            if has_one || only_at_start && !is_at_start {
                return run_stages(later, stretch, origin, visit);
            }
            let text = with_prefix_space(stretch.text)?;
            run_stages(later, stretch.prefixed(&text), origin, visit)
        }
        SplitStage::Split(ref matcher) => {
            matcher.for_each_part(stretch.text, &mut |part, is_dropped| {
                if is_dropped {
                    Ok(())
                } else {
                    run_stages(later, stretch.part(part), origin, visit)
                }
            })
        }
        SplitStage::Words(words) => {
            let mut rest = stretch;
            while !rest.text.is_empty() {
                let word = words.first(rest.text);
                interrupt::poll(word.end)?;
                if !word.is_empty() {
                    run_stages(later, rest.part(word.clone()), origin, visit)?;
                }
                rest = rest.part(word.end..rest.text.len());
            }
            Ok(())
        }
    }
}

fn one_by_one<E: From<Error>>(
    text: &str,
    first_piece: impl Fn(&str) -> usize,
    visit: &mut impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut at = 0;
    while at < text.len() {
        let stop = text.len().min(at + STRETCH);
        interrupt::poll(stop - at)?;
        while at < stop {
            let len = first_piece(&text[at..]);
            visit(&text.as_bytes()[at..at + len])?;
            at += len;
        }
    }
    Ok(())
}
