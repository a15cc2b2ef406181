//! Maps a data file for reading. Its pages are read when they are first touched.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::Mmap;

use super::array::Array;

/// The mapping stays valid after `file` is closed, renamed or removed.
pub(crate) fn map(file: &File) -> io::Result<Array<u8>> {
    // SAFETY: the file must not change while it is mapped. A job never writes to a shard that has its
    // final name, and the manual tells users not to, as for any mapped array.
    unsafe { Mmap::map(file) }.map(Array::new)
}
