//! Runs one split step on fancy-regex. It takes any regex, but it may be slow, and it gives up on
//! a text that needs too much backtracking.

use std::mem::replace;

use fancy_regex::{Regex, RegexBuilder};

use super::cascade::VisitPart;
use super::oniguruma;
use crate::definition::{Delimiter, Syntax};
use crate::error::{Error, Result};
use crate::sys::interrupt;

pub(crate) struct Backtracking {
    regex: Regex,
    step: Delimiter,
}

impl Backtracking {
    pub fn compile(step: &Delimiter) -> Result<Self> {
        let pattern = &step.regex.text;
        let built = match step.regex.syntax {
            Syntax::Fancy => Regex::new(pattern),
            Syntax::Oniguruma => {
                let mut builder = RegexBuilder::new(&oniguruma::translate(pattern));
                builder.oniguruma_mode(true).multi_line(true).build()
            }
        };
        let invalid =
            |cause| Error::Pattern(format!("the pattern {pattern:?} is not valid: {cause}"));
        Ok(Self { regex: built.map_err(invalid)?, step: step.clone() })
    }

    pub fn for_each_part<E: From<Error>>(
        &self,
        text: &str,
        visit: &mut VisitPart<'_, E>,
    ) -> Result<(), E> {
        // The text is a row of stretches: matches, which may be empty, and the gaps between them.
        let (mut part_start, mut last_is_match) = (0, false);
        let mut start_stretch = |at: usize, is_match: bool| {
            let was_match = replace(&mut last_is_match, is_match);
            if part_start < at && (at == text.len() || !self.step.joins(was_match, is_match)) {
                visit(replace(&mut part_start, at)..at, self.step.drops(was_match))?;
            }
            Ok::<_, E>(())
        };
        let mut done = 0;
        for (step, found) in self.regex.find_iter(text).enumerate() {
            interrupt::poll_at(step)?;
            let found = found.map_err(|cause| gave_up(&cause))?;
            if done < found.start() {
                start_stretch(done, false)?;
            }
            start_stretch(found.start(), true)?;
            done = found.end();
        }
        start_stretch(done, false)?;
        start_stretch(text.len(), false)
    }
}

fn gave_up(cause: &fancy_regex::Error) -> Error {
    Error::Pattern(format!(
        "the split pattern gave up on this text ({cause}); shorten very long runs of one kind of \
         character, or use a pattern that needs no backtracking"
    ))
}
