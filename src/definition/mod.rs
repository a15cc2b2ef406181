//! What a tokenizer is, as plain data, and the form in which users store it.

mod added_token;
pub mod alphabet;
pub mod byte_level;
pub mod character_map;
mod chat_templates;
mod conventions;
mod decoding;
mod definition;
mod description;
mod dialect;
mod markers;
pub mod merges;
pub mod model;
pub mod patterns;
pub mod ranks;
mod roles;
mod rules;
mod steps;
pub mod stored;
pub mod tokens;
mod usual_names;

pub(crate) use added_token::AddedToken;
pub(crate) use alphabet::{Alphabet, Unknown};
pub(crate) use chat_templates::{ChatTemplates, DEFAULT_TEMPLATE, TOOL_TEMPLATE};
pub(crate) use conventions::{Conventions, Edition, TokenSearch};
pub(crate) use decoding::{Decoding, FirstSpace, Joining};
pub(crate) use definition::Definition;
pub(crate) use description::{Description, MODEL_LIMIT, SENTENCE_LIMIT, STOP_IDS, limit_in};
pub(crate) use dialect::Dialect;
pub(crate) use markers::{Markers, PairLayout, PairSlot};
pub(crate) use model::Model;
pub(crate) use roles::Roles;
pub(crate) use rules::Rules;
pub(crate) use steps::{
    Behavior, BertSteps, Delimiter, NormalStep, Normalization, Prefixed, Regex, SplitStep, Syntax,
    UnicodeForm,
};
pub use stored::Fingerprint;
