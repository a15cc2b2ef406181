//! Applies a [character map](CharacterMap), by the rule of sentencepiece or by that of tokenizers.
//!
//! sentencepiece replaces the longest key at each place. tokenizers replaces a short grapheme cluster
//! whole, by the shortest key that it starts with, and otherwise looks up each character alone. Under
//! both rules nothing happens where no key starts, so only those places need any work.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use once_cell::race::OnceBox;
use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

use crate::definition::character_map::{CharacterMap, Key, Walk, damaged};
use crate::error::{Result, invalid};
use crate::sys::interrupt;
use crate::sys::simd::{BLOCK, Cpu, Simd, positions, vectorized};

/// tokenizers looks up a grapheme cluster whole only if it has fewer bytes than this.
const LONG_CLUSTER: usize = 6;

const PRINTABLE: std::ops::RangeInclusive<u8> = b' '..=b'~';

/// The first bytes of the common ideographs.
const IDEOGRAPHS: std::ops::RangeInclusive<u8> = 0xe4..=0xe9;

pub(super) struct Mapping {
    map: CharacterMap,
    maps_graphemes: bool,
    kept: Option<AhoCorasick>,
    /// Whether a key that starts with printable ASCII always goes on with some other character.
    skips_ascii: bool,
    /// Whether no key starts with a common ideograph.
    skips_ideographs: bool,
    later_bytes: OnceBox<[bool; 256]>,
}

impl Mapping {
    pub fn new(map: &CharacterMap, maps_graphemes: bool) -> Result<Self> {
        let finder =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&map.kept);
        let kept = (!map.kept.is_empty()).then(finder).transpose();
        let is_skipped = |first| match map.walk(&[first]) {
            Walk { depth: 0, .. } => true,
            Walk { longest: Some(_), .. } => false,
            _ => PRINTABLE.into_iter().all(|second| map.walk(&[first, second]).depth < 2),
        };
        Ok(Self {
            map: map.clone(),
            maps_graphemes,
            kept: kept.map_err(|cause| invalid(format!("there are too many tokens: {cause}")))?,
            skips_ascii: PRINTABLE.into_iter().all(is_skipped),
            skips_ideographs: IDEOGRAPHS.into_iter().all(|first| map.walk(&[first]).depth == 0),
            later_bytes: OnceBox::new(),
        })
    }

    pub fn max_expansion(&self) -> usize {
        self.map.replacements().map(str::len).fold(1, usize::max)
    }

    /// Visits, in order, each range of `text` that is replaced, and what it becomes.
    pub fn for_each_change(
        &self,
        text: &str,
        visit: &mut dyn FnMut(Range<usize>, &str) -> Result<()>,
    ) -> Result<()> {
        let next_kept = |from| {
            let found = self.kept.as_ref()?.find(Input::new(text).range(from..))?;
            Some(found.range())
        };
        let (cpu, mut done, mut kept) = (Cpu::fastest(), 0, next_kept(0));
        for (step, base) in (0..text.len()).step_by(BLOCK).enumerate() {
            interrupt::poll_at(step)?;
            let suspects = vectorized!(cpu, |simd| self.suspects(simd, &text.as_bytes()[base..]));
            for at in positions(suspects).map(|at| base + at) {
                let walk = self.map.walk(&text.as_bytes()[at..]);
                let (Some(shortest), Some(longest)) = (walk.shortest, walk.longest) else {
                    continue;
                };
                // A kept text counts only if no earlier key has taken its start.
                while let Some(found) = kept.clone().filter(|found| found.start <= at) {
                    done = if found.start < done { done } else { found.end };
                    kept = next_kept(done);
                }
                let change = match self.maps_graphemes {
                    _ if at < done => None,
                    true => replaced_by_tokenizers(text, at, shortest),
                    false => Some((at + longest.len, longest)),
                };
                if let Some((end, key)) = change {
                    if !text.is_char_boundary(end) {
                        return Err(damaged("one of its rules ends inside a character"));
                    }
                    done = end;
                    visit(at..end, self.map.replacement(key))?;
                }
            }
        }
        Ok(())
    }

    /// A mask of the characters in the first block of `text` at which a key may start.
    #[inline(always)]
    fn suspects(&self, simd: impl Simd, text: &[u8]) -> u64 {
        let mut tail = [b' '; BLOCK];
        let block = simd.load(text.first_chunk().unwrap_or_else(|| {
            tail[..text.len()].copy_from_slice(text);
            &tail
        }));
        let mut skipped =
            simd.between(block, 0x80, 0xbf) | u64::MAX.unbounded_shl(text.len().min(BLOCK) as u32);
        if self.skips_ascii {
            let printable = simd.between(block, *PRINTABLE.start(), *PRINTABLE.end());
            let goes_on = text.get(BLOCK).is_none_or(|next| PRINTABLE.contains(next));
            skipped |= printable & (printable >> 1 | u64::from(goes_on) << (BLOCK - 1));
        }
        if self.skips_ideographs {
            skipped |= simd.between(block, *IDEOGRAPHS.start(), *IDEOGRAPHS.end());
        }
        !skipped
    }

    pub fn is_key(&self, character: char) -> bool {
        self.map.walk(character.encode_utf8(&mut [0; 4]).as_bytes()).longest.is_some()
    }

    /// What each of these adjacent characters becomes, if it is sure that they are mapped one by one,
    /// whatever is around them. The last may still be the start of a longer key.
    pub fn each_alone(&self, adjacent: [char; 3]) -> Option<[String; 3]> {
        let later_bytes = self.later_bytes.get_or_init(|| Box::new(self.map.later_bytes()));
        let texts = adjacent.map(String::from);
        let is_kept = |text: &String| self.map.kept.iter().any(|kept| kept.contains(&**text));
        if texts.iter().any(|text| later_bytes[usize::from(text.as_bytes()[0])] || is_kept(text))
            || self.maps_graphemes && format!("a{}", texts.concat()).graphemes(true).count() < 4
        {
            return None;
        }
        Some(texts.map(|text| match self.map.walk(text.as_bytes()).longest {
            Some(key) => self.map.replacement(key).into(),
            None => text,
        }))
    }
}

