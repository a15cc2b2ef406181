//! Builds a definition from a vocabulary whose tokens are written as text, with its merges and its
//! added tokens. Hugging Face's files and GGUF write a token in byte-level letters, such as `Ġ` for
//! a space, or in plain characters, with `▁` for a space.

use std::borrow::Cow;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::json::{Object, unsupported};
use crate::definition::merges::Merges;
use crate::definition::tokens::{ID_LIMIT, Tokens, TokensBuilder};
use crate::definition::{AddedToken, Alphabet, Definition, Description, Model, Rules, byte_level};
use crate::error::{Result, excerpt, invalid};

pub(super) struct Vocab<'a> {
    /// Sorted by id.
    entries: Vec<(u32, &'a str)>,
    ids: FxHashMap<&'a str, u32>,
    pairs: Vec<[u32; 2]>,
    /// The id of the token that each pair makes.
    products: Vec<u32>,
    added: FxHashMap<String, AddedToken>,
    next_id: u32,
    /// A reused buffer for joining the two halves of a merge.
    joined: String,
}

/// How the tokens of a [`Vocab`] are used.
#[derive(Default)]
pub(super) struct VocabOptions {
    /// Whether a character that has no token falls back to byte tokens.
    pub byte_fallback: bool,
    pub whole_pieces_first: bool,
    /// Whether an added token is written as plain text, even among byte-level letters.
    pub keeps_added_apart: bool,
    /// For merging by score, the score of each id. A token with no score is never merged.
    pub scores: Option<Vec<Option<f32>>>,
}

impl<'a> Vocab<'a> {
    pub fn from_json(vocab: &'a Object<'_>) -> Result<Self> {
        let mut entries = Vec::new();
        for (text, id) in vocab.raw_entries() {
            let Ok(id @ ..ID_LIMIT) = id.get().parse() else {
                let problem = format!("must be a whole number below {ID_LIMIT}");
                return Err(vocab.invalid(text, problem));
            };
            entries.push((id, text));
        }
        entries.sort_unstable();
        if let Some([(id, first), (_, second)]) = entries.array_windows().find(|[a, b]| a.0 == b.0)
        {
            let first = excerpt(first.as_bytes());
            let problem = format!("has the id {id}, as {first} does; each needs its own");
            return Err(vocab.invalid(second, problem));
        }
        Self::new(entries).map_err(|twice| vocab.invalid(twice, "is listed twice; remove one"))
    }

    /// A vocabulary in which each token's id is its place in the list.
    pub fn from_list(tokens: impl Iterator<Item = &'a str>) -> Result<Self> {
        Self::new((0..).zip(tokens).collect()).map_err(|twice| {
            invalid(format!("the token {} is listed twice; remove one", excerpt(twice.as_bytes())))
        })
    }

    /// Like [`Self::from_list`], as tokenizers reads a list. If a token is listed twice, only its last id
    /// is ever given.
    pub fn with_repeats(tokens: impl Iterator<Item = &'a str>) -> Self {
        let entries = Vec::from_iter((0..).zip(tokens));
        Self::of(FxHashMap::from_iter(entries.iter().map(|&(id, text)| (text, id))), entries)
    }

