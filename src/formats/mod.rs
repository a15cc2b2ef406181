//! Reads the tokenizer files of other libraries. Each format is recognized by the file's contents,
//! and has its own reader.

pub mod configuration;
#[cfg(feature = "cli")]
mod earlier_files;
pub mod file;
mod file_reader;
pub mod folder;
mod gguf;
pub mod hub_cache;
pub mod json;
pub mod known_encodings;
mod load_request;
pub mod oniguruma;
pub mod openai_models;
mod protobuf;
pub mod rank_file;
pub mod release;
mod sentencepiece;
pub mod sources;
mod tekken;
pub mod tiktoken_export;
mod tokenizer_json;
mod vocab;
mod vocab_and_merges;
mod vocab_txt;

pub(crate) use file_reader::read_known_ranks;
pub(crate) use load_request::{Contents, LoadRequest};
pub(crate) use tokenizer_json::normalizer::{ACCENTS, STRIPPED, erasing};
pub(crate) use tokenizer_json::post_processor::{PostProcessor, Trim};
pub(crate) use tokenizer_json::pre_tokenizer::{punctuation, words_and_symbols};
pub(crate) use tokenizer_json::unigram::Numbers;
