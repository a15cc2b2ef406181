//! `corebpe list`

use std::io::Write;

use super::arguments::DEFAULT_ENCODING;
use super::standard_output::Out;
use crate::{CoreBPE, Result};

pub(super) fn run(out: &mut Out) -> Result<()> {
    for name in CoreBPE::names() {
        let bpe = CoreBPE::from_name(name)?;
        let (ids, special) = (bpe.max_token_id() + 1, bpe.special_tokens().count());
        let default = if name == DEFAULT_ENCODING { "  (default)" } else { "" };
        writeln!(out, "{name:<14}{ids:>7} ids{special:>6} special{default}")?;
    }
    Ok(())
}
