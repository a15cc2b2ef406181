//! Finds the tokenizer that `--encoding` names.

use std::path::Path;

use super::terminal;
use crate::{CoreBPE, Located, Result};

pub(super) fn load(encoding: &Path) -> Result<CoreBPE> {
    find(encoding)?.load()
}

pub(super) fn find(encoding: &Path) -> Result<Located> {
    let located = Located::find(encoding)?;
    for warning in located.warnings() {
        terminal::say(format_args!("corebpe: warning: {warning}"));
    }
    Ok(located)
}
