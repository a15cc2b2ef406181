//! The parts of Unicode that the pipeline needs: character classes and normalization.

mod class;
mod normal_form;
mod properties;

pub(crate) use class::Class;
pub(crate) use normal_form::NormalForm;
pub(crate) use properties::{
    CLASSES, class_of, decode_multibyte, is_in_unicode_17, is_numeric, is_word_character,
};