    /// Fails with a token that is listed twice.
    fn new(entries: Vec<(u32, &'a str)>) -> Result<Self, &'a str> {
        let mut ids = FxHashMap::with_capacity_and_hasher(entries.len(), FxBuildHasher);
        for &(id, text) in &entries {
            ids.insert(text, id).map_or(Ok(()), |_| Err(text))?;
        }
        Ok(Self::of(ids, entries))
    }

    fn of(ids: FxHashMap<&'a str, u32>, entries: Vec<(u32, &'a str)>) -> Self {
        Self {
            next_id: entries.len() as u32,
            entries,
            ids,
            pairs: Vec::new(),
            products: Vec::new(),
            added: FxHashMap::default(),
            joined: String::new(),
        }
    }

    pub fn id(&self, text: &str) -> Option<u32> {
        self.ids.get(text).copied()
    }

    pub fn has(&self, text: &str) -> bool {
        self.ids.contains_key(text)
    }

    pub fn has_every_letter(&self) -> bool {
        byte_level::LETTERS.iter().all(|letter| self.has(letter.encode_utf8(&mut [0; 4])))
    }

    pub fn has_byte_tokens(&self) -> bool {
        self.byte_tokens().next().is_some()
    }

    fn byte_tokens(&self) -> impl Iterator<Item = (u32, u8)> {
        (0..=u8::MAX).filter_map(|byte| Some((self.id(&format!("<0x{byte:02X}>"))?, byte)))
    }

    /// Adds a merge that is written as its two halves with a space between them, such as `Ġ t`. A
    /// `#version` header is skipped.
    pub fn merge_spelled(&mut self, merge: &str) -> Result<(), String> {
        match merge.split_once(' ') {
            _ if merge.starts_with("#version") => Ok(()),
            Some((left, right)) if !right.contains(' ') => self.merge(left, right),
            _ => Err(format!("is {}, not two tokens and a space", excerpt(merge.as_bytes()))),
        }
    }

    /// Adds the next merge, or says what is wrong with it.
    pub fn merge(&mut self, left: &str, right: &str) -> Result<(), String> {
        let id = |text: &str| {
            self.ids.get(text).copied().ok_or_else(|| {
                let token = excerpt(text.as_bytes());
                format!("needs the token {token}, which the vocabulary lacks; add it, or remove the merge")
            })
        };
        let pair = [id(left)?, id(right)?];
        self.joined.clear();
        self.joined.extend([left, right]);
        self.products.push(id(&self.joined)?);
        self.pairs.push(pair);
        Ok(())
    }

    fn text(&self, id: u32) -> &'a str {
        self.entries[self.entries.partition_point(|&(other, _)| other < id)].1
    }

    /// The two halves of each merge.
    pub fn merges(&self) -> impl Iterator<Item = [&'a str; 2]> {
        self.pairs.iter().map(|pair| pair.map(|id| self.text(id)))
    }

    /// Adds an added token, and returns its id.
    ///
    /// As in Hugging Face's tokenizers, the id that the file gives is ignored. A token that is
    /// already in the vocabulary, or was added before, keeps its id. New tokens get consecutive
    /// ids, starting at the size of the vocabulary.
    pub fn add(&mut self, token: AddedToken) -> u32 {
        let earlier = self.added.get(&token.text).map(|earlier| earlier.id);
        let id = earlier.or(self.id(&token.text)).unwrap_or(self.next_id);
        if !token.text.is_empty() {
            self.next_id += u32::from(earlier.is_none() && !self.has(&token.text));
            self.added.insert(token.text.clone(), AddedToken { id, ..token });
        }
        id
    }

    /// The tokens of a vocabulary in byte-level letters.
    pub fn letter_tokens(&self) -> Result<Tokens> {
        self.tokens(|_, letters| byte_level::decode(letters).map(Cow::Owned))
    }

    /// Like [`Self::letter_tokens`], without the added tokens that merging has no need of.
    fn letter_tokens_apart_from_added(&self) -> Result<Tokens> {
        let only_added = self.only_added();
        self.tokens(|id, letters| {
            let bytes = byte_level::decode(letters)?;
            let is_needed = matches!(bytes[..], [byte] if is_in_utf8(byte));
            (is_needed || !only_added.contains(&id)).then_some(bytes.into())
        })
    }

    /// The ids of the added tokens that no merge makes.
    fn only_added(&self) -> FxHashSet<u32> {
        let mut ids: FxHashSet<u32> = self.added.values().map(|token| token.id).collect();
        for product in &self.products {
            ids.remove(product);
        }
        ids
    }

