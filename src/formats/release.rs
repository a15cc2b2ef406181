//! Exists only to open stored data. Shards record the fingerprint of their tokenizer, and a correction
//! to a reader changes that. So decoding old shards needs the old reading too.
//!
//! These are all the ways in which [`Release::Earlier`] reads otherwise:
//!
//! - It finds fewer of a model's files (`earlier_files.rs`), and takes less from them
//!   (`configuration::apply_as_earlier`).
//! - It accepts every regex (`load_request.rs`), and knows no export for tiktoken (`file_reader.rs`).
//! - It ignores a GGUF file's NFC flag, and does not correct its kinds of token (`gguf/mod.rs`).
//! - It keeps a SentencePiece model's NUL token, and gives no model a start token
//!   (`sentencepiece.rs`).

/// Which corebpe's reading of a file is wanted.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Release {
    Current,
    /// 0.2.0 and before.
    Earlier,
}
