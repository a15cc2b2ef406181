//! Reads the added tokens of a `tokenizer.json`, and the roles that format 2.0 gives them.

use crate::definition::{Description, Roles};
use crate::error::Result;
use crate::formats::json::Object;
use crate::formats::vocab::{Vocab, described_token};

pub(super) fn read(
    root: &Object<'_>,
    vocab: &mut Vocab<'_>,
    description: &mut Description,
) -> Result<()> {
    let mut added = Vec::new();
    if let Some(tokens) = root.get("added_tokens") {
        for token in tokens.items()? {
            let token = token.object()?;
            token.require("id")?.id()?;
            let token = described_token(&token)?;
            added.push((token.text.clone(), vocab.add(token)));
        }
    }
    if let Some(roles) = root.get("role_to_token") {
        let roles = roles.object()?;
        let id = |role| {
            let Some(text) = roles.get(role).map(|text| text.string()).transpose()? else {
                return Ok(None);
            };
            let id = added.iter().find(|token| token.0 == text).map(|token| token.1);
            let missing = || roles.invalid(role, "is not a token of this tokenizer; add it");
            id.or(vocab.id(&text)).map(Some).ok_or_else(missing)
        };
        description.roles =
            Roles { bos: id("bos_token")?, eos: id("eos_token")?, pad: id("pad_token")? };
    }
    Ok(())
}