    /// The ordinary tokens. `bytes_of` returns `None` for an entry that is not one.
    fn tokens(&self, bytes_of: impl Fn(u32, &'a str) -> Option<Cow<'a, [u8]>>) -> Result<Tokens> {
        let mut tokens = TokensBuilder::default();
        for &(id, text) in self.entries.iter().filter(|(_, text)| !text.is_empty()) {
            bytes_of(id, text).map_or(Ok(()), |bytes| tokens.push(&bytes, id.into(), 0))?;
        }
        tokens.finish()
    }

    /// The tokens of a vocabulary in plain characters. It also fills in `rules.byte_tokens`.
    fn character_tokens(&self, options: &VocabOptions, rules: &mut Rules) -> Result<Tokens> {
        let byte_tokens: FxHashMap<u32, u8> = self.byte_tokens().collect();
        rules.byte_tokens = byte_tokens.iter().map(|(&id, &byte)| (id, byte)).collect();
        let (alphabet, space) = (&rules.alphabet, rules.alphabet.mark().unwrap_or(' '));
        self.check_mark(space)?;

        // The ids of the entries that only stand for something else, and that no merge may touch.
        let stand_ins = byte_tokens.keys().copied().chain(rules.unknown.map(|unknown| unknown.id));
        let stand_ins: FxHashSet<u32> = stand_ins.collect();
        let touches_one = |&(pair, product): &(&[u32; 2], &u32)| {
            pair.iter().any(|half| stand_ins.contains(half)) || byte_tokens.contains_key(product)
        };
        if let Some((pair, _)) = self.pairs.iter().zip(&self.products).find(touches_one) {
            let merge = excerpt(pair.map(|half| self.text(half)).join(" ").as_bytes());
            return Err(unsupported(format!(
                "the merge {merge} has a byte token or the unknown token"
            )));
        }

        let only_added = self.only_added();
        let tokens = self.tokens(|id, text| {
            if let Some(&byte) = byte_tokens.get(&id) {
                let character = if byte == b' ' { space } else { byte.into() };
                let is_scored =
                    |id| options.scores.as_ref().is_none_or(|s| s[id as usize].is_some());
                let is_shadowed =
                    byte.is_ascii() && self.id(&character.to_string()).is_some_and(is_scored);
                return (options.byte_fallback && !is_shadowed).then(|| vec![byte].into());
            }
            let is_reachable = match &options.scores {
                Some(scores) => scores[id as usize].is_some(),
                None if options.whole_pieces_first || text.parse::<char>().is_ok() => true,
                None => !only_added.contains(&id),
            };
            // A space in a text has become a mark by the time it is merged.
            let is_reachable = is_reachable && (space == ' ' || !text.contains(' '));
            is_reachable.then(|| alphabet.unmarked(text).into_owned().into_bytes().into())
        })?;
        let single_bytes = tokens.iter().filter_map(|(_, token)| <[u8; 1]>::try_from(token).ok());
        let single_bytes: FxHashSet<_> = single_bytes.collect();
        check_bytes(|byte| !options.byte_fallback || single_bytes.contains(&[byte]))
            .map(|()| tokens)
    }

    /// The definition of a BPE.
    pub fn finish(
        mut self,
        options: &VocabOptions,
        mut rules: Rules,
        description: Description,
    ) -> Result<Definition> {
        let tokens = match rules.alphabet {
            Alphabet::Characters { .. } => self.character_tokens(options, &mut rules)?,
            _ if options.keeps_added_apart => self.letter_tokens_apart_from_added()?,
            _ => self.letter_tokens()?,
        };
        let merges = match &options.scores {
            Some(scores) => {
                Merges::ByScore(priorities(&scores[..tokens.id_limit() as usize]).into())
            }
            None => Merges::Listed {
                pairs: std::mem::take(&mut self.pairs).into(),
                whole_pieces_first: options.whole_pieces_first,
            },
        };
        self.complete(Definition { tokens, model: Model::Bpe(merges), rules, description })
    }

    /// The definition of a WordPiece or Unigram model. Only an id that `can_match` is found in a text.
    pub fn finish_unmerged(
        self,
        model: Model,
        byte_fallback: bool,
        can_match: impl Fn(u32) -> bool,
        mut rules: Rules,
        description: Description,
    ) -> Result<Definition> {
        let byte_tokens: FxHashMap<u32, u8> =
            self.byte_tokens().filter(|_| byte_fallback).collect();
        let (alphabet, space) = (&rules.alphabet, rules.alphabet.mark().unwrap_or(' '));
        if byte_fallback {
            self.check_mark(space)?;
            check_bytes(|byte| byte_tokens.values().any(|&other| other == byte))?;
        }
        let has_repeats = self.ids.len() < self.entries.len();
        let tokens = self.tokens(|id, text| {
            let is_reachable = can_match(id)
                && !byte_tokens.contains_key(&id)
                && (space == ' ' || !text.contains(' '))
                && (!has_repeats || self.id(text) == Some(id));
            is_reachable.then(|| alphabet.unmarked(text).into_owned().into_bytes().into())
        })?;
        rules.byte_tokens = byte_tokens.into_iter().collect();
        self.complete(Definition { tokens, model, rules, description })
    }

    fn check_mark(&self, space: char) -> Result<()> {
        if space != ' ' && !self.has(&space.to_string()) {
            return Err(unsupported(format!("the vocabulary has no token for the mark {space:?}")));
        }
        Ok(())
    }

    /// Gives `definition` the added tokens, and those entries that it lacks, so that they can be decoded.
    fn complete(self, mut definition: Definition) -> Result<Definition> {
        let Definition { tokens, rules, description, .. } = &mut definition;
        let has_own_text: FxHashSet<u32> = rules.other_tokens().map(|(id, _)| id).collect();
        let others = self.entries.iter().filter(|&&(id, text)| {
            tokens.get(id).is_none()
                && self.added.get(text).is_none_or(|token| token.id != id)
                && !has_own_text.contains(&id)
        });
        rules.decode_only.extend(others.map(|&(id, text)| (id, text.to_owned())));
        rules.added = self.added.into_values().collect();
        description.note_doubt_about_end(rules);
        definition.canonical()
    }
}

/// Fails unless each byte that a character can fall back to `has_token`.
fn check_bytes(has_token: impl Fn(u8) -> bool) -> Result<()> {
    match (0..=u8::MAX).find(|&byte| is_in_utf8(byte) && !has_token(byte)) {
        Some(byte) => Err(unsupported(format!("`byte_fallback` is on without <0x{byte:02X}>"))),
        None => Ok(()),
    }
}

fn is_in_utf8(byte: u8) -> bool {
    matches!(byte, ..0xc0 | 0xc2..=0xf4)
}

/// Numbers the distinct scores from the highest down, and gives each id the number of its score.
fn priorities(scores: &[Option<f32>]) -> Vec<u32> {
    let mut distinct: Vec<f32> = scores.iter().copied().flatten().collect();
    distinct.sort_unstable_by(|a, b| b.total_cmp(a));
    distinct.dedup_by_key(|score| score.to_bits());
    let number = |score: f32| distinct.partition_point(|other| other.total_cmp(&score).is_gt());
    scores.iter().map(|score| score.map_or(0, number) as u32).collect()
}

/// Reads an added token from a JSON object that gives its text and flags. Its id is left at 0.
pub(super) fn described_token(token: &Object<'_>) -> Result<AddedToken> {
    let flag = |name| token.flag(name).map(Option::unwrap_or_default);
    let special = flag("special")?;
    Ok(AddedToken {
        id: 0,
        text: token.require("content")?.string()?,
        special,
        normalized: token.flag("normalized")?.unwrap_or(!special),
        single_word: flag("single_word")?,
        lstrip: flag("lstrip")?,
        rstrip: flag("rstrip")?,
        verbatim: false,
    })
}
