//! Unicode normalization that costs almost nothing on text that is already normalized. The result
//! follows the tokenizer's version of Unicode, whichever version the `unicode-normalization` crate
//! has.
//!
//! Unicode promises never to change how an assigned character normalizes. So to follow an older
//! version, it is enough to skip the characters that were assigned after it.

use std::iter::once;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use super::class::MAY_CHANGE;
use super::common;
use super::properties::{AGES, CharTable, NFC, NFD, NFKC, NFKD, decode_multibyte};
use crate::definition::{Normalization, UnicodeForm};
use crate::error::Result;
use crate::sys::interrupt::{self, STRETCH};
use crate::sys::memory;
use crate::sys::simd::{BLOCK, Cpu, Simd, positions, vectorized};
use crate::sys::slices::leading;

/// Carries out a [`Normalization`].
#[derive(Clone, Copy)]
pub(crate) struct NormalForm(pub Normalization);

impl NormalForm {
    fn table(self) -> &'static CharTable<u8> {
        match self.0.form {
            UnicodeForm::Nfc => &NFC,
            UnicodeForm::Nfkc => &NFKC,
            UnicodeForm::Nfd => &NFD,
            UnicodeForm::Nfkd => &NFKD,
        }
    }

    fn is_too_new(self, character: char) -> bool {
        AGES.get(character.into()) > self.0.unicode
    }

    /// Whether normalization can restart at `character`. That is so if no earlier text can affect
    /// this character or the text after it.
    pub fn is_stable(self, character: char) -> bool {
        self.table().get(character.into()) == 0 || self.is_too_new(character)
    }

    /// Whether `text` passes Unicode's quick check. Every part of it then passes too, since the
    /// check looks only at single characters and at adjacent marks.
    pub fn is_surely_normal(self, text: &str) -> bool {
        vectorized!(Cpu::fastest(), |simd| self.next_suspect(simd, text, 0)).is_none()
    }

    /// Whether `character` is a mark that may be reordered, or decomposes to start with one.
    pub fn may_move(self, character: char) -> bool {
        let first = once(character).nfd().next();
        !self.is_too_new(character) && first.is_some_and(|c| canonical_combining_class(c) != 0)
    }

    pub fn normalize(self, text: &str) -> Result<String> {
        let (mut normalized, mut done) = (String::new(), 0);
        self.for_each_change(text, |range, new| {
            memory::push_str(
                &mut normalized,
                &text[std::mem::replace(&mut done, range.end)..range.start],
            )?;
            memory::push_str(&mut normalized, new)
        })?;
        memory::push_str(&mut normalized, &text[done..]).map(|()| normalized)
    }

    /// Like [`Self::for_each_change`], but each range is as small as it can be.
    pub fn for_each_smallest_change(
        self,
        text: &str,
        mut visit: impl FnMut(Range<usize>, &str) -> Result<()>,
    ) -> Result<()> {
        let mut alone = String::new();
        self.for_each_change(text, |stretch, mut replacement| {
            // Split the changed stretch before each base character, unless that character combines
            // with the text before it.
            let is_base =
                |c| once(c).nfkd().next().is_some_and(|c| canonical_combining_class(c) == 0);
            let bases = text[stretch.clone()].char_indices().skip(1).filter(|&(_, c)| is_base(c));
            let mut start = stretch.start;
            for end in bases.map(|(at, _)| stretch.start + at).chain([stretch.end]) {
                self.replace(&text[start..end], &mut alone)?;
                let Some(rest) = replacement.strip_prefix(&alone) else { continue };
                if alone != text[start..end] {
                    visit(start..end, &alone)?;
                }
                (start, replacement) = (end, rest);
            }
            Ok(())
        })
    }

    /// Visits, in order, each stretch of `text` that normalization changes, and what it becomes.
    pub fn for_each_change(
        self,
        text: &str,
        mut visit: impl FnMut(Range<usize>, &str) -> Result<()>,
    ) -> Result<()> {
        let cpu = Cpu::fastest();
        let mut replacement = String::new();
        let mut done = 0;
        while let Some(suspect) = vectorized!(cpu, |simd| self.next_suspect(simd, text, done)) {
            let starter = text[done..suspect].char_indices().rfind(|&(_, c)| self.is_stable(c));
            let mut start = starter.map_or(done, |(at, _)| done + at);
            let stable_in =
                |(at, stretch): (_, &str)| Some(at + stretch.find(|c| self.is_stable(c))?);
            let len = interrupt::stretches(&text[suspect..]).find_map(stable_in);
            done = len.map_or(text.len(), |len| suspect + len);
            if let Some((_, starter)) = starter.filter(|&(_, c)| self.is_too_new(c)) {
                start += starter.len_utf8();
            }
            self.replace(&text[start..done], &mut replacement)?;
            if replacement != text[start..done] {
                visit(start..done, &replacement)?;
            }
        }
        // `next_suspect` also returns `None` when it is interrupted, so check for that.
        interrupt::poll(0)
    }

    /// Puts the normal form of `stretch` in `replacement`, with no shortcut.
    fn replace(self, stretch: &str, replacement: &mut String) -> Result<()> {
        /// `unicode-normalization` buffers a whole run of combining marks twice, which takes up to
        /// this many bytes for each byte of text. It would abort if it ran out of memory, so a
        /// trial allocation comes first.
        const LIBRARY_BYTES: usize = 20;
        interrupt::poll(stretch.len())?;
        replacement.clear();
        if stretch.len() > STRETCH {
            memory::with_capacity::<u8>(stretch.len().saturating_mul(LIBRARY_BYTES))?;
        }
        let characters = interrupt::stretches(stretch).flat_map(|(_, part)| part.chars());
        let mut append = |(step, character)| {
            replacement.push(character);
            interrupt::poll_at(step)
        };
        match self.0.form {
            UnicodeForm::Nfc => characters.nfc().enumerate().try_for_each(&mut append),
            UnicodeForm::Nfkc => characters.nfkc().enumerate().try_for_each(&mut append),
            UnicodeForm::Nfd => characters.nfd().enumerate().try_for_each(&mut append),
            UnicodeForm::Nfkd => characters.nfkd().enumerate().try_for_each(&mut append),
        }
    }

    /// Finds the first character at or after `from` that fails Unicode's quick check. Such a
    /// character may change, or is a combining mark that is out of order.
    #[inline(always)]
    fn next_suspect(self, simd: impl Simd, text: &str, from: usize) -> Option<usize> {
        let first_unstable_lead = if self.0.form == UnicodeForm::Nfc { 0xcc } else { 0xc2 };
        let (table, is_composed) = (self.table(), self.0.form.is_composed());
        let (mut last_mark_end, mut last_mark_class) = (0, 0);
        let mut tail = [0; BLOCK + 3];
        for base in (from..text.len()).step_by(BLOCK) {
            interrupt::poll_at((base - from) / BLOCK).ok()?;
            let rest = &text.as_bytes()[base..];
            let bytes = rest.first_chunk().unwrap_or_else(|| {
                tail.fill(0);
                tail[..rest.len()].copy_from_slice(rest);
                &tail
            });
            let block = simd.load(leading(bytes));
            // Skip the lead bytes of the common ideographs, and of basic Cyrillic unless `й` is to be
            // decomposed. All those characters are stable.
            let cyrillic = if is_composed { simd.between(block, 0xd0, 0xd1) } else { 0 };
            let mut leads = simd.between(block, first_unstable_lead, 0xff)
                & !(cyrillic | simd.between(block, 0xe4, 0xe9));
            if self.0.form == UnicodeForm::Nfc && simd.non_ascii(block) != 0 {
                leads &= !common::punctuation(simd, block);
            }
            for at in positions(leads) {
                let (code_point, len) = decode_multibyte(*leading(&bytes[at..]));
                let class = table.get(code_point);
                if class == 0 || AGES.get(code_point) > self.0.unicode {
                    continue;
                }
                if class == MAY_CHANGE || last_mark_end == base + at && last_mark_class > class {
                    return Some(base + at);
                }
                (last_mark_end, last_mark_class) = (base + at + len as usize, class);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tricky_text;

    const NFC_16: NormalForm = NormalForm(Normalization { form: UnicodeForm::Nfc, unicode: 16 });

    #[test]
    fn skipping_normalized_stretches_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(5);
        let random_texts = std::iter::repeat_with(|| tricky_text(&mut random, 60)).take(20_000);
        let assigned = ('\0'..=char::MAX).filter(|&c| !NFC_16.is_too_new(c));
        for text in random_texts.chain(assigned.map(|c| format!("e{c}\u{323}{c}"))) {
            let normalized =
                |form| NormalForm(Normalization { form, unicode: 16 }).normalize(&text).unwrap();
            assert_eq!(normalized(UnicodeForm::Nfc), text.nfc().collect::<String>());
            assert_eq!(normalized(UnicodeForm::Nfkc), text.nfkc().collect::<String>());
            assert_eq!(normalized(UnicodeForm::Nfd), text.nfd().collect::<String>());
            assert_eq!(normalized(UnicodeForm::Nfkd), text.nfkd().collect::<String>());
        }
    }

    #[test]
    fn characters_newer_than_the_version_are_left_alone() {
        // U+11935 U+11930 compose since Unicode 13, and U+1DF6 is a combining mark since 10.
        let text = "\u{11935}\u{11930} a\u{1df6}\u{323}";
        assert_eq!(
            NormalForm(Normalization { unicode: 9, ..NFC_16.0 }).normalize(text).unwrap(),
            text
        );
        assert_eq!(NFC_16.normalize(text).unwrap(), "\u{11938} \u{1ea1}\u{1df6}");
    }
}