/// Where the text ends that tokenizers replaces at `at`, if it does. `key` is the shortest one there.
fn replaced_by_tokenizers(text: &str, at: usize, key: Key) -> Option<(usize, Key)> {
    let is_boundary = |at| is_between_clusters(text, at);
    let is_short = |end: usize| end - at < LONG_CLUSTER;
    let character_end = text.ceil_char_boundary(at + 1);
    let is_alone = match text.as_bytes()[at..] {
        [b'\r', b'\n', ..] => false,
        [first, ..] if first.is_ascii_control() => true,
        _ => !is_short(text.ceil_char_boundary(character_end + 1)) || is_boundary(character_end),
    };
    let mut ends = (character_end..=text.len()).take_while(|&end| is_short(end));
    let cluster_end = match is_alone || !is_boundary(at) {
        true => None,
        false => ends.find(|&end| text.is_char_boundary(end) && is_boundary(end)),
    };
    Some((cluster_end.unwrap_or(character_end), key)).filter(|&(end, _)| at + key.len <= end)
}

/// Whether tokenizers, which has Unicode 17, sees a boundary of grapheme clusters at `at`.
fn is_between_clusters(text: &str, at: usize) -> bool {
    let is_boundary =
        |text: &str, at| GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0) == Ok(true);
    match text[..at].chars().next_back().filter(|_| text[at..].starts_with(is_too_new_a_mark)) {
        Some(before) => is_boundary(&format!("{before}a"), before.len_utf8()),
        None => is_boundary(text, at),
    }
}

/// The marks of Unicode 18. To tokenizers they are like letters, which start a cluster.
fn is_too_new_a_mark(character: char) -> bool {
    matches!(
        u32::from(character),
        0x5c8..=0x5c9
            | 0xb53..=0xb54
            | 0x1ade..=0x1adf
            | 0x1aec..=0x1af0
            | 0x10ecb..=0x10ecf
            | 0x10ef0..=0x10ef9
            | 0x11df0
            | 0x1d127..=0x1d128
            | 0x1d250..=0x1d252
            | 0x1d25b..=0x1d25c
            | 0x1d25f
            | 0x1d280..=0x1d281
    )
}
