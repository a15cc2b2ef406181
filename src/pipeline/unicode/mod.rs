//! The parts of Unicode that the pipeline needs: character classes, case and normalization.

mod casing;
mod class;
mod normal_form;
mod properties;

pub(crate) use casing::Casing;
pub(crate) use class::Class;
pub(crate) use normal_form::NormalForm;
pub(crate) use properties::{
    CLASSES, class_of, decode_multibyte,  is_numeric, is_word_character,
};
