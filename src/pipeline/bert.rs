//! BERT's normalizer. It changes nearly every text, so it has a loop of its own that writes a new one.
//!
//! Almost every character becomes the same text wherever it stands. So the slow, obvious
//! [`BertNormalizer::plainly`] runs once for each character, and its results are kept in a table. The
//! exceptions are a few combining marks that outlast the removal of accents, which NFD may reorder.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::unicode::{BERT_CATEGORIES, NormalForm, bert, decode_multibyte};
use crate::definition::{BertSteps, Edition, Normalization, UnicodeForm};
use crate::error::Result;
use crate::sys::simd::{BLOCK, Cpu, Simd, each, positions, vectorized};
use crate::sys::slices::{leading, leading_mut};
use crate::sys::{interrupt, memory};

/// The table is filled this many characters at a time, on first use.
const PAGE: usize = 128;

/// The table ends here. Later characters are rare, and none of them is reordered.
const TABLED: usize = 0x2_0000;

/// What a character becomes. The last byte is the length of the rest, or else [`IN_CONTEXT`].
type Image = [u8; 16];
const IN_CONTEXT: u8 = u8::MAX;

/// A character becomes at most this many times as long: a Hangul syllable has three letters.
pub(super) const MAX_EXPANSION: usize = 3;

/// The new text is gathered on the stack, in parts of about this many bytes.
const GATHERED: usize = 512;
type Gathered = [u8; GATHERED + (BLOCK + 3) * MAX_EXPANSION + BLOCK];

pub(super) struct BertNormalizer {
    steps: BertSteps,
    edition: Edition,
    pages: Box<[OnceBox<[Image; PAGE]>]>,
}

fn is(category: u8, character: char) -> bool {
    BERT_CATEGORIES.get(character.into()) & category != 0
}

/// BERT's own list, which leaves out U+2B820 to U+2B91F.
fn is_ideograph(character: char) -> bool {
    matches!(
        u32::from(character),
        0x3400..0x4dc0 | 0x4e00..0xa000 | 0xf900..0xfb00 | 0x2_0000..0x2_a6e0 | 0x2_a700..0x2_b820
            | 0x2_b920..0x2_ceb0 | 0x2_f800..0x2_fa20
    )
}

impl BertNormalizer {
    pub fn new(steps: BertSteps, edition: Edition) -> Self {
        Self { steps, edition, pages: (0..TABLED / PAGE).map(|_| OnceBox::new()).collect() }
    }

    fn nfd(&self) -> NormalForm {
        NormalForm(Normalization {
            form: UnicodeForm::Nfd,
            unicode: self.edition.of_normal_forms(),
        })
    }

    /// Runs the steps one after another.
    fn plainly(&self, text: &str) -> Result<String> {
        let BertSteps { cleans, spaces_ideographs, strips_accents, lowercases } = self.steps;
        memory::expect(text.len().saturating_mul(2 * MAX_EXPANSION))?;
        let mut new = String::new();
        for character in text.chars().filter(|&c| !(cleans && is(bert::CONTROL, c))) {
            match character {
                _ if cleans && character.is_whitespace() => new.push(' '),
                _ if spaces_ideographs && is_ideograph(character) => {
                    new.extend([' ', character, ' '])
                }
                _ => new.push(character),
            }
        }
        if strips_accents {
            new = self.nfd().normalize(&new)?;
            new.retain(|character| !is(bert::ACCENT, character));
        }
        if lowercases && new.chars().any(|c| self.edition.lowercased(c).is_some()) {
            new = new
                .chars()
                .map(|c| self.edition.lowercased(c).unwrap_or_else(|| c.into()))
                .collect();
        }
        Ok(new)
    }

    #[cold]
    fn page(&self, first: u32) -> Box<[Image; PAGE]> {
        Box::new(std::array::from_fn(|index| {
            let mut image = [IN_CONTEXT; _];
            if let Some(character) = char::from_u32(first + index as u32)
                && let Ok(new) = self.plainly(character.encode_utf8(&mut [0; 4]))
                && !(self.steps.strips_accents && new.chars().any(|c| self.nfd().may_move(c)))
            {
                image[..new.len()].copy_from_slice(new.as_bytes());
                image[15] = new.len() as u8;
            }
            image
        }))
    }

    /// What a character becomes, unless that may depend on its neighbours.
    #[inline(always)]
    fn image(&self, code_point: u32) -> Option<&Image> {
        let (page, index) = (code_point as usize / PAGE, code_point as usize % PAGE);
        let page = self.pages.get(page)?.get_or_init(|| self.page(code_point - index as u32));
        Some(&page[index]).filter(|image| image[15] != IN_CONTEXT)
    }

    /// Like [`Self::image`], as text.
    pub fn alone(&self, character: char) -> Option<&str> {
        self.image(character.into())
            .and_then(|image| str::from_utf8(&image[..image[15].into()]).ok())
    }

