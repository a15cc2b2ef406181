//! Writes and reads the stored form of a definition, which users keep for years. `docs/formats.md`
//! describes the format.
//!
//! A definition has exactly one stored form, so the checksum of that form also serves as the
//! definition's fingerprint.

use std::fmt;

use sha2::{Digest, Sha256};

use super::merges::Merges;
use super::rules::{
    AddedToken, Behavior, Dialect, Form, Normalization, Rules, SplitStep, Template,
};
use super::tokens::{Tokens, TokensBuilder};
use super::whole::Definition;
use crate::error::{Error, Result, invalid};

pub(crate) const MAGIC: &[u8; 8] = b"\x89corebpe";
const VERSION: u32 = 1;

/// The SHA-256 checksum of a tokenizer's stored form. It prints as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The checksum of a vocabulary's ordinary tokens only, without its merges or rules.
    pub(crate) fn of_tokens(tokens: &Tokens) -> Self {
        let mut out = Writer::default();
        out.tokens(tokens);
        Self::of(&out.0)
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
        Fingerprint::of(&self.contents())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.contents();
        bytes.extend(Fingerprint::of(&bytes).0);
        bytes
    }

    fn contents(&self) -> Vec<u8> {
        let mut out = Writer([&MAGIC[..], &VERSION.to_le_bytes()].concat());
        out.tokens(&self.tokens);
        out.merges(&self.merges);
        out.rules(&self.rules);
        out.0
    }
}

/// A stored definition whose header, version and checksum have been checked. Its body has not been
/// parsed yet.
pub(crate) struct Verified<'a> {
    body: &'a [u8],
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
        VERSION => Ok(Verified { body, fingerprint }),
        version => Err(Error::Unsupported(format!(
            "the saved tokenizer has format version {version}, and this corebpe reads up to \
             version {VERSION}; upgrade corebpe"
        ))),
    }
}

impl Verified<'_> {
    pub fn read(&self) -> Result<Definition> {
        let mut input = Reader(self.body);
        let definition = Definition::new(input.tokens()?, input.merges()?, input.rules()?)?;
        if input.0.is_empty() { Ok(definition) } else { Err(damaged("it has bytes left over")) }
    }
}

fn damaged(how: &str) -> Error {
    invalid(format!("the saved tokenizer is damaged: {how}; save or copy it again"))
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    /// Writes a number as LEB128: seven bits per byte, lowest bits first. Every byte but the last
    /// has its top bit set.
    fn number(&mut self, number: impl Into<u32>) {
        let mut number = number.into();
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.number(bytes.as_ref().len() as u32);
        self.0.extend_from_slice(bytes.as_ref());
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.number(items.len() as u32);
        items.iter().for_each(|item| write(self, item));
    }

    fn tokens(&mut self, tokens: &Tokens) {
        self.number(tokens.iter().count() as u32);
        let mut next_id = 0;
        for (id, token) in tokens.iter() {
            self.number(id - next_id);
            self.bytes(token);
            next_id = id + 1;
        }
    }

    fn merges(&mut self, merges: &Merges) {
        match merges {
            Merges::ByRank => self.number(0u8),
            Merges::Listed { pairs, whole_pieces_first } => {
                self.number(1 + u8::from(*whole_pieces_first));
                self.list(pairs, |out, pair| pair.iter().for_each(|&id| out.number(id)));
            }
        }
    }

    fn rules(&mut self, rules: &Rules) {
        self.number(rules.dialect == Dialect::Tokenizers);
        self.list(rules.normalization.as_slice(), |out, normalization| {
            out.number(normalization.form == Form::Nfkc);
            out.number(normalization.unicode);
        });
        self.list(&rules.split, |out, step| match step {
            SplitStep::Pattern(pattern) => {
                out.number(0u8);
                out.bytes(pattern);
            }
            SplitStep::Digits { individually } => out.number(1 + u8::from(*individually)),
            SplitStep::PrefixSpace => out.number(3u8),
            SplitStep::Delimiter { pattern, invert, behavior } => {
                out.number(4u8);
                out.bytes(pattern);
                out.number(*invert);
                out.number(*behavior as u8);
            }
        });
        self.list(&rules.added, |out, token| {
            out.number(token.id);
            out.bytes(&token.text);
            let flags =
                [token.special, token.normalized, token.single_word, token.lstrip, token.rstrip];
            out.number(flags.iter().rfold(0, |bits, &flag| bits << 1 | u8::from(flag)));
        });
        self.list(&rules.decode_only, |out, (id, text)| {
            out.number(*id);
            out.bytes(text);
        });
        for ids in [&rules.template.prefix, &rules.template.suffix] {
            self.list(ids, |out, &id| out.number(id));
        }
    }
}

