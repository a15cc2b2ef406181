//! The ordinary tokens of a vocabulary. Two flat arrays map each id to its bytes.
//!
//! No token is empty, and no two tokens have the same id or the same bytes.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::error::{Error, Result, excerpt, invalid};
use crate::sys::array::Array;

/// Ids of ordinary tokens are below this limit, so that an id fits beside its key in an entry of
/// the word table.
pub(crate) const ID_LIMIT: u32 = 1 << 24;

/// The maximum length of a token. Tokens in real vocabularies have at most a few hundred bytes.
pub(crate) const MAX_TOKEN_BYTES: usize = 1 << 16;

/// Slightly more than the average number of bytes per token in English. It is used to estimate
/// sizes.
pub(crate) const MANY_BYTES_PER_TOKEN: usize = 5;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Tokens {
    /// Token `id` is `bytes[offsets[id]..offsets[id + 1]]`, which is empty if the id is unused.
    pub offsets: Array<u32>,
    pub bytes: Array<u8>,
}

impl Tokens {
    pub fn get(&self, id: u32) -> Option<&[u8]> {
        let &[start, end] = self.offsets.get(id as usize..)?.first_chunk()?;
        (start < end).then(|| &self.bytes[start as usize..end as usize])
    }

    /// How many bytes these tokens have. `None` if an id is unused.
    #[cfg(feature = "chat")]
    pub fn total_len<const N: usize>(&self, ids: &[u32; N]) -> Option<usize> {
        let offsets = &*self.offsets;
        let lens = ids.map(|id| match offsets.get(id as usize..id as usize + 2) {
            Some(&[start, end]) => (end - start) as usize,
            _ => 0,
        });
        (!lens.contains(&0)).then(|| lens.iter().sum())
    }

    /// One more than the largest id.
    pub fn id_limit(&self) -> u32 {
        self.offsets.len() as u32 - 1
    }

    /// Every `(id, bytes)` pair, in increasing order of id.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &[u8])> {
        (0..self.id_limit()).filter_map(|id| Some((id, self.get(id)?)))
    }
}

/// Collects tokens in any order, and checks the invariants of [`Tokens`].
#[derive(Default)]
pub(crate) struct TokensBuilder {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    id: u32,
    start: u32,
    end: u32,
    /// The token's line number in its file, for error messages. It is 0 if there is no line number.
    line: usize,
}

impl Entry {
    fn place(&self) -> String {
        if self.line == 0 { String::new() } else { format!("line {}: ", self.line) }
    }
}

impl TokensBuilder {
    /// Adds a token. `line` is its line number for error messages, or 0 if it has none.
    pub fn push(&mut self, token: &[u8], id: u64, line: usize) -> Result<()> {
        let start = self.bytes.len();
        let end = start + token.len();
        let entry = Entry { id: id as u32, start: start as u32, end: end as u32, line };
        let problem = if id >= u64::from(ID_LIMIT) {
            format!("rank {id} is too large; ranks must be below {ID_LIMIT}")
        } else if token.is_empty() {
            format!("the token of rank {id} is empty; remove it")
        } else if token.len() > MAX_TOKEN_BYTES {
            let len = token.len();
            format!("the token of rank {id} has {len} bytes; the limit is {MAX_TOKEN_BYTES}")
        } else if end > i32::MAX as usize {
            "the tokens add up to more than the limit of 2 GiB".to_owned()
        } else {
            self.bytes.extend_from_slice(token);
            self.entries.push(entry);
            return Ok(());
        };
        Err(invalid(entry.place() + &problem))
    }

    pub fn finish(mut self) -> Result<Tokens> {
        self.entries.sort_by_key(|entry| entry.id);
        let last = self.entries.last().ok_or_else(|| invalid("the vocabulary has no tokens"))?;
        let mut offsets = Vec::with_capacity(last.id as usize + 2);
        let mut bytes = Vec::with_capacity(self.bytes.len());
        let token_of = |entry: &Entry| &self.bytes[entry.start as usize..entry.end as usize];
        // A set of hashes is far smaller than one of tokens. Those are compared only if two hashes are equal.
        let mut hashes = FxHashSet::with_capacity_and_hasher(self.entries.len(), FxBuildHasher);
        let mut is_new = |entry| hashes.insert(FxBuildHasher.hash_one(token_of(entry)));
        let mut seen = (!self.entries.iter().all(&mut is_new)).then(FxHashMap::default);
        let mut previous = None;
        for entry in &self.entries {
            let token = token_of(entry);
            if let Some(other) = previous.replace(entry).filter(|other| other.id == entry.id) {
                return Err(duplicate(&format!("rank {}", entry.id), other, entry));
            }
            if let Some(other) = seen.as_mut().and_then(|seen| seen.insert(token, entry)) {
                return Err(duplicate(&format!("token {}", excerpt(token)), other, entry));
            }
            offsets.resize(entry.id as usize + 1, bytes.len() as u32);
            bytes.extend_from_slice(token);
        }
        offsets.push(bytes.len() as u32);
        Ok(Tokens { offsets: offsets.into(), bytes: bytes.into() })
    }
}

fn duplicate(what: &str, one: &Entry, other: &Entry) -> Error {
    let (first, second) = if one.line <= other.line { (one, other) } else { (other, one) };
    let also =
        if first.line == 0 { String::new() } else { format!(" (first on line {})", first.line) };
    invalid(format!("{}duplicate {what}{also}; each may appear only once", second.place()))
}
