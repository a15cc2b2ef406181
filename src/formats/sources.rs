//! A record of the files that a tokenizer was read from. Readers touch the file system only through
//! it. So while everything in the record still holds, reading again would give the same tokenizer.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{self, Path, PathBuf};

use sha2::{Digest, Sha256};

use super::file::with_file;
use crate::error::Result;

/// A path, how many bytes were read from its start, and their SHA-256 sum. There is no sum if no
/// file was there.
pub(crate) type Fact = (PathBuf, u64, Option<[u8; 32]>);

/// The length in a [`Fact`] about a file that was read to its end.
const WHOLE: u64 = u64::MAX;

#[derive(Default)]
pub(crate) struct Sources(RefCell<Vec<Fact>>);

impl Sources {
    pub fn into_facts(self) -> Vec<Fact> {
        self.0.into_inner()
    }

    fn note(&self, path: &Path, len: u64, sum: Option<Sha256>) {
        let path = path::absolute(path).unwrap_or_else(|_| path.into());
        self.0.borrow_mut().push((path, len, sum.map(|sum| sum.finalize().into())));
    }

    pub(super) fn is_file(&self, path: &Path) -> bool {
        let is_file = path.is_file();
        self.note(path, 0, is_file.then(Sha256::new));
        is_file
    }

    /// Like [`with_file`].
    pub(super) fn with_file<T>(
        &self,
        path: &Path,
        read: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        with_file(path, |contents| {
            self.note(path, WHOLE, Some(Sha256::new_with_prefix(contents)));
            read(contents)
        })
    }

    /// Lets `read` take as much of a file as it needs. It also gets the file's length, if that is
    /// known.
    pub(super) fn with_stream<T>(
        &self,
        path: &Path,
        read: impl FnOnce(&mut dyn Read, Option<u64>) -> Result<T>,
    ) -> Result<T> {
        let file = File::open(path)?;
        let len = Some(file.metadata()?).filter(|file| file.is_file()).map(|file| file.len());
        let mut summed = Summed::new(file);
        let result = read(&mut summed, len)?;
        self.note(path, summed.len, Some(summed.sum));
        Ok(result)
    }
}

/// Whether `fact` is true now. A pipe is never read, since that would use it up.
pub(crate) fn holds((path, len, sum): &Fact) -> bool {
    let sum_now = || {
        let mut summed = Summed::new(File::open(path)?.take(*len));
        io::copy(&mut BufReader::with_capacity(64 << 10, &mut summed), &mut io::sink())?;
        io::Result::Ok(summed.sum.finalize().into())
    };
    if path.is_file() { sum_now().is_ok_and(|now| Some(now) == *sum) } else { sum.is_none() }
}

/// Sums the bytes that are read through it.
struct Summed<R> {
    file: R,
    len: u64,
    sum: Sha256,
}

impl<R> Summed<R> {
    fn new(file: R) -> Self {
        Self { file, len: 0, sum: Sha256::new() }
    }
}

impl<R: Read> Read for Summed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.sum.update(&buffer[..len]);
        let is_at_end = len == 0 && !buffer.is_empty();
        self.len = if is_at_end { WHOLE } else { self.len.saturating_add(len as u64) };
        Ok(len)
    }
}
