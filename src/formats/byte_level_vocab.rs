//! Builds a definition from a Hugging Face vocabulary, its merges and its added tokens. The
//! vocabulary and the merges are written in byte-level letters, such as `Ġ` for a space.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::json::Object;
use crate::definition::merges::Merges;
use crate::definition::tokens::{ID_LIMIT, Tokens, TokensBuilder};
use crate::definition::{AddedToken, Definition, Rules, byte_level};
use crate::error::{Result, excerpt};

pub(super) struct ByteLevelVocab<'a> {
    ids: FxHashMap<&'a str, u32>,
    pub tokens: Tokens,
    /// Entries that contain a character outside the byte-level alphabet. Merging never produces
    /// them.
    others: Vec<(u32, String)>,
    pairs: Vec<[u32; 2]>,
    added: FxHashMap<String, AddedToken>,
    next_id: u32,
    /// A reused buffer for joining the two halves of a merge.
    joined: String,
}

impl<'a> ByteLevelVocab<'a> {
    pub fn new(vocab: &'a Object<'_>) -> Result<Self> {
        let mut by_id = Vec::new();
        for (letters, id) in vocab.raw_entries() {
            let Ok(id @ ..ID_LIMIT) = id.get().parse() else {
                let problem = format!("must be a whole number below {ID_LIMIT}");
                return Err(vocab.invalid(letters, problem));
            };
            by_id.push((id, letters));
        }
        by_id.sort_unstable();
        if let Some([(id, first), (_, second)]) = by_id.array_windows().find(|[a, b]| a.0 == b.0) {
            let first = excerpt(first.as_bytes());
            let problem = format!("has the id {id}, as {first} does; each needs its own");
            return Err(vocab.invalid(second, problem));
        }

        let (mut tokens, mut others) = (TokensBuilder::default(), Vec::new());
        for &(id, letters) in &by_id {
            match byte_level::decode(letters) {
                Some(bytes) => tokens
                    .push(&bytes, id.into(), 0)
                    .map_err(|problem| vocab.invalid(letters, format!("is wrong: {problem}")))?,
                None => others.push((id, letters.to_owned())),
            }
        }
        let mut ids = FxHashMap::with_capacity_and_hasher(by_id.len(), FxBuildHasher);
        if let Some((_, twice)) =
            by_id.iter().find(|&&(id, letters)| ids.insert(letters, id).is_some())
        {
            return Err(vocab.invalid(twice, "is listed twice; remove one"));
        }
        Ok(Self {
            next_id: by_id.len() as u32,
            ids,
            tokens: tokens.finish()?,
            others,
            pairs: Vec::new(),
            joined: String::new(),
            added: FxHashMap::default(),
        })
    }

    pub fn has(&self, letters: &str) -> bool {
        self.ids.contains_key(letters)
    }

    pub fn has_every_byte(&self) -> bool {
        self.tokens.iter().filter(|(_, token)| token.len() == 1).count() == 256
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
        let id = |letters: &str| {
            self.ids.get(letters).copied().ok_or_else(|| {
                let token = excerpt(letters.as_bytes());
                format!("needs the token {token}, which the vocabulary lacks; add it, or remove the merge")
            })
        };
        let pair = [id(left)?, id(right)?];
        self.joined.clear();
        self.joined.extend([left, right]);
        id(&self.joined)?;
        self.pairs.push(pair);
        Ok(())
    }

    /// Adds an added token from a JSON object that gives its text and flags. Returns its id.
    pub fn add_described(&mut self, token: &Object<'_>) -> Result<u32> {
        let flag = |name| token.flag(name).map(Option::unwrap_or_default);
        let special = flag("special")?;
        Ok(self.add(AddedToken {
            id: 0,
            text: token.require("content")?.string()?,
            special,
            normalized: token.flag("normalized")?.unwrap_or(!special),
            single_word: flag("single_word")?,
            lstrip: flag("lstrip")?,
            rstrip: flag("rstrip")?,
        }))
    }

    /// Adds an added token, and returns its id.
    ///
    /// As in Hugging Face's tokenizers, the id that the file gives is ignored. A token that is
    /// already in the vocabulary, or was added before, keeps its id. New tokens get consecutive
    /// ids, starting at the size of the vocabulary.
    pub fn add(&mut self, token: AddedToken) -> u32 {
        let earlier = self.added.get(&token.text).map(|earlier| earlier.id);
        let id = earlier.or(self.ids.get(&*token.text).copied()).unwrap_or(self.next_id);
        if !token.text.is_empty() {
            self.next_id += u32::from(earlier.is_none() && !self.has(&token.text));
            self.added.insert(token.text.clone(), AddedToken { id, ..token });
        }
        id
    }

    pub fn finish(mut self, whole_pieces_first: bool, mut rules: Rules) -> Result<Definition> {
        self.others.retain(|(_, letters)| !self.added.contains_key(letters));
        (rules.added, rules.decode_only) = (self.added.into_values().collect(), self.others);
        Definition::new(
            self.tokens,
            Merges::Listed { pairs: self.pairs, whole_pieces_first },
            rules,
        )
    }
}
