//! Turns a piece into ids. `tables` holds the look-up tables that are derived from a vocabulary.
//! `merge` is the fast merge, and `plain` is the slow twin that it must agree with. `scored` is
//! the slow path for sentencepiece's tied scores.

pub mod merge;
pub mod plain;
pub mod scored;
pub mod tables;
