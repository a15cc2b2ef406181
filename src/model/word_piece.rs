//! WordPiece: a piece takes its longest token, and then the longest that continues it, until it ends.

use std::hint::select_unpredictable;

use super::image::{ImageReader, ImageWriter};
use super::lexicon::Lexicon;
use super::segments::{GUARDED, Segment, Segmenter, Segments, trie_of};
use super::trie::{NO_VALUE, Node, Trie};
use crate::definition::Definition;
use crate::definition::model::WordPiece;
use crate::error::Result;
use crate::sys::{interrupt, memory};

pub(crate) struct WordPieceTables {
    pub source: WordPiece,
    trie: Trie,
    /// The node that the prefix leads to. The search for each later token starts there.
    continuing: Node,
    unknown: u32,
}

impl WordPieceTables {
    pub fn compile(definition: &Definition, source: &WordPiece) -> Result<Self> {
        let unknown = definition.rules.unknown.map_or(0, |unknown| unknown.id);
        Ok(Self::new(source.clone(), trie_of(definition, &[])?, unknown))
    }

    fn new(source: WordPiece, trie: Trie, unknown: u32) -> Self {
        let continuing = trie.walk(trie.root, source.prefix.as_bytes(), |_, _| ());
        Self { continuing: continuing.unwrap_or(Node::LEAF), source, trie, unknown }
    }

    fn is_too_long(&self, piece: &[u8]) -> bool {
        let most = self.source.max_characters as usize;
        let mut first_bytes = piece.iter().filter(|byte| !matches!(byte, 0x80..0xc0));
        piece.len() > most && first_bytes.nth(most).is_some()
    }

    pub fn write(&self, image: &mut ImageWriter) {
        image.array(self.source.prefix.as_bytes());
        image.number(self.source.max_characters.into());
        self.trie.write(image);
        image.number(self.unknown.into());
    }

    pub fn read(image: &mut ImageReader) -> Self {
        let prefix = String::from_utf8_lossy(&image.array()).into_owned();
        let source = WordPiece { prefix, max_characters: image.number() as u32 };
        Self::new(source, Trie::read(image), image.number() as u32)
    }
}

impl Segmenter for WordPieceTables {
    #[inline]
    fn find(&self, piece: &[u8], Segments { found, guard, .. }: &mut Segments) -> Result<()> {
        let (mut start, mut node) =
            (0, if self.is_too_long(piece) { Node::LEAF } else { self.trie.root });
        while start < piece.len() {
            interrupt::poll_at(found.len())?;
            let (mut id, mut end) = (NO_VALUE, start);
            self.trie.walk(node, &piece[start..], |len, mut value| {
                if (GUARDED..NO_VALUE).contains(&value) {
                    value = guard.admit(value).unwrap_or(NO_VALUE);
                }
                id = select_unpredictable(value == NO_VALUE, id, value);
                end = select_unpredictable(value == NO_VALUE, end, start + len);
            });
            if id == NO_VALUE {
                found.clear();
                return memory::push(found, Segment { id: self.unknown, end: piece.len() });
            }
            memory::push(found, Segment { id, end })?;
            (start, node) = (end, self.continuing);
        }
        Ok(())
    }

    #[inline]
    fn len_of(&self, lexicon: &Lexicon, id: u32, is_first: bool) -> Option<usize> {
        Some(lexicon.tokens.get(id)?.len() - if is_first { 0 } else { self.source.prefix.len() })
    }
}
