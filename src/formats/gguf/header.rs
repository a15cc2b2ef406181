//! Reads the metadata at the start of a GGUF file, and never the tensors after it. Every size is
//! checked against the bytes that are left before anything is allocated for it.

use std::io::{self, BufRead};

use rustc_hash::FxHashMap;

use crate::definition::tokens::ID_LIMIT;
use crate::error::{Error, Result, excerpt, invalid};
use crate::sys::memory;

pub(crate) const MAGIC: &[u8; 4] = b"GGUF";

/// The limit on the size of the metadata. The largest real vocabularies take about 16 MB.
const MAX_BYTES: u64 = 256 << 20;

/// The limit on the length of a key, from GGUF's specification.
const MAX_KEY_BYTES: u64 = u16::MAX as u64;

/// How deeply arrays may be nested in a value that is skipped.
const MAX_DEPTH: usize = 8;

const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// One value, or an array of them. A number of any type is read as an `f64`, and a flag as 0 or 1.
enum Value {
    Numbers(Vec<f64>),
    Texts(Texts),
}

/// A list of strings, stored end to end.
#[derive(Default)]
pub(super) struct Texts {
    joined: String,
    ends: Vec<u32>,
}

impl Texts {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            &self.joined[std::mem::replace(&mut start, end as usize)..end as usize]
        })
    }
}

/// The values of the keys that were asked for.
pub(super) struct Header(FxHashMap<String, Value>);

impl Header {
    /// Reads a file of `len` bytes from its start, and keeps the keys that pass `is_wanted`.
    pub fn read(file: impl BufRead, len: u64, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let mut input = HeaderReader { file, offset: 0, len };
        let [_magic, version] = [input.u32()?, input.u32()?];
        if !(2..=3).contains(&version) {
            return Err(Error::Unsupported(format!(
                "this GGUF file has version {version}, or is big-endian; corebpe reads the \
                 little-endian versions 2 and 3, so convert the model again"
            )));
        }
        let _tensors = input.u64()?;
        let mut values = FxHashMap::default();
        for _ in 0..input.count(size_of::<u64>() + size_of::<u32>())? {
            let mut key = Vec::new();
            input.string(&mut key, MAX_KEY_BYTES)?;
            let (key, kind) = (String::from_utf8_lossy(&key).into_owned(), input.u32()?);
            if is_wanted(&key) {
                values.insert(key, input.value(kind)?);
            } else {
                input.skip(kind, 1, 0)?;
            }
        }
        Ok(Self(values))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn texts(&self, key: &str) -> Result<Option<&Texts>> {
        self.0.get(key).map_or(Ok(None), |value| match value {
            Value::Texts(texts) => Ok(Some(texts)),
            Value::Numbers(_) => Err(wrong(key, "must be text")),
        })
    }

    pub fn numbers(&self, key: &str) -> Result<Option<&[f64]>> {
        self.0.get(key).map_or(Ok(None), |value| match value {
            Value::Numbers(numbers) => Ok(Some(numbers)),
            Value::Texts(_) => Err(wrong(key, "must be a number")),
        })
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>> {
        Ok(self.texts(key)?.and_then(|texts| texts.iter().next()))
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        Ok(self.numbers(key)?.and_then(|numbers| numbers.first().copied()))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.number(key)?.map(|number| number != 0.0))
    }
}

pub(super) fn wrong(key: &str, problem: &str) -> Error {
    invalid(format!("`{key}` {problem}; convert the model again"))
}

struct HeaderReader<R> {
    file: R,
    offset: u64,
    len: u64,
}

impl<R: BufRead> HeaderReader<R> {
    fn damaged(&self, how: &str) -> Error {
        invalid(format!("the GGUF header {how}, at byte {}; download the file again", self.offset))
    }

    /// Fails unless the header has room for `bytes` more.
    fn check_room(&self, bytes: u64) -> Result<()> {
        match self.offset.saturating_add(bytes) {
            end if end > self.len => {
                Err(self.damaged("is cut short, or has a size that is too large"))
            }
            end if end > MAX_BYTES => Err(self.damaged("is larger than the limit of 256 MiB")),
            _ => Ok(()),
        }
    }

