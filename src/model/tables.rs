//! All the look-up tables that are derived from a vocabulary to make encoding fast. They are flat
//! arrays of integers, with no pointers.
//!
//! The build script includes this module to compile the tables of the bundled vocabularies. The
//! library reads those in place from the binary, and others from the table cache. Only the build
//! that wrote tables reads them, so their layout is free to change.

use super::bpe::tables::BpeTables;
use super::image::{ImageReader, ImageWriter};
use super::lexicon::Lexicon;
use crate::definition::alphabet::Alphabet;
use crate::definition::model::Model;
use crate::definition::tokens::Tokens;
use crate::error::Result;

pub(crate) struct Tables {
    pub lexicon: Lexicon,
    pub model: ModelTables,
}

/// The compiled form of each kind of [`Model`].
pub(crate) enum ModelTables {
    Bpe(BpeTables),
}

impl Tables {
    pub fn compile(tokens: &Tokens, model: &Model, alphabet: &Alphabet) -> Result<Self> {
        match model {
            Model::Bpe(merges) => {
                let (lexicon, bpe) = BpeTables::compile(tokens, merges, alphabet)?;
                Ok(Self { lexicon, model: ModelTables::Bpe(bpe) })
            }
        }
    }

    pub fn write(&self, image: &mut ImageWriter) {
        self.lexicon.write(image);
        match &self.model {
            ModelTables::Bpe(bpe) => bpe.write(image),
        }
    }

    pub fn read(image: &mut ImageReader) -> Self {
        Self { lexicon: Lexicon::read(image), model: ModelTables::Bpe(BpeTables::read(image)) }
    }
}

impl ModelTables {
    /// The model that these tables were compiled from.
    pub fn source(&self) -> Model {
        match self {
            Self::Bpe(bpe) => Model::Bpe(bpe.merges.clone()),
        }
    }

    /// Whether some byte has no token, so that a text may have unknown atoms.
    #[inline]
    pub fn lacks_bytes(&self) -> bool {
        match self {
            Self::Bpe(bpe) => bpe.ids.lacks_bytes(),
        }
    }
}
