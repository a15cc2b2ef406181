//! The parts of Unicode that the pipeline needs: character classes and normalization.

mod align;
mod class;
mod normalizer;
mod properties;

pub(crate) use class::Class;
pub(crate) use normalizer::{Normalizer, normalize};
pub(crate) use properties::{CLASSES, class_of, decode_multibyte, is_numeric, is_word_character};
