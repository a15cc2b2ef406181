//! Concatenates the bytes of many tokens. A short token is copied as its whole slot, and the excess
//! is overwritten by the next token or ignored.

use super::surface;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::model::lexicon::slots::SLOT_BYTES;
use crate::sys::simd::{Cpu, Simd, vectorized};
use crate::sys::slices::leading_mut;
use crate::sys::{interrupt, memory};

/// The number of tokens that are gathered on the stack before they are appended.
const GROUP: usize = 256;

/// A slot is prefetched this many ids before it is copied.
const AHEAD: usize = 32;

/// Appends the bytes of `ids` to `out`.
pub(super) fn append_bytes(engine: &Engine, ids: &[u32], out: &mut Vec<u8>) -> Result<()> {
    let slots = engine.tables.lexicon.slots.all();
    let mut gathered = [0; (GROUP + 1) * SLOT_BYTES];
    vectorized!(Cpu::fastest(), |simd| {
        let prefetch = |&id: &u32| simd.prefetch(slots.as_ptr().wrapping_add(id as usize));
        ids.iter().take(AHEAD).for_each(prefetch);
        for (first, group) in (0..).step_by(GROUP).zip(ids.chunks(GROUP)) {
            interrupt::poll(size_of_val(group))?;
            let mut len = 0;
            for (position, &id) in (first..).zip(group) {
                ids.get(position + AHEAD).into_iter().for_each(prefetch);
                if let Some(slot @ &[.., count @ 1..=u8::MAX]) = slots.get(id as usize) {
                    *leading_mut(&mut gathered[len % (GROUP * SLOT_BYTES)..]) = *slot;
                    len += usize::from(count);
                } else {
                    let token =
                        surface::in_text(engine, id).ok_or(Error::UnknownId { id, position })?;
                    memory::extend(out, &gathered[..std::mem::take(&mut len)])?;
                    memory::extend(out, token)?;
                }
            }
            memory::extend(out, &gathered[..len])?;
        }
        Ok(())
    })
}
