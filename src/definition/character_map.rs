//! SentencePiece's *precompiled character map*: a trie of short texts, each with its replacement.
//! Most models have one for NFKC. It is kept in the layout of the files, and read in place.
//!
//! That layout is the length of the trie in bytes, the trie, and the replacements, each ended by NUL.
//! The trie is a double array, in the units of the darts-clone library.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result, invalid};

/// Real keys have a few characters. The limit keeps a trie with a cycle from taking quadratic time.
const MAX_KEY_BYTES: usize = 256;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct CharacterMap {
    units: Arc<[Unit]>,
    replacements: Arc<str>,
    /// Texts that are left as they are. They are sentencepiece's user-defined tokens.
    pub kept: Vec<String>,
}

/// An edge of the trie, or the value of a key.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Unit(u32);

impl Unit {
    const IS_VALUE: u32 = 1 << 31;

    /// The byte on the edge. No byte equals the label of a value.
    fn label(self) -> u32 {
        self.0 & (Self::IS_VALUE | 0xff)
    }

    /// The node that the edge in `slot` leads to. Its own edges are in the slots `node ^ byte`.
    fn target(self, slot: usize) -> usize {
        let is_far = self.0 >> 9 & 1;
        slot ^ (self.0 as usize >> 10) << (8 * is_far)
    }

    /// If so, the key's value is in the slot of the target itself.
    fn ends_key(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    /// Where a replacement starts.
    fn value(self) -> usize {
        (self.0 & !Self::IS_VALUE) as usize
    }
}

/// What the trie has for the start of some text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Walk {
    /// How many bytes of the text some key starts with.
    pub depth: usize,
    pub shortest: Option<Key>,
    pub longest: Option<Key>,
}

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub len: usize,
    node: usize,
}

pub(crate) fn damaged(how: impl fmt::Display) -> Error {
    invalid(format!("the character map is damaged: {how}; download the model again"))
}

impl CharacterMap {
    pub fn parse(bytes: &[u8], mut kept: Vec<String>) -> Result<Self> {
        kept.retain(|text| !text.is_empty());
        let (len, rest) = bytes.split_first_chunk().ok_or_else(|| damaged("it has no header"))?;
        let len = u32::from_le_bytes(*len) as usize;
        let parts = rest.split_at_checked(len).filter(|_| len > 0 && len.is_multiple_of(4));
        let (trie, replacements) = parts.ok_or_else(|| {
            damaged(format!("byte 0 gives its trie {len} bytes, and {} follow", rest.len()))
        })?;
        let replacements = simdutf8::compat::from_utf8(replacements).map_err(|cause| {
            damaged(format!("byte {} is not UTF-8", 4 + len + cause.valid_up_to()))
        })?;
        let units = trie.as_chunks().0.iter().map(|&unit| Unit(u32::from_le_bytes(unit))).collect();
        let map = Self { units, replacements: replacements.into(), kept };
        map.check().map(|()| map)
    }

    /// Checks that each key has a replacement, so that a look-up cannot fail.
    fn check(&self) -> Result<()> {
        let is_start = |at| at < self.replacements.len() && self.replacements.is_char_boundary(at);
        for (slot, unit) in self.units.iter().enumerate() {
            if unit.label() <= 0xff
                && unit.ends_key()
                && !self.units.get(unit.target(slot)).is_some_and(|value| is_start(value.value()))
            {
                let at = 4 + 4 * slot;
                return Err(damaged(format!("the rule at byte {at} has no replacement")));
            }
        }
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let numbers = [4 * self.units.len() as u32].into_iter();
        let numbers = numbers.chain(self.units.iter().map(|unit| unit.0));
        numbers.flat_map(u32::to_le_bytes).chain(self.replacements.bytes()).collect()
    }

    /// Follows `text` through the trie, as far as it goes.
    #[inline]
    pub fn walk(&self, text: &[u8]) -> Walk {
        let (mut walk, mut node) = (Walk::default(), self.root());
        for &byte in text.iter().take(MAX_KEY_BYTES) {
            let slot = node ^ usize::from(byte);
            match self.units.get(slot) {
                Some(unit) if unit.label() == u32::from(byte) && byte != 0 => {
                    (walk.depth, node) = (walk.depth + 1, unit.target(slot));
                    if unit.ends_key() {
                        walk.longest = Some(Key { len: walk.depth, node });
                        walk.shortest = walk.shortest.or(walk.longest);
                    }
                }
                _ => break,
            }
        }
        walk
    }

    fn root(&self) -> usize {
        self.units[0].target(0)
    }

    #[inline]
    pub fn replacement(&self, key: Key) -> &str {
        let rest = &self.replacements[self.units[key.node].value()..];
        &rest[..rest.bytes().position(|byte| byte == 0).unwrap_or(rest.len())]
    }

    pub fn replacements(&self) -> impl Iterator<Item = &str> {
        self.replacements.split('\0')
    }

    /// For each byte, whether some key may have it after its first byte.
    pub fn later_bytes(&self) -> [bool; 256] {
        let (mut bytes, root) = ([false; 256], self.root());
        // A slot that is unused has the label of an edge from a node that no edge leads to.
        let mut is_node = vec![false; self.units.len().next_multiple_of(256)];
        let edges = || self.units.iter().enumerate().filter(|(_, unit)| unit.label() <= 0xff);
        for (slot, unit) in edges().filter(|(_, unit)| unit.0 >> 10 != 0 || unit.ends_key()) {
            is_node.get_mut(unit.target(slot)).into_iter().for_each(|node| *node = true);
        }
        for (slot, unit) in edges() {
            let source = slot ^ unit.label() as usize;
            bytes[unit.label() as usize] |= source != root && is_node[source];
        }
        bytes
    }
}

impl fmt::Debug for CharacterMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CharacterMap").field("kept", &self.kept).finish_non_exhaustive()
    }
}
