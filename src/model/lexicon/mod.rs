//! The lexicon turns an ordinary token into its bytes, and bytes into their token. It is the same for
//! every kind of model, which only says which tokens a whole piece encodes as.

pub mod slots;
mod spellings;
pub mod words;

use crate::definition::tokens::Tokens;
use crate::error::Result;
use crate::model::image::{ImageReader, ImageWriter};
use slots::SlotTable;
use spellings::SpellingTable;
use words::WordTable;

pub(crate) use words::NO_ID;

pub(crate) struct Lexicon {
    /// They share their memory with the definition's.
    pub tokens: Tokens,
    pub words: WordTable,
    spellings: SpellingTable,
    pub slots: SlotTable,
}

impl Lexicon {
    /// `is_whole_piece` says whether a piece that has the bytes of some token encodes as that token.
    pub fn compile(tokens: &Tokens, is_whole_piece: impl Fn(u32) -> bool) -> Result<Self> {
        let (words, others): (Vec<_>, Vec<_>) =
            tokens.iter().partition(|&(id, token)| words::fits(token) && is_whole_piece(id));
        Ok(Self {
            tokens: tokens.clone(),
            words: WordTable::compile(&words)?,
            spellings: SpellingTable::compile(&others, is_whole_piece)?,
            slots: SlotTable::compile(tokens),
        })
    }

    /// The id of the ordinary token with these bytes.
    pub fn id(&self, bytes: &[u8]) -> Option<u32> {
        self.words.get(bytes).or_else(|| Some(self.spellings.get(&self.tokens, bytes)?.id))
    }

    /// The id of `piece`, if it encodes as one token. Use this for pieces that are too long for the
    /// word table.
    #[inline]
    pub fn long_piece_id(&self, piece: &[u8]) -> Option<u32> {
        let found = self.spellings.get(&self.tokens, piece)?;
        found.is_whole_piece.then_some(found.id)
    }

    pub fn write(&self, image: &mut ImageWriter) {
        image.array(&self.tokens.offsets);
        image.array(&self.tokens.bytes);
        self.words.write(image);
        self.spellings.write(image);
        self.slots.write(image);
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self {
            tokens: Tokens { offsets: image.array(), bytes: image.array() },
            words: WordTable::read(image),
            spellings: SpellingTable::read(image),
            slots: SlotTable::read(image),
        }
    }
}
