//! Gives a symbol to each atom of several bytes, for a vocabulary whose merging does not start from
//! single bytes. These symbols come after the bytes and before the merges.
//!
//! A character that has no symbol stays as its bytes. No merge takes those, so they end as the byte
//! tokens that the character falls back to.

use rustc_hash::FxHashMap;

use crate::definition::alphabet::{Alphabet, first_character};
use crate::definition::merges::Merges;
use crate::definition::tokens::Tokens;
use crate::error::{Result, invalid};
use crate::model::bpe::plain::{BYTE_SYMBOLS, NO_MERGE, Symbol};
use crate::model::image::{ImageReader, ImageWriter};
use crate::sys::array::Array;

#[derive(Clone)]
pub(crate) enum AtomTable {
    Bytes,
    /// Byte `b` with this suffix has the symbol `BYTE_SYMBOLS + b`.
    EndOfWord(Vec<u8>),
    Characters {
        /// The symbol of each character up to U+FFFF, or [`NO_MERGE`].
        common: Array<Symbol>,
        rare: FxHashMap<char, Symbol>,
    },
}

impl AtomTable {
    /// Returns the table, and the bytes of each atom in the order of their symbols.
    pub(super) fn compile(
        tokens: &Tokens,
        merges: &Merges,
        alphabet: &Alphabet,
    ) -> Result<(Self, Vec<Vec<u8>>)> {
        Ok(match alphabet {
            Alphabet::Bytes => (Self::Bytes, Vec::new()),
            Alphabet::EndOfWord(suffix) if !(1..=Alphabet::MAX_SUFFIX).contains(&suffix.len()) => {
                let limit = Alphabet::MAX_SUFFIX;
                return Err(invalid(format!("an end-of-word suffix must have 1 to {limit} bytes")));
            }
            Alphabet::EndOfWord(suffix) => {
                let atoms = (0..=u8::MAX).map(|byte| [&[byte], suffix.as_bytes()].concat());
                (Self::EndOfWord(suffix.clone().into_bytes()), atoms.collect())
            }
            Alphabet::Characters { .. } => Self::of_characters(tokens, merges),
        })
    }

    fn of_characters(tokens: &Tokens, merges: &Merges) -> (Self, Vec<Vec<u8>>) {
        let (mut common, mut rare) = (vec![NO_MERGE; 1 << 16], FxHashMap::default());
        let mut atoms = Vec::new();
        let texts = tokens.iter().filter_map(|(_, token)| str::from_utf8(token).ok());
        // Merging by score can take a character that is no token by itself. Listed merges cannot.
        let is_by_score = matches!(merges, Merges::ByScore(_));
        let texts = texts.filter(|text| is_by_score || text.parse::<char>().is_ok());
        for character in texts.flat_map(str::chars).filter(|character| !character.is_ascii()) {
            let symbol = match common.get_mut(character as usize) {
                Some(symbol) => symbol,
                None => rare.entry(character).or_insert(NO_MERGE),
            };
            if *symbol == NO_MERGE {
                *symbol = BYTE_SYMBOLS + atoms.len() as Symbol;
                atoms.push(character.to_string().into_bytes());
            }
        }
        (Self::Characters { common: common.into(), rare }, atoms)
    }

    pub(super) fn write(&self, image: &mut ImageWriter) {
        match self {
            Self::Bytes => image.number(0),
            Self::EndOfWord(suffix) => {
                image.number(1);
                image.array(suffix);
            }
            Self::Characters { common, rare } => {
                image.number(2);
                image.array(common);
                image.array(&Vec::from_iter(rare.iter().map(|(&c, &symbol)| [c.into(), symbol])));
            }
        }
    }

    pub(super) fn read(image: &mut ImageReader) -> Self {
        match image.number() {
            0 => Self::Bytes,
            1 => Self::EndOfWord(image.array().to_vec()),
            _ => {
                let (common, rare) = (image.array(), image.array::<[u32; 2]>());
                let rare =
                    rare.iter().filter_map(|&[c, symbol]| Some((c.try_into().ok()?, symbol)));
                Self::Characters { common, rare: rare.collect() }
            }
        }
    }

    /// Whether each byte of `piece` is an atom.
    #[inline(always)]
    pub fn are_bytes_in(&self, piece: &[u8]) -> bool {
        match self {
            Self::Bytes => true,
            Self::EndOfWord(_) => false,
            Self::Characters { .. } => piece.is_ascii(),
        }
    }

    /// Passes the symbol of each atom of `piece` to `write`. The piece need not be UTF-8.
    #[inline]
    pub fn for_each_symbol(&self, mut piece: &[u8], mut write: impl FnMut(Symbol)) {
        match self {
            Self::EndOfWord(suffix) => match piece.strip_suffix(&suffix[..]) {
                Some([bytes @ .., last]) => {
                    bytes.iter().for_each(|&byte| write(byte.into()));
                    write(BYTE_SYMBOLS + Symbol::from(*last));
                }
                _ => piece.iter().for_each(|&byte| write(byte.into())),
            },
            Self::Bytes => piece.iter().for_each(|&byte| write(byte.into())),
            Self::Characters { common, rare } => {
                let symbol_of = |character: char| {
                    let symbol = common.get(character as usize).or_else(|| rare.get(&character))?;
                    (*symbol != NO_MERGE).then_some((*symbol, character.len_utf8()))
                };
                while let Some(&first) = piece.first() {
                    let character = if first.is_ascii() { None } else { first_character(piece) };
                    let (symbol, len) = character.and_then(symbol_of).unwrap_or((first.into(), 1));
                    write(symbol);
                    piece = &piece[len..];
                }
            }
        }
    }
}
