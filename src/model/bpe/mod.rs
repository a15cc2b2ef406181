//! Byte-pair encoding. `tables` holds the look-up tables that are derived from the merges. `merge` is
//! the fast merge, and `plain` is the slow twin that it must agree with. `piece` works on one piece at
//! a time, with `scored` for sentencepiece's tied scores. `spans` says where each token lies.

pub mod merge;
pub mod piece;
pub mod plain;
pub mod scored;
mod spans;
pub mod tables;
