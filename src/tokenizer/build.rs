//! The constructors of [`CoreBPE`]: from a bundled name, from ranks, or from a file.

use std::path::Path;

use super::core_bpe::CoreBPE;
use crate::definition::ranks::{Ranks, RanksBuilder};
use crate::definition::{Definition, Rules};
use crate::engine::bundled;
use crate::engine::registry::{self, Caching};
use crate::error::Result;
use crate::formats::file::with_file;
use crate::formats::folder::ModelFiles;
use crate::formats::{self, LoadRequest, openai_models, rank_file};

impl CoreBPE {
    /// A bundled encoding, by one of its [names](Self::names) or by the name of one of
    /// [OpenAI's models](crate::openai_models), such as `gpt-4o`. This reads no file, and takes
    /// microseconds. For a word that may also be a path, see [`Located`](crate::Located).
    pub fn from_name(name: &str) -> Result<Self> {
        let is_bundled = Self::names().any(|known| known == name);
        let name = if is_bundled { name } else { openai_models::encoding_of(name).unwrap_or(name) };
        Ok(Self::from_engine(bundled::engine(name)?, Caching::OnDisk))
    }

    /// The names of the bundled encodings. With every cargo feature on, they are `gpt2`,
    /// `r50k_base`, `p50k_base`, `p50k_edit`, `cl100k_base`, `o200k_base`, `o200k_harmony` and
    /// `qwen`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        bundled::names()
    }

    /// Builds a tokenizer from the three parts that define one in tiktoken.
    ///
    /// `ranks` gives each token's bytes and rank. A rank is both the token's id and its merge
    /// priority. `special_tokens` gives each special token's text and id. `pattern` is the regex
    /// that splits text into pieces.
    ///
    /// Ranks may be sparse, and must be below 2<sup>24</sup>. Special tokens may share an id. As
    /// in tiktoken, text that the pattern does not match is left out. No file is touched.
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
        Self::from_ranks(
            collect_ranks(ranks)?,
            tiktoken_rules(special_tokens, pattern),
            Caching::Never,
        )
    }

    /// Like [`Self::new`], but the result normalizes text as `original` does, and its tables are cached.
    pub(crate) fn new_like(
        original: Option<&Self>,
        ranks: impl IntoIterator<Item = (impl AsRef<[u8]>, u32)>,
        special_tokens: impl IntoIterator<Item = (impl Into<String>, u32)>,
        pattern: &str,
    ) -> Result<Self> {
        let normalize = original.map(|original| original.engine.definition.rules.normalize.clone());
        let rules = tiktoken_rules(special_tokens, pattern);
        let rules = Rules { normalize: normalize.unwrap_or_default(), ..rules };
        Self::from_ranks(collect_ranks(ranks)?, rules, Caching::OnDisk)
    }

    /// Loads a well-known `.tiktoken` rank file, which is recognized by its contents. The known
    /// files are those of the bundled encodings, Llama 3, Llama 4 and Kimi. For any other, use
    /// [`Self::from_rank_file_with`].
    pub fn from_rank_file(path: impl AsRef<Path>) -> Result<Self> {
        with_file(path.as_ref(), |file| {
            Self::from_definition(formats::read_known_ranks(file)?, Caching::OnDisk)
        })
    }

    /// Loads any `.tiktoken` rank file. Such a file has no special tokens and no split pattern, so
    /// the caller supplies them.
    pub fn from_rank_file_with(
        path: impl AsRef<Path>,
        special_tokens: impl IntoIterator<Item = (impl Into<String>, u32)>,
        pattern: &str,
    ) -> Result<Self> {
        let tokens = with_file(path.as_ref(), rank_file::read)?;
        Self::from_ranks(tokens, tiktoken_rules(special_tokens, pattern), Caching::OnDisk)
    }

    /// Loads a tokenizer from a file, or from a model's folder. The format is recognized by the
    /// file's contents, and may be:
    ///
    /// - a file that [`Self::save`] wrote;
    /// - Hugging Face's `tokenizer.json`, in format 1.0 or 2.0;
    /// - SentencePiece's `tokenizer.model`, of the BPE kind;
    /// - a GGUF file, of which only the header is read;
    /// - `vocab.json` or `merges.txt`, with the other beside it;
    /// - Mistral's `tekken.json`;
    /// - a rank file that [`Self::from_rank_file`] knows, such as Llama 3's `tokenizer.model`;
    /// - the files of an [export](Self::export) for tiktoken.
    ///
    /// transformers' configuration files in the same folder name the start, end and padding tokens,
    /// may add tokens, and bring the chat template. A folder gives the ids of transformers. A file that
    /// is named splits text as it does in its own library.
    ///
    /// The compiled tables are kept in the user's cache folder, so a later process loads the same
    /// files in milliseconds. `COREBPE_CACHE_DIR` names another folder, or `off`. In code,
    /// [`disable_table_cache`](crate::disable_table_cache) turns that off.
    ///
    /// If corebpe cannot reproduce the tokenizer exactly, this fails with
    /// [`Error::Unsupported`](crate::Error::Unsupported).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let loaded =
            Self::from_request(LoadRequest::Model(&ModelFiles::at(path)?), Caching::OnDisk);
        loaded.map_err(|error| error.in_file(path))
    }

    pub(crate) fn from_request(request: LoadRequest<'_>, caching: Caching) -> Result<Self> {
        Ok(Self::from_engine(registry::from_request(request, caching)?, caching))
    }

    #[cfg(feature = "cli")]
    pub(super) fn from_contents(contents: formats::Contents) -> Result<Self> {
        Ok(Self::from_engine(registry::from_contents(contents, Caching::OnDisk)?, Caching::OnDisk))
    }

    /// A tokenizer from the contents of a Hugging Face `tokenizer.json`. No file is touched.
    pub fn from_tokenizer_json(contents: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_request(LoadRequest::Json(contents.as_ref()), Caching::Never)
    }

    /// Like [`Self::from_tokenizer_json`], but keeps the compiled tables in the user's cache folder, as
    /// [`Self::from_file`] does.
    pub fn from_tokenizer_json_cached(contents: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_request(LoadRequest::Json(contents.as_ref()), Caching::OnDisk)
    }

    fn from_ranks(ranks: Ranks, rules: Rules, caching: Caching) -> Result<Self> {
        Self::from_definition(Definition::of_ranks(ranks, rules)?, caching)
    }

    fn from_definition(definition: Definition, caching: Caching) -> Result<Self> {
        Ok(Self::from_engine(registry::from_definition(definition, caching)?, caching))
    }
}

fn collect_ranks(ranks: impl IntoIterator<Item = (impl AsRef<[u8]>, u32)>) -> Result<Ranks> {
    let mut tokens = RanksBuilder::default();
    for (token, rank) in ranks {
        tokens.push(token.as_ref(), rank.into(), 0)?;
    }
    tokens.finish()
}

fn tiktoken_rules(
    specials: impl IntoIterator<Item = (impl Into<String>, u32)>,
    pattern: &str,
) -> Rules {
    Rules::tiktoken(pattern, specials.into_iter().map(|(text, id)| (text.into(), id)))
}

/// Parses the contents of a `.tiktoken` rank file. Returns each token's bytes and rank, sorted by
/// rank.
pub fn parse_rank_file(contents: &[u8]) -> Result<Vec<(Vec<u8>, u32)>> {
    Ok(rank_file::read(contents)?
        .listed()
        .into_iter()
        .map(|(rank, token)| (token.to_vec(), rank))
        .collect())
}
