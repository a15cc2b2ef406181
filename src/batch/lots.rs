//! Takes texts from an iterator in groups, called lots. A lot is large enough to keep many threads
//! busy, and only one lot is in memory at a time.

use super::plan::TEXT_OVERHEAD;
use crate::error::{Error, Result};
use crate::sys::memory;
use crate::text::Text;

const LOT_BYTES: usize = 16 << 20;

/// Calls `visit` on each lot, in order. If a text fails, the error gives its index in the whole
/// iterator, not in its lot.
pub(crate) fn for_each_lot(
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