    /// The first character of `text`, with the later ones that it may be reordered with.
    #[cold]
    fn context<'a>(&self, text: &'a str) -> &'a str {
        let is_tabled = text.starts_with(|c| (c as usize) < TABLED);
        let may_join =
            |c| is_tabled && (self.steps.cleans && is(bert::CONTROL, c) || self.nfd().may_move(c));
        &text[..text
            .char_indices()
            .skip(1)
            .find(|&(_, c)| !may_join(c))
            .map_or(text.len(), |end| end.0)]
    }

    pub fn normalize(&self, text: &str) -> Result<String> {
        let (mut new, mut at, mut gathered) = (String::new(), 0, [0; _]);
        memory::reserve_text(&mut new, text.len())?;
        while at < text.len() {
            let (read, written, is_stuck) = vectorized!(Cpu::fastest(), |simd| self.gather(
                simd,
                &text.as_bytes()[at..],
                &mut gathered
            ));
            let part = simdutf8::basic::from_utf8(&gathered[..written]);
            memory::push_str(&mut new, part.expect("each image is whole characters"))?;
            interrupt::poll(read)?;
            at += read;
            if is_stuck {
                let context = self.context(&text[at..]);
                memory::push_str(&mut new, &self.plainly(context)?)?;
                at += context.len();
            }
        }
        Ok(new)
    }

    /// Normalizes the start of `text`. Returns how many bytes it read and wrote, and whether it stopped
    /// at a character that has no image.
    #[inline(always)]
    fn gather(&self, simd: impl Simd, text: &[u8], out: &mut Gathered) -> (usize, usize, bool) {
        let BertSteps { cleans, spaces_ideographs, lowercases, .. } = self.steps;
        let (mut read, mut written) = (0, 0);
        let (mut tail, mut plain) = ([0; BLOCK + 3], [0; 2 * BLOCK]);
        while read < text.len() && written < GATHERED {
            let rest = &text[read..];
            let bytes = rest.first_chunk().unwrap_or_else(|| {
                tail[..rest.len()].copy_from_slice(rest);
                &tail
            });
            let (block, len) = (simd.load(leading(bytes)), rest.len().min(BLOCK));
            let is_blank = |byte| (byte == b'\t') | (byte == b'\n') | (byte == b'\r');
            *leading_mut::<_, BLOCK>(&mut plain) = each(|i| match bytes[i] {
                byte if cleans & is_blank(byte) => b' ',
                byte => byte | u8::from(lowercases & byte.is_ascii_uppercase()) << 5,
            });
            let blanks = simd.between(block, b'\t', b'\n') | simd.equal(block, b'\r');
            let others =
                !(blanks | simd.between(block, b' ', b'~') | simd.between(block, 0x80, 0xbf));
            // Runs of plain ASCII are copied whole. Each other character is looked up.
            let mut done = 0;
            for at in positions(others & u64::MAX >> (BLOCK - len)) {
                *leading_mut::<_, BLOCK>(&mut out[written..]) = *leading(&plain[done % BLOCK..]);
                written += at - done;
                let first: [u8; 4] = *leading(&bytes[at..]);
                let (code_point, width) = if first[0].is_ascii() {
                    (first[0].into(), 1)
                } else {
                    decode_multibyte(first)
                };
                if spaces_ideographs && (0x4e00..0xa000).contains(&code_point) {
                    *leading_mut(&mut out[written..]) = [b' ', first[0], first[1], first[2], b' '];
                    written += 5;
                } else {
                    let Some(image) = self.image(code_point) else {
                        return (read + at, written, true);
                    };
                    *leading_mut(&mut out[written..]) = *image;
                    written += usize::from(image[15]);
                }
                done = at + width as usize;
            }
            *leading_mut::<_, BLOCK>(&mut out[written..]) = *leading(&plain[done % BLOCK..]);
            (read, written) = (read + len.max(done), written + len.saturating_sub(done));
        }
        (read, written, false)
    }

    /// Visits, in order, each range of `text` that changes and may so move offsets, and what it becomes.
    pub fn for_each_move(
        &self,
        text: &str,
        visit: &mut dyn FnMut(Range<usize>, &str) -> Result<()>,
    ) -> Result<()> {
        let mut at = 0;
        let is_odd = |byte: &u8| !matches!(byte, b' '..=b'~' | b'\n');
        while let Some(skipped) = text.as_bytes()[at..].iter().position(is_odd) {
            interrupt::poll(skipped + 1)?;
            let start = at + skipped;
            let Some(character) = text[start..].chars().next() else { break };
            at = start + character.len_utf8();
            match self.alone(character) {
                Some(new) if new.len() == character.len_utf8() => {}
                Some(new) => visit(start..at, new)?,
                None => {
                    let context = self.context(&text[start..]);
                    let new = self.plainly(context)?;
                    at = start + context.len();
                    if new != context {
                        visit(start..at, &new)?;
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tricky_text;

    #[test]
    fn the_table_and_the_masks_agree_with_the_steps() {
        let mut random = fastrand::Rng::with_seed(30);
        for bits in 0..16 {
            let [cleans, spaces_ideographs, strips_accents, lowercases] =
                each(|bit| bits >> bit & 1 == 1);
            let steps = BertSteps { cleans, spaces_ideographs, strips_accents, lowercases };
            let bert = BertNormalizer::new(steps, Edition::Unicode17);
            for _ in 0..500 {
                // These marks outlast the removal of accents, and NFD puts the second before the first.
                let parts = [(); 3].map(|()| tricky_text(&mut random, 60));
                let text = parts.join(
                    ["", "\u{1d16d}", "\u{1d16d}\u{200d}\u{301}\u{1d165}"][random.usize(..3)],
                );
                assert_eq!(
                    bert.normalize(&text).unwrap(),
                    bert.plainly(&text).unwrap(),
                    "{steps:?} on {text:?}"
                );
            }
        }
    }
}
