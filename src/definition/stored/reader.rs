//! Parses the body of the stored form, and validates every field. The checksum catches accidental
//! damage, but another program could write invalid data with a correct checksum.

use std::collections::BTreeMap;

use crate::definition::added_token::AddedToken;
use crate::definition::alphabet::{Alphabet, Unknown};
use crate::definition::character_map::CharacterMap;
use crate::definition::decoding::{Decoding, FirstSpace, Joining};
use crate::definition::definition::Definition;
use crate::definition::description::Description;
use crate::definition::dialect::Dialect;
use crate::definition::markers::{Markers, PairSlot};
use crate::definition::merges::Merges;
use crate::definition::model::{Model, Score, Unigram, WordPiece};
use crate::definition::roles::Roles;
use crate::definition::rules::Rules;
use crate::definition::steps::{
    Behavior, BertSteps, Delimiter, NormalStep, Normalization, Prefixed, Regex, SplitStep, Syntax,
    UnicodeForm,
};
use crate::definition::tokens::{Tokens, TokensBuilder};
use crate::error::{Error, Result, invalid};

pub(super) fn damaged(how: &str) -> Error {
    invalid(format!("the saved tokenizer is damaged: {how}; save or copy it again"))
}

pub(super) struct StoredReader<'a>(pub &'a [u8]);

impl<'a> StoredReader<'a> {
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

    fn one_of<T: Copy>(&mut self, all: &[T]) -> Result<T> {
        Ok(all[self.choice(all.len() as u32)? as usize])
    }

    fn flags<const N: usize>(&mut self) -> Result<[bool; N]> {
        let flags = self.choice(1 << N)?;
        Ok(std::array::from_fn(|bit| flags >> bit & 1 == 1))
    }

