//! Runs several machines in turn over one text. Each takes the whole text in one go, and sees the
//! edges of the earlier steps' parts as flags on the characters.

use std::mem::replace;
use std::ops::Range;

use super::cuts::{Cut, Cuts};
use super::machine::{DROPPED, Machine, STARTS};
use crate::definition::byte_level::LETTERS;
use crate::error::{Error, Result};
use crate::sys::interrupt;
use crate::sys::memory;

/// Receives the parts of a text in order: the bytes of each, and whether it is dropped.
pub(crate) type VisitPart<'a, E> = dyn FnMut(Range<usize>, bool) -> Result<(), E> + 'a;

/// A text is taken in spans of about this many bytes, so that the working memory stays in the CPU's
/// cache. A span is longer where the text has no safe cut.
const SPAN: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Cascade {
    machines: Vec<(Machine, Cuts)>,
    /// Later machines, which see each byte as its byte-level letter. They may split a character.
    pub on_letters: Vec<Machine>,
}

#[derive(Default)]
struct Scratch {
    characters: Vec<char>,
    flags: Vec<u8>,
    /// The columns of one machine's run. Afterwards, it holds where the parts start.
    columns: Vec<u32>,
}

impl Cascade {
    pub fn of(machine: Machine) -> Self {
        let cuts = Cuts::of(&machine);
        Self { machines: vec![(machine, cuts)], on_letters: Vec::new() }
    }

    pub fn first(&self) -> &Machine {
        &self.machines[0].0
    }

    pub fn append(&mut self, mut later: Self) {
        self.machines.append(&mut later.machines);
    }

    /// Whether `character` can be in no match of any regex.
    pub fn never_matches(&self, character: char) -> bool {
        self.machines.iter().all(|(machine, _)| {
            !machine.is_taken[usize::from(machine.classes.of_character(character))]
        })
    }

    pub(crate) fn cut(&self, before: char, after: char) -> Cut {
        let mut so_far = Cut::Inside;
        for (machine, cuts) in &self.machines {
            let [before, after] = [before, after].map(|c| machine.classes.of_character(c));
            match cuts.between(before, after) {
                decided @ (Cut::Unsafe | Cut::Boundary) => return decided,
                cut => so_far = so_far.min(cut),
            }
        }
        if self.on_letters.is_empty() { so_far } else { Cut::Unsafe }
    }

    pub fn for_each_part<E: From<Error>>(
        &self,
        text: &str,
        visit: &mut (impl FnMut(Range<usize>, bool) -> Result<(), E> + ?Sized),
    ) -> Result<(), E> {
        let mut scratch = Scratch::default();
        // The part that is not yet known to end. It may go on in the next span.
        let (mut part_start, mut is_dropped) = (0, false);
        let (mut at, mut starts_part) = (0, true);
        while at < text.len() {
            let (len, next_starts_part) = self.first_span(&text[at..])?;
            let on_bytes = self.flag(&text[at..at + len], &mut scratch)?;
            scratch.flags[0] &= if starts_part { !0 } else { !STARTS };
            let stretches = scratch.characters.chunks(SPAN).zip(scratch.flags.chunks(SPAN));
            for (characters, flags) in stretches {
                interrupt::poll(characters.len())?;
                // First list the starts, in a loop that has no branch to mispredict.
                let (mut count, mut offset) = (0, 0);
                for (character, &flags) in characters.iter().zip(flags) {
                    scratch.columns[count] = offset << 8 | u32::from(flags);
                    count += usize::from(flags & STARTS);
                    offset += if on_bytes { 1 } else { character.len_utf8() as u32 };
                }
                for &entry in &scratch.columns[..count] {
                    let start = at + (entry >> 8) as usize;
                    let was_dropped = replace(&mut is_dropped, entry as u8 & DROPPED != 0);
                    if part_start < start {
                        visit(replace(&mut part_start, start)..start, was_dropped)?;
                    }
                }
                at += offset as usize;
            }
            starts_part = next_starts_part;
        }
        if text.is_empty() { Ok(()) } else { visit(part_start..text.len(), is_dropped) }
    }

    /// The length of the first span of `text`, and whether a part ends with it.
    fn first_span(&self, text: &str) -> Result<(usize, bool)> {
        let from = text.floor_char_boundary(SPAN);
        let pairs = text[from..].chars().zip(text[from..].char_indices().skip(1));
        for (step, (before, (at, after))) in pairs.enumerate() {
            interrupt::poll_at(step)?;
            if let cut @ (Cut::Inside | Cut::Boundary) = self.cut(before, after) {
                return Ok((from + at, cut == Cut::Boundary));
            }
        }
        Ok((text.len(), true))
    }

    /// Fills `scratch` with the characters of `span` and their flags. Returns whether those are
    /// byte-level letters.
    fn flag(&self, span: &str, scratch: &mut Scratch) -> Result<bool> {
        let Scratch { characters, flags, columns } = scratch;
        characters.clear();
        memory::reserve(characters, span.len())?;
        for (_, stretch) in interrupt::stretches(span) {
            match stretch.is_ascii() {
                true => characters.extend(stretch.bytes().map(char::from)),
                false => characters.extend(stretch.chars()),
            }
        }
        interrupt::poll(0)?;
        zeroed(flags, characters.len())?;
        zeroed(columns, characters.len() + 1)?;
        flags[0] = STARTS;
        for (machine, _) in &self.machines {
            machine.run(characters, flags, columns)?;
        }
        if self.on_letters.is_empty() {
            return Ok(false);
        }

        let mut byte_flags = memory::with_capacity(span.len())?;
        for (character, &flags) in characters.iter().zip(&*flags) {
            byte_flags.push(flags);
            byte_flags.extend(std::iter::repeat_n(flags & DROPPED, character.len_utf8() - 1));
        }
        *flags = byte_flags;
        characters.clear();
        characters.extend(span.bytes().map(|byte| LETTERS[usize::from(byte)]));
        zeroed(columns, span.len() + 1)?;
        self.on_letters.iter().try_for_each(|machine| machine.run(characters, flags, columns))?;
        Ok(true)
    }
}

fn zeroed<T: Default + Clone>(items: &mut Vec<T>, len: usize) -> Result<()> {
    items.clear();
    memory::reserve(items, len).map(|()| items.resize(len, T::default()))
}
