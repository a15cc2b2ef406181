//! All the look-up tables that are derived from a vocabulary to make encoding fast. They are flat
//! arrays of integers, with no pointers.
//!
//! The library reads the tables of the bundled vocabularies in place from the binary, and others from
//! the table cache. Only the build that wrote tables reads them, so their layout is free to change.

use super::bpe::tables::BpeTables;
use super::image::{ImageReader, ImageWriter};
use super::lexicon::Lexicon;
use super::segments::Segmenter;
use super::unigram::UnigramTables;
use super::word_piece::WordPieceTables;
use crate::definition::{Definition, Model};
use crate::error::Result;

pub(crate) struct Tables {
    pub lexicon: Lexicon,
    pub model: ModelTables,
}

/// The compiled form of each kind of [`Model`].
#[expect(
    clippy::large_enum_variant,
    reason = "an engine has only one, and reads it in its hot loops"
)]
pub(crate) enum ModelTables {
    Bpe(BpeTables),
    WordPiece(WordPieceTables),
    Unigram(UnigramTables),
}

impl Tables {
    pub fn compile(definition: &Definition) -> Result<Self> {
        let Definition { tokens, model, rules, .. } = definition;
        Ok(match model {
            Model::Bpe(merges) => {
                let (lexicon, bpe) = BpeTables::compile(tokens, merges, &rules.alphabet)?;
                Self { lexicon, model: ModelTables::Bpe(bpe) }
            }
            Model::WordPiece(source) => {
                let tables = WordPieceTables::compile(definition, source)?;
                Self { lexicon: tables.lexicon(definition)?, model: ModelTables::WordPiece(tables) }
            }
            Model::Unigram(source) => {
                let tables = UnigramTables::compile(definition, source)?;
                Self { lexicon: tables.lexicon(definition)?, model: ModelTables::Unigram(tables) }
            }
        })
    }

    pub fn write(&self, image: &mut ImageWriter) {
        self.lexicon.write(image);
        match &self.model {
            ModelTables::Bpe(tables) => tables.write(image.tagged(0)),
            ModelTables::WordPiece(tables) => tables.write(image.tagged(1)),
            ModelTables::Unigram(tables) => tables.write(image.tagged(2)),
        }
    }

    pub fn read(image: &mut ImageReader) -> Self {
        let lexicon = Lexicon::read(image);
        let model = match image.number() {
            0 => ModelTables::Bpe(BpeTables::read(image)),
            1 => ModelTables::WordPiece(WordPieceTables::read(image)),
            _ => ModelTables::Unigram(UnigramTables::read(image)),
        };
        Self { lexicon, model }
    }

    /// Reads what the build script wrote for a bundled vocabulary.
    pub fn read_bundled(image: &mut ImageReader) -> Self {
        Self { lexicon: Lexicon::read(image), model: ModelTables::Bpe(BpeTables::read(image)) }
    }
}

impl ModelTables {
    /// The model that these tables were compiled from.
    pub fn source(&self) -> Model {
        match self {
            Self::Bpe(tables) => Model::Bpe(tables.merges.clone()),
            Self::WordPiece(tables) => Model::WordPiece(tables.source.clone()),
            Self::Unigram(tables) => Model::Unigram(tables.source.clone()),
        }
    }
}
