//! The *misses* of a window are the pieces that its first look-up did not find. They are looked for in
//! the other tables. Those that remain are *open*, and go to the model.
//!
//! Each stage is a short loop over all the pieces that are left. So CPU cache misses overlap, and
//! branches stay predictable.

mod merging;
mod misses;
mod segmenting;

pub(super) use misses::{Answer, Misses};