    /// Reads a list of at most one item.
    fn optional<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.choice(2)? == 1 { read(self).map(Some) } else { Ok(None) }
    }

    fn score(&mut self) -> Result<Score> {
        Ok(Score(bytemuck::pod_read_unaligned(self.take(size_of::<Score>())?)))
    }

    fn model(&mut self) -> Result<Model> {
        Ok(match self.choice(6)? {
            0 => Model::Bpe(Merges::ByRank),
            tag @ (1 | 2) => Model::Bpe(Merges::Listed {
                pairs: self.list(|input| Ok([input.number()?, input.number()?]))?.into(),
                whole_pieces_first: tag == 2,
            }),
            3 => Model::Bpe(Merges::ByScore(self.list(Self::number)?.into())),
            4 => Model::WordPiece(WordPiece {
                prefix: self.string()?,
                max_characters: self.number()?,
            }),
            _ => Model::Unigram(Unigram {
                scores: self.list(Self::score)?.into(),
                unknown_score: self.score()?,
            }),
        })
    }

    fn regex(&mut self) -> Result<Regex> {
        let text = self.string()?;
        Ok(Regex { text, syntax: self.one_of(&[Syntax::Fancy, Syntax::Oniguruma])? })
    }

    fn normalization(&mut self, form: UnicodeForm) -> Result<NormalStep> {
        match u8::try_from(self.number()?) {
            Ok(unicode) if Normalization::VERSIONS.contains(&unicode) => {
                Ok(NormalStep::Unicode(Normalization { form, unicode }))
            }
            _ => Err(damaged("it names an unknown version of Unicode")),
        }
    }

    fn normal_step(&mut self) -> Result<NormalStep> {
        Ok(match self.choice(11)? {
            0 => self.normalization(UnicodeForm::Nfc)?,
            1 => self.normalization(UnicodeForm::Nfkc)?,
            2 => NormalStep::Lowercase,
            3 => NormalStep::Prepend(self.string()?),
            4 => NormalStep::Replace { text: self.string()?, with: self.string()? },
            5 => NormalStep::ReplaceMatches { regex: self.regex()?, with: self.string()? },
            6 => NormalStep::MarkSpaces,
            7 => self.normalization(UnicodeForm::Nfd)?,
            8 => self.normalization(UnicodeForm::Nfkd)?,
            9 => {
                let [cleans, spaces_ideographs, strips_accents, lowercases] = self.flags()?;
                NormalStep::Bert(BertSteps {
                    cleans,
                    spaces_ideographs,
                    strips_accents,
                    lowercases,
                })
            }
            _ => NormalStep::CharacterMap(CharacterMap::parse(
                self.bytes()?,
                self.list(Self::string)?,
            )?),
        })
    }

    fn split_step(&mut self, pattern_syntax: Syntax) -> Result<SplitStep> {
        Ok(match self.choice(11)? {
            0 => SplitStep::Pattern(self.string()?),
            tag @ (1 | 2) => SplitStep::Digits { individually: tag == 2 },
            3 => SplitStep::PrefixSpace,
            tag @ (4 | 5) => SplitStep::Delimiter(Delimiter {
                regex: match tag {
                    4 => Regex { text: self.string()?, syntax: pattern_syntax },
                    _ => self.regex()?,
                },
                invert: self.choice(2)? == 1,
                behavior: self.one_of(&Behavior::ALL)?,
            }),
            6 => SplitStep::MarkSpaces(self.one_of(&Prefixed::ALL)?),
            7 => SplitStep::BeforeMarks,
            8 => SplitStep::Letters,
            tag => SplitStep::Words { isolates_punctuation: tag == 10 },
        })
    }

    fn added_token(&mut self) -> Result<AddedToken> {
        let (id, text) = (self.number()?, self.string()?);
        let [special, normalized, single_word, lstrip, rstrip, verbatim] = self.flags()?;
        Ok(AddedToken { id, text, special, normalized, single_word, lstrip, rstrip, verbatim })
    }

    fn character(&mut self) -> Result<char> {
        char::from_u32(self.number()?).ok_or_else(|| damaged("a character is not valid"))
    }

    /// Reads the rules that version 2 adds.
    fn appendix(&mut self, rules: &mut Rules) -> Result<()> {
        rules.alphabet = match self.choice(3)? {
            0 => Alphabet::Bytes,
            1 => Alphabet::EndOfWord(self.string()?),
            _ => Alphabet::Characters { mark: self.optional(Self::character)? },
        };
        rules.unknown = self
            .optional(|input| Ok(Unknown { id: input.number()?, fuses: input.choice(2)? == 1 }))?;
        rules.byte_tokens = self.list(|input| Ok((input.number()?, input.choice(256)? as u8)))?;
        let first_space = self.one_of(&FirstSpace::ALL)?;
        let [hides_special, names_bytes] = self.flags()?;
        rules.decoding =
            Decoding { first_space, hides_special, names_bytes, ..Decoding::default() };
        Ok(())
    }

    fn named_texts(&mut self) -> Result<BTreeMap<String, String>> {
        Ok(self.list(|input| Ok((input.string()?, input.string()?)))?.into_iter().collect())
    }

    fn pair_slot(&mut self) -> Result<(PairSlot, u32)> {
        let slot = match self.choice(3)? {
            0 => PairSlot::First,
            1 => PairSlot::Second,
            _ => PairSlot::Id(self.number()?),
        };
        Ok((slot, self.number()?))
    }

    pub fn definition(mut self, version: u32) -> Result<Definition> {
        let (tokens, model) = (self.tokens()?, self.model()?);
        let (rules, description) = self.tail(version)?;
        Definition { tokens, model, rules, description }.canonical()
    }

    pub fn tail(mut self, version: u32) -> Result<(Rules, Description)> {
        let dialect = self.one_of(&Dialect::ALL)?;
        let mut rules = Rules {
            dialect,
            normalize: self.list(Self::normal_step)?,
            split: self.list(|input| input.split_step(dialect.conventions().pattern_syntax))?,
            added: self.list(Self::added_token)?,
            decode_only: self.list(|input| Ok((input.number()?, input.string()?)))?,
            markers: Markers { prefix: self.list(Self::number)?, suffix: self.list(Self::number)? },
            ..Rules::default()
        };
        let mut description = Description::default();
        if version > 1 {
            let mut role = || self.optional(Self::number);
            description.roles = Roles { bos: role()?, eos: role()?, pad: role()? };
            self.appendix(&mut rules)?;
        }
        if version > 2 {
            description.chat.sources = self.named_texts()?;
            description.chat.named_tokens = self.named_texts()?;
        }
        if version > 4 {
            [rules.splits_special, description.is_end_in_doubt] = self.flags()?;
            description.pair = self.list(Self::pair_slot)?;
            description.trims_offsets = self.optional(|input| input.one_of(&[false, true]))?;
            description.settings = self.named_texts()?;
        }
        if version > 5 {
            rules.decoding.joining = self.one_of(&Joining::ALL)?;
        }
        if !self.0.is_empty() {
            return Err(damaged("it has bytes left over"));
        }
        Ok((rules, description))
    }
}
