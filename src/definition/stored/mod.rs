//! Writes and reads the stored form of a definition, which users keep for years. `docs/formats.md`
//! describes the format.
//!
//! A definition has exactly one stored form, so the checksum of that form also serves as the
//! definition's fingerprint. That form has the lowest version that can hold the definition. So a
//! new version changes no earlier fingerprint.
//!
//! All the code for the earlier versions is in this folder. It stays for as long as such files may
//! exist.

mod reader;
mod writer;

use std::fmt;

use sha2::{Digest, Sha256};

use super::definition::Definition;
use super::description::Description;
use super::rules::Rules;
use super::tokens::Tokens;
use crate::error::{Error, Result, invalid};
use reader::{StoredReader, damaged};
use writer::StoredWriter;

pub(crate) const MAGIC: &[u8; 8] = b"\x89corebpe";
const NEWEST_VERSION: u32 = 6;

/// The SHA-256 checksum of a tokenizer's stored form. It prints as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub(crate) [u8; 32]);

impl Fingerprint {
    fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The checksum of a vocabulary's ordinary tokens only, without its merges or rules.
    pub(crate) fn of_tokens(tokens: &Tokens) -> Self {
        let mut out = StoredWriter::new(NEWEST_VERSION);
        out.tokens(tokens);
        Self::of(&out.bytes)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fingerprint({self})")
    }
}

impl Definition {
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.contents(NEWEST_VERSION))
    }

    /// The fingerprints that earlier releases gave this tokenizer, when the stored form held less of its
    /// description. With `needs_chat`, only those count that cover the chat templates.
    #[cfg(feature = "corpus")]
    pub fn earlier_fingerprints(&self, needs_chat: bool) -> impl Iterator<Item = Fingerprint> {
        let oldest = if needs_chat { writer::CHAT_VERSION } else { writer::ROLES_VERSION };
        (oldest..NEWEST_VERSION).map(|version| Fingerprint::of(&self.contents(version)))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.contents(NEWEST_VERSION);
        bytes.extend(Fingerprint::of(&bytes).0);
        bytes
    }

    /// The stored form without its checksum, and with as much description as `described_in` holds.
    fn contents(&self, described_in: u32) -> Vec<u8> {
        let mut out = StoredWriter::new(described_in);
        out.bytes = [&MAGIC[..], &[0; 4]].concat();
        out.definition(self);
        out.bytes[MAGIC.len()..][..4].copy_from_slice(&out.version.to_le_bytes());
        out.bytes
    }
}

/// All of a definition that follows its model, as the newest version writes it.
pub(crate) fn write_tail(definition: &Definition) -> Vec<u8> {
    let mut out = StoredWriter::new(NEWEST_VERSION);
    out.version = NEWEST_VERSION;
    out.tail(&definition.rules, &definition.description);
    out.bytes
}

/// Reads what [`write_tail`] wrote.
pub(crate) fn read_tail(bytes: &[u8]) -> Result<(Rules, Description)> {
    StoredReader(bytes).tail(NEWEST_VERSION)
}

/// A stored definition whose header, version and checksum have been checked. Its body has not been
/// parsed yet.
pub(crate) struct Verified<'a> {
    body: &'a [u8],
    version: u32,
    pub fingerprint: Fingerprint,
}

pub(crate) fn verify(bytes: &[u8]) -> Result<Verified<'_>> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Err(invalid(
            "these bytes are not a saved corebpe tokenizer: the header is missing",
        ));
    };
    let (version, rest) = rest.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
    let (body, checksum) = rest.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
    let fingerprint = Fingerprint::of(&bytes[..bytes.len() - checksum.len()]);
    if fingerprint.0 != *checksum {
        return Err(damaged("its checksum does not match, so it was cut short or changed"));
    }
    match u32::from_le_bytes(*version) {
        version @ 1..=NEWEST_VERSION => Ok(Verified { body, version, fingerprint }),
        version => Err(Error::Unsupported(format!(
            "the saved tokenizer has format version {version}, and this corebpe reads up to \
             version {NEWEST_VERSION}; upgrade corebpe"
        ))),
    }
}

impl Verified<'_> {
    pub fn read(&self) -> Result<Definition> {
        StoredReader(self.body).definition(self.version)
    }
}
