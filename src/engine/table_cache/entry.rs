//! The name and the header of one file in the cache.
//!
//! The header repeats the entry's key, and has the length and the checksum of the body. So a file
//! that is damaged, cut short, or meant for another key or another build is never used.

use std::ffi::OsStr;

use sha2::{Digest, Sha256};

use crate::definition::Fingerprint;

/// One cache line, so that the body stays aligned.
pub(super) const HEADER: usize = 64;

/// Starts the name of every file that the cache writes. The folder may hold other files too.
const PREFIX: &str = "corebpe-";

const KINDS: [&str; 2] = ["tables", "shortcut"];

/// The number of hexadecimal digits in a file's name.
const DIGITS: usize = 32;

pub(super) struct EntryKey {
    kind: &'static str,
    sum: [u8; 32],
}

impl EntryKey {
    pub fn tables(fingerprint: Fingerprint) -> Self {
        Self::new(KINDS[0], &fingerprint.0)
    }

    pub fn shortcut(request: &[u8]) -> Self {
        Self::new(KINDS[1], request)
    }

    fn new(kind: &'static str, subject: &[u8]) -> Self {
        // The build script derives this from the crate's source code and its target.
        let build = Sha256::new_with_prefix(env!("COREBPE_BUILD"));
        Self { kind, sum: build.chain_update(kind).chain_update(subject).finalize().into() }
    }

    pub fn file_name(&self) -> String {
        format!("{PREFIX}{}.{}", &Fingerprint(self.sum).to_string()[..DIGITS], self.kind)
    }

    pub fn header(&self, body: &[u8]) -> Vec<u8> {
        let (len, checksum) = (body.len() as u64, crc32fast::hash(body));
        let mut header = [&self.sum[..], &len.to_le_bytes(), &checksum.to_le_bytes()].concat();
        header.resize(HEADER, 0);
        header
    }
}

/// Whether the cache wrote the file with this name. It may be an unfinished one.
pub(super) fn is_own(name: &OsStr) -> bool {
    let mut parts =
        name.to_str().and_then(|name| name.strip_prefix(PREFIX)).unwrap_or("").split('.');
    parts.next().is_some_and(|digits| digits.len() == DIGITS)
        && parts.next().is_some_and(|kind| KINDS.contains(&kind))
}

#[cfg(feature = "cli")]
pub(super) fn holds_tables(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(KINDS[0].as_bytes())
}
