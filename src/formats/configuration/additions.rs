//! Adds the tokens that a configuration lists to a tokenizer, with the ids that transformers gives
//! them.

use rustc_hash::FxHashMap;

use crate::definition::tokens::Tokens;
use crate::definition::{AddedToken, Alphabet, Dialect, Rules, byte_level};
use crate::error::{Result, excerpt, invalid};

/// The added tokens of a tokenizer, while more are being added.
pub(super) struct Additions<'a> {
    tokens: &'a Tokens,
    rules: &'a Rules,
    pub added: FxHashMap<String, AddedToken>,
    /// The text of the added token that has each id.
    texts: FxHashMap<u32, String>,
    /// The id of each other token, by its bytes. It is filled on first use.
    ids: FxHashMap<&'a [u8], u32>,
    next_id: u32,
}

impl<'a> Additions<'a> {
    pub fn new(tokens: &'a Tokens, rules: &'a Rules) -> Self {
        let other_ids = rules.other_tokens().map(|(id, _)| id + 1);
        Self {
            tokens,
            rules,
            added: rules.added.iter().map(|token| (token.text.clone(), token.clone())).collect(),
            texts: rules.added.iter().map(|token| (token.id, token.text.clone())).collect(),
            ids: FxHashMap::default(),
            next_id: other_ids.fold(tokens.id_limit(), u32::max),
        }
    }

    /// The id of the token that the tokenizer's file writes as `text`, if it is not an added one.
    pub fn id_in_vocabulary(&mut self, text: &str) -> Option<u32> {
        if self.ids.is_empty() {
            self.ids.extend(self.tokens.iter().map(|(id, token)| (token, id)));
        }
        let bytes = match self.rules.alphabet {
            Alphabet::Characters { .. }
                if text.contains(' ') && self.rules.alphabet.mark().is_some() =>
            {
                None
            }
            Alphabet::Characters { .. } => {
                Some(self.rules.alphabet.unmarked(text).as_bytes().to_vec())
            }
            _ => byte_level::decode(text),
        };
        let decode_only =
            || self.rules.decode_only.iter().find(|token| token.1 == text).map(|token| token.0);
        bytes.and_then(|bytes| self.ids.get(&*bytes).copied()).or_else(decode_only)
    }

    /// Adds a token, or replaces the flags of one with the same text. tokenizers numbers new tokens
    /// itself. For a file of another library, `listed_id` decides, and renames a token that has it.
    pub fn add(&mut self, mut token: AddedToken, listed_id: Option<u32>) -> Result<()> {
        if token.text.is_empty() {
            return Ok(());
        }
        let earlier = self.added.remove(&token.text);
        let numbers_itself =
            matches!(self.rules.dialect, Dialect::Tokenizers | Dialect::Tokenizers1);
        if !numbers_itself {
            token.normalized = earlier.as_ref().is_some_and(|earlier| earlier.normalized);
        }
        token.id = match listed_id.filter(|_| !numbers_itself) {
            Some(id)
                if self.tokens.get(id).is_some()
                    && self.id_in_vocabulary(&token.text) != Some(id) =>
            {
                return Err(invalid(format!(
                    "the configuration gives {} the id {id}, which in the vocabulary is another \
                     text; mend the configuration, or copy the tokenizer's file to a folder of its own",
                    excerpt(token.text.as_bytes())
                )));
            }
            Some(id) => id,
            None => (earlier.map(|earlier| earlier.id))
                .or_else(|| self.id_in_vocabulary(&token.text))
                .unwrap_or(self.next_id),
        };
        if let Some(renamed) = self.texts.insert(token.id, token.text.clone())
            && self.added.get(&renamed).is_some_and(|other| other.id == token.id)
        {
            self.added.remove(&renamed);
        }
        self.next_id = self.next_id.max(token.id.saturating_add(1));
        self.added.insert(token.text.clone(), token);
        Ok(())
    }
}
