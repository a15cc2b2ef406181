//! The flags for the tokens that go around each document.

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::Args;

use crate::{Error, Marker};

#[derive(Args)]
pub(super) struct MarkerFlags {
    /// Give each document the start token, even if the model adds none; --bos=TOKEN names another
    #[arg(long, value_name = "TOKEN", num_args = 0..=1, require_equals = true)]
    bos: Option<Option<String>>,
    /// Give each document the end token, even if the model adds none; --eos=TOKEN names another
    #[arg(long, value_name = "TOKEN", num_args = 0..=1, require_equals = true)]
    eos: Option<Option<String>>,
    /// Leave out the start token that the model adds
    #[arg(long, conflicts_with = "bos")]
    no_bos: bool,
    /// Leave out the end token that the model adds
    #[arg(long, conflicts_with = "eos")]
    no_eos: bool,
}

impl MarkerFlags {
    /// The start and the end marker.
    pub fn markers(&self) -> [Option<Marker>; 2] {
        [(&self.bos, self.no_bos), (&self.eos, self.no_eos)].map(|(given, is_off)| match given {
            None => is_off.then_some(Marker::Omitted),
            Some(None) => Some(Marker::Own),
            Some(Some(token)) => Some(Marker::Token(token.clone())),
        })
    }
}

/// In `--eos X`, the word is an input. If `error` says that there is none, the result shows how to
/// give it as a token.
pub(super) fn explain_stray_word(error: Error, arguments: &[OsString]) -> Error {
    let (Error::InFile { path, .. }, Error::Io(cause)) = (&error, error.root_cause()) else {
        return error;
    };
    let is_missing = matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename);
    let stray = arguments.array_windows().find(|[flag, word]| {
        is_missing && (flag == "--bos" || flag == "--eos") && word == path.as_os_str()
    });
    match stray.map(|words| words.each_ref().map(|word| word.display())) {
        Some([flag, word]) => Error::InvalidArgument(format!(
            "{word} is no file; if it is the token for {flag}, write {flag}='{word}'"
        )),
        None => error,
    }
}
