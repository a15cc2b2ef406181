//! Takes texts from an iterator in lots, each large enough to keep many threads busy.

use super::plan::TEXT_OVERHEAD;
use crate::error::{Error, Result};
use crate::sys::memory;
use crate::text::Text;

const LOT_BYTES: usize = 16 << 20;

/// Visits the lots in order. An error in an item gets that item's index among all the texts.
pub(super) fn for_each_lot(
    texts: impl IntoIterator<Item: AsRef<str>>,
    mut visit: impl FnMut(&[Text<'_>]) -> Result<()>,
) -> Result<()> {
    let (mut texts, mut lot, mut done) = (texts.into_iter().fuse(), Vec::new(), 0);
    loop {
        let mut bytes = 0;
        while bytes < LOT_BYTES
            && let Some(text) = texts.next()
        {
            bytes += text.as_ref().len() + TEXT_OVERHEAD;
            memory::push(&mut lot, text)?;
        }
        if lot.is_empty() {
            return Ok(());
        }
        visit(&memory::collect(lot.iter().map(Text::from))?).map_err(|error| match error {
            Error::InItem { index, cause } => Error::InItem { index: done + index, cause },
            other => other,
        })?;
        done += lot.drain(..).len();
    }
}
