//! Reads the two files that an export for tiktoken has: the ranks, and the other arguments of
//! tiktoken's `Encoding`.

use super::json::Object;
use crate::definition::ranks::Ranks;
use crate::definition::{Definition, Rules};
use crate::error::Result;

pub(crate) const RANKS: &str = "ranks.tiktoken";
pub(crate) const SETTINGS: &str = "encoding.json";

pub(super) fn read(settings: &Object<'_>, ranks: Ranks) -> Result<Definition> {
    let specials = settings.require("special_tokens")?.object()?;
    let specials = specials.iter().map(|(text, id)| Ok((text.to_owned(), id.id()?)));
    let pattern = settings.require("pat_str")?.string()?;
    let rules = Rules::tiktoken(&pattern, specials.collect::<Result<Vec<_>>>()?);
    let mut definition = Definition::of_ranks(ranks, rules)?;
    definition.description.note_doubt_about_end(&definition.rules);
    definition.canonical()
}
