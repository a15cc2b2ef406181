//! A piece to ids: the tables that are derived from a vocabulary, the fast merge, and its slow twin.

pub mod merge;
pub mod plain;
pub mod tables;
