//! Making a tokenizer.

use std::fs;
use std::path::Path;

use super::CoreBPE;
use crate::error::{Error, Result, invalid};
use crate::vocab::{Definition, Merges, Rules, Tokens, TokensBuilder, known, rank_file, stored};
use crate::{bundled, registry};

impl CoreBPE {
    /// A bundled encoding, by one of its [names](Self::names). This reads no file, and takes
    /// microseconds.
    pub fn from_name(name: &str) -> Result<Self> {
        bundled::model(name).map(Self::from_model)
    }

    /// The names of the bundled encodings. With every cargo feature on, they are `gpt2`,
    /// `r50k_base`, `p50k_base`, `p50k_edit`, `cl100k_base`, `o200k_base`, `o200k_harmony` and
    /// `qwen`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        bundled::names()
    }

    /// A tokenizer as tiktoken defines one: each token's bytes and rank, which is both its id and
    /// its merge priority; the special tokens; and the pattern that splits text into pieces.
    ///
    /// Ranks may be sparse, and must be below 2<sup>24</sup>. Special tokens may share an id. As
    /// in tiktoken, text that the pattern does not match is left out.
    ///
    /// ```
    /// let ranks = [("a", 0), ("b", 1), (" ", 2), ("ab", 7)];
    /// let bpe = corebpe::CoreBPE::new(ranks, [("<end>", 8)], r"\S+|\s+")?;
    /// assert_eq!(bpe.encode_ordinary("abb a")?, [7, 1, 2, 0]);
    /// # Ok::<(), corebpe::Error>(())
    /// ```
    pub fn new(
        ranks: impl IntoIterator<Item = (impl AsRef<[u8]>, u32)>,
        special_tokens: impl IntoIterator<Item = (impl Into<String>, u32)>,
        pattern: &str,
    ) -> Result<Self> {
        let mut tokens = TokensBuilder::default();
        for (token, rank) in ranks {
            tokens.push(token.as_ref(), rank.into(), 0)?;
        }
        Self::from_ranks(tokens.finish()?, tiktoken_rules(special_tokens, pattern))
    }

    /// A tokenizer from a `.tiktoken` rank file that is recognized by its contents: those of the
    /// bundled encodings, Llama 3 and Llama 4. Any other needs [`Self::from_rank_file_with`].
    pub fn from_rank_file(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_known_ranks)
    }

    /// A tokenizer from any `.tiktoken` rank file, with the two things that such a file lacks.
    pub fn from_rank_file_with(
        path: impl AsRef<Path>,
        special_tokens: impl IntoIterator<Item = (impl Into<String>, u32)>,
        pattern: &str,
    ) -> Result<Self> {
        let tokens = read_file(path.as_ref(), rank_file::read)?;
        Self::from_ranks(tokens, tiktoken_rules(special_tokens, pattern))
    }

    /// A tokenizer from a file that [`Self::save`] wrote, or a rank file that is recognized.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), |file| match file.starts_with(stored::MAGIC) {
            true => Self::from_bytes(file),
            false => Self::from_known_ranks(file),
        })
    }

    pub(crate) fn from_known_ranks(file: &[u8]) -> Result<Self> {
        let tokens = rank_file::read(file)?;
        let rules = known::recognize(&tokens).ok_or_else(|| {
            invalid(format!(
                "this rank file ({} tokens) is not one that corebpe knows, and a split pattern is \
                 never guessed; give its pattern, or check that the file is complete",
                tokens.iter().count()
            ))
        })?;
        Self::from_ranks(tokens, rules)
    }

    fn from_ranks(tokens: Tokens, rules: Rules) -> Result<Self> {
        Self::from_definition(Definition::new(tokens, Merges::ByRank, rules)?)
    }

    pub(crate) fn from_definition(definition: Definition) -> Result<Self> {
        registry::from_definition(definition).map(Self::from_model)
    }
}

fn tiktoken_rules(
    specials: impl IntoIterator<Item = (impl Into<String>, u32)>,
    pattern: &str,
) -> Rules {
    Rules::tiktoken(pattern, specials.into_iter().map(|(text, id)| (text.into(), id)))
}

fn read_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    fs::read(path).map_err(Error::Io).and_then(|bytes| read(&bytes)).map_err(|e| e.in_file(path))
}

/// The bytes and rank of each token in the contents of a `.tiktoken` rank file, by rising rank.
pub fn parse_rank_file(contents: &[u8]) -> Result<Vec<(Vec<u8>, u32)>> {
    Ok(rank_file::read(contents)?.iter().map(|(rank, token)| (token.to_vec(), rank)).collect())
}
