//! What a tokenizer is, as plain data, and the form in which users store it.

pub mod alphabet;
pub mod byte_level;
mod chat_templates;
mod decoding;
mod definition;
mod description;
pub mod merges;
pub mod patterns;
pub mod ranks;
mod roles;
mod rules;
mod steps;
pub mod stored;
pub mod tokens;

pub(crate) use alphabet::{Alphabet, Unknown};
pub(crate) use chat_templates::{ChatTemplates, DEFAULT_TEMPLATE, TOOL_TEMPLATE};
pub(crate) use decoding::{Decoding, FirstSpace};
pub(crate) use definition::Definition;
pub(crate) use description::{Description, PairLayout, PairSlot};
pub(crate) use roles::{Markers, Roles};
pub(crate) use rules::{AddedToken, Dialect, Rules};
pub(crate) use steps::{
    Behavior, Delimiter, NormalStep, Normalization, Prefixed, Regex, SplitStep, Syntax, UnicodeForm,
};
pub use stored::Fingerprint;
