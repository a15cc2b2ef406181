//! `corebpe cache`

use std::io::Write;

use clap::Args;
use indicatif::HumanBytes;

use super::standard_output::Out;
use super::terminal;
use crate::engine::table_cache::CacheFolder;
use crate::{Error, Result};

const ABOUT: &str = "\
A tokenizer that is not bundled is compiled once, and kept in this folder. Set COREBPE_CACHE_DIR to
another folder to move it, or to `off` to keep nothing.";

/// Show or clear the cache of compiled tokenizers
#[derive(Args)]
#[command(after_help = ABOUT)]
pub(super) struct CacheCommand {
    /// Remove the cached files; running programs are not disturbed
    #[arg(long)]
    clear: bool,
}

impl CacheCommand {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let Some(folder) = CacheFolder::current() else {
            let variable = CacheFolder::VARIABLE;
            return Ok(writeln!(out, "The cache is off. Set {variable} to a folder to use it.")?);
        };
        let cleared = if self.clear { folder.clear() } else { Ok(()) };
        let usage = cleared.and_then(|()| folder.usage());
        let usage = usage.map_err(|cause| Error::Io(cause).in_file(folder.path()))?;
        writeln!(out, "folder      {}", terminal::escaped(&folder.path().to_string_lossy(), &[]))?;
        writeln!(out, "tokenizers  {}", usage.tokenizers)?;
        let (size, limit) = (HumanBytes(usage.bytes), HumanBytes(CacheFolder::LIMIT));
        Ok(writeln!(out, "size        {size} of {limit}")?)
    }
}
