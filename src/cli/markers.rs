//! The flags for the tokens that go around each document.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;

use super::arguments::InputFlags;
use crate::Marker;

#[derive(Args)]
pub(super) struct MarkerFlags {
    /// Give each document the start token, even if the model adds none; --bos=TOKEN names another
    #[arg(long, value_name = "TOKEN", num_args = 0..=1)]
    bos: Option<Option<String>>,
    /// Give each document the end token, even if the model adds none; --eos=TOKEN names another
    #[arg(long, value_name = "TOKEN", num_args = 0..=1)]
    eos: Option<Option<String>>,
    /// Leave out the start token that the model adds
    #[arg(long, conflicts_with = "bos")]
    no_bos: bool,
    /// Leave out the end token that the model adds
    #[arg(long, conflicts_with = "eos")]
    no_eos: bool,
}

impl MarkerFlags {
    /// The start and the end marker. A word that turns out to be an input is added to `input`.
    pub fn markers(&self, arguments: &[OsString], input: &mut InputFlags) -> [Option<Marker>; 2] {
        [("--bos=", &self.bos, self.no_bos), ("--eos=", &self.eos, self.no_eos)].map(
            |(flag, given, is_off)| match given {
                None => is_off.then_some(Marker::Omitted),
                Some(None) => Some(Marker::Own),
                Some(Some(word)) => Some(marker(flag, word, arguments, input)),
            },
        )
    }
}

/// Interprets the word after `--bos` or `--eos`. The token is optional, so `--eos data.jsonl` is
/// ambiguous. After `=`, the word is always a token. After a space, it is an input if it is `-`,
/// contains `*`, or is an existing path.
fn marker(flag: &str, word: &str, arguments: &[OsString], input: &mut InputFlags) -> Marker {
    let is_attached = arguments.contains(&format!("{flag}{word}").into());
    if is_attached || !(word == "-" || word.contains('*') || Path::new(word).exists()) {
        return Marker::Token(word.into());
    }
    input.inputs.insert(0, word.into());
    Marker::Own
}