/// Parses the body of a stored definition, and validates every field. The checksum catches
/// accidental damage, but another program could write invalid data with a correct checksum.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| damaged("it ends too soon"))
    }

    fn number(&mut self) -> Result<u32> {
        let mut number = 0u64;
        for shift in (0..35).step_by(7) {
            let byte = self.take(1)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(number).map_err(|_| damaged("a number is too large"));
            }
        }
        Err(damaged("a number is too large"))
    }

    /// Reads a number, and fails unless it is below `limit`.
    fn choice(&mut self, limit: u32) -> Result<u32> {
        Some(self.number()?)
            .filter(|&n| n < limit)
            .ok_or_else(|| damaged("it has an unknown option"))
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.number()?;
        self.take(len as usize)
    }

    fn string(&mut self) -> Result<String> {
        String::from_utf8(self.bytes()?.to_vec()).map_err(|_| damaged("a text is not UTF-8"))
    }

    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }

    fn tokens(&mut self) -> Result<Tokens> {
        let mut tokens = TokensBuilder::default();
        let mut next_id = 0;
        for _ in 0..self.number()? {
            let id = next_id + u64::from(self.number()?);
            tokens.push(self.bytes()?, id, 0)?;
            next_id = id + 1;
        }
        tokens.finish()
    }

    fn merges(&mut self) -> Result<Merges> {
        Ok(match self.choice(3)? {
            0 => Merges::ByRank,
            kind => Merges::Listed {
                pairs: self.list(|input| Ok([input.number()?, input.number()?]))?,
                whole_pieces_first: kind == 2,
            },
        })
    }

    fn normalization(&mut self) -> Result<Normalization> {
        let form = [Form::Nfc, Form::Nfkc][self.choice(2)? as usize];
        match u8::try_from(self.number()?) {
            Ok(unicode) if Normalization::VERSIONS.contains(&unicode) => {
                Ok(Normalization { form, unicode })
            }
            _ => Err(damaged("it names an unknown version of Unicode")),
        }
    }

    fn split_step(&mut self) -> Result<SplitStep> {
        Ok(match self.choice(5)? {
            0 => SplitStep::Pattern(self.string()?),
            3 => SplitStep::PrefixSpace,
            4 => SplitStep::Delimiter {
                pattern: self.string()?,
                invert: self.choice(2)? == 1,
                behavior: Behavior::ALL[self.choice(4)? as usize],
            },
            kind => SplitStep::Digits { individually: kind == 2 },
        })
    }

    fn added_token(&mut self) -> Result<AddedToken> {
        const FLAGS: u32 = 5;
        let (id, text, flags) = (self.number()?, self.string()?, self.choice(1 << FLAGS)?);
        let [special, normalized, single_word, lstrip, rstrip] =
            std::array::from_fn(|bit| flags >> bit & 1 == 1);
        Ok(AddedToken { id, text, special, normalized, single_word, lstrip, rstrip })
    }

    fn rules(&mut self) -> Result<Rules> {
        Ok(Rules {
            dialect: [Dialect::Tiktoken, Dialect::Tokenizers][self.choice(2)? as usize],
            normalization: if self.choice(2)? == 1 { Some(self.normalization()?) } else { None },
            split: self.list(Self::split_step)?,
            added: self.list(Self::added_token)?,
            decode_only: self.list(|input| Ok((input.number()?, input.string()?)))?,
            template: Template {
                prefix: self.list(Self::number)?,
                suffix: self.list(Self::number)?,
            },
        })
    }
}
