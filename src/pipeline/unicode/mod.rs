//! The parts of Unicode that the pipeline needs: character classes, case and normalization.

mod class;
pub mod common;
mod edition;
mod normal_form;
mod properties;

pub(crate) use class::{Class, bert};
pub(crate) use normal_form::NormalForm;
pub(crate) use properties::{
    BERT_CATEGORIES, CLASSES, class_of, decode_multibyte, is_word_character,
};