    /// Passes the next `bytes` to `out`.
    fn copy(&mut self, bytes: u64, out: &mut impl io::Write) -> Result<()> {
        self.check_room(bytes)?;
        let mut left = bytes;
        while left > 0 {
            let buffered = self.file.fill_buf()?;
            let len = buffered.len().min(left as usize);
            if len == 0 {
                return Err(self.damaged("is cut short"));
            }
            out.write_all(&buffered[..len])?;
            self.file.consume(len);
            (self.offset, left) = (self.offset + len as u64, left - len as u64);
        }
        Ok(())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.copy(N as u64, &mut &mut bytes[..]).map(|()| bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// Reads a number of items, each of which takes at least `item_bytes`.
    fn count(&mut self, item_bytes: usize) -> Result<u64> {
        let count = self.u64()?;
        self.check_room(count.saturating_mul(item_bytes as u64)).map(|()| count)
    }

    fn string(&mut self, out: &mut Vec<u8>, max_bytes: u64) -> Result<()> {
        let len = self.count(1)?;
        if len > max_bytes {
            return Err(self.damaged("has a key that is too long"));
        }
        out.clear();
        memory::reserve(out, len as usize).and_then(|()| self.copy(len, out))
    }

    /// The fewest bytes that a value of this type takes.
    fn size_of(&self, kind: u32) -> Result<usize> {
        let sizes = [1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8];
        sizes
            .get(kind as usize)
            .copied()
            .ok_or_else(|| self.damaged("has an unknown type of value"))
    }

    fn array_header(&mut self) -> Result<(u32, u64)> {
        let kind = self.u32()?;
        Ok((kind, self.count(self.size_of(kind)?)?))
    }

    fn number(&mut self, kind: u32) -> Result<f64> {
        Ok(match kind {
            0 | 7 => u8::from_le_bytes(self.array()?).into(),
            1 => i8::from_le_bytes(self.array()?).into(),
            2 => u16::from_le_bytes(self.array()?).into(),
            3 => i16::from_le_bytes(self.array()?).into(),
            4 => self.u32()?.into(),
            5 => i32::from_le_bytes(self.array()?).into(),
            6 => f32::from_le_bytes(self.array()?).into(),
            10 => self.u64()? as f64,
            11 => i64::from_le_bytes(self.array()?) as f64,
            12 => f64::from_le_bytes(self.array()?),
            _ => return Err(self.damaged("has an unknown type of value")),
        })
    }

    fn value(&mut self, kind: u32) -> Result<Value> {
        let (kind, count) = if kind == ARRAY { self.array_header()? } else { (kind, 1) };
        if count > ID_LIMIT.into() {
            return Err(
                self.damaged(&format!("has a list of {count} items; the limit is {ID_LIMIT}"))
            );
        }
        if kind != STRING {
            return (0..count)
                .map(|_| self.number(kind))
                .collect::<Result<_>>()
                .map(Value::Numbers);
        }
        let (mut texts, mut bytes) = (Texts::default(), Vec::new());
        for _ in 0..count {
            self.string(&mut bytes, MAX_BYTES)?;
            let not_utf8 =
                |_| self.damaged(&format!("has the text {}, which is not UTF-8", excerpt(&bytes)));
            memory::push_str(&mut texts.joined, str::from_utf8(&bytes).map_err(not_utf8)?)?;
            memory::push(&mut texts.ends, texts.joined.len() as u32)?;
        }
        Ok(Value::Texts(texts))
    }

    fn skip(&mut self, kind: u32, count: u64, depth: usize) -> Result<()> {
        match kind {
            STRING => (0..count).try_for_each(|_| {
                let len = self.u64()?;
                self.copy(len, &mut io::sink())
            }),
            ARRAY if depth == MAX_DEPTH => {
                Err(self.damaged("has arrays that are nested too deeply"))
            }
            ARRAY => (0..count).try_for_each(|_| {
                let (kind, count) = self.array_header()?;
                self.skip(kind, count, depth + 1)
            }),
            _ => self.copy(count * self.size_of(kind)? as u64, &mut io::sink()),
        }
    }
}

/// The id of the token that has a role, such as `bos`. As in llama.cpp, an id that is out of range is
/// ignored. Converters write -1 for none.
pub(super) fn id_with_role(header: &Header, role: &str, tokens: usize) -> Result<Option<u32>> {
    let id = header.number(&format!("tokenizer.ggml.{role}_token_id"))?;
    Ok(id.filter(|id| (0.0..tokens as f64).contains(id)).map(|id| id as u32))
}
