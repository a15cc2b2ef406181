//! Reads Mistral's `tekken.json`. Special tokens take the first ids. An ordinary token's id is its
//! rank plus the number of special tokens.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::json::Object;
use crate::definition::merges::Merges;
use crate::definition::tokens::TokensBuilder;
use crate::definition::{Definition, Markers, Model, Rules};
use crate::error::Result;

/// The special tokens of older files, which have no `special_tokens` list.
const UNLISTED_SPECIALS: &str = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] \
    [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] \
    [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]";

/// The limit on the number of special tokens. A name is generated for each one that the file does
/// not list, so without a limit a small file could use a huge amount of memory.
const MAX_SPECIALS: u32 = 1 << 16;

pub(super) fn read(root: &Object<'_>) -> Result<Definition> {
    let config = root.require("config")?.object()?;
    let specials = read_specials(root, &config)?;
    let first_id = specials.len() as u32;
    let size = config.require("default_vocab_size")?;
    let Some(ranks @ 1..) = size.id()?.checked_sub(first_id) else {
        return Err(size.invalid(format!("must be above the {first_id} special tokens")));
    };

    // The file lists more tokens than the model uses, so read only the first `ranks` of them.
    let vocab = root.require("vocab")?;
    let (mut entries, mut tokens) = (vocab.items()?, TokensBuilder::default());
    for rank in 0..ranks {
        let too_few = || vocab.invalid(format!("has {rank} tokens, and the model needs {ranks}"));
        let entry = entries.next().ok_or_else(too_few)?.object()?;
        check_rank(&entry, rank)?;
        let base64 = entry.require("token_bytes")?;
        let bytes =
            STANDARD.decode(base64.string()?).map_err(|_| base64.invalid("is not base64"))?;
        let pushed = tokens.push(&bytes, (first_id + rank).into(), 0);
        pushed.map_err(|problem| base64.invalid(format!("is wrong: {problem}")))?;
    }
    let tokens = tokens.finish().map_err(|problem| vocab.invalid(format!("has a {problem}")))?;

    let bos = (0..).zip(&specials).find(|(_, text)| *text == "<s>").map(|(id, _)| id);
    let rules =
        Rules::tiktoken(&config.require("pattern")?.string()?, specials.into_iter().zip(0..));
    let markers = Markers::starting_with(bos);
    Definition::new(tokens, Model::Bpe(Merges::ByRank), Rules { markers, ..rules })
}

fn read_specials(root: &Object<'_>, config: &Object<'_>) -> Result<Vec<String>> {
    let mut specials = Vec::new();
    match root.get("special_tokens") {
        None => specials.extend(UNLISTED_SPECIALS.split(' ').map(String::from)),
        Some(listed) => {
            for (rank, entry) in (0..).zip(listed.items()?) {
                let entry = entry.object()?;
                check_rank(&entry, rank)?;
                specials.push(entry.require("token_str")?.string()?);
            }
        }
    }
    let (listed, count) = (specials.len() as u32, config.require("default_num_special_tokens")?);
    if !(listed..=MAX_SPECIALS).contains(&count.id()?) {
        return Err(count.invalid(format!("must be from {listed} to {MAX_SPECIALS}")));
    }
    specials.extend((listed..count.id()?).map(|id| format!("<SPECIAL_{id}>")));
    Ok(specials)
}

fn check_rank(entry: &Object<'_>, place: u32) -> Result<()> {
    let rank = entry.require("rank")?;
    if rank.id()? == place {
        Ok(())
    } else {
        Err(rank.invalid(format!("must be {place}, its place")))
    }
}
