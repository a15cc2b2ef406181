//! Concatenates the bytes of many tokens. A short token is copied as a fixed [`PADDING`] bytes, and
//! the excess is overwritten by the next token or ignored.

use super::surface;
use crate::definition::tokens::PADDING;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::sys::simd::{Cpu, Simd, vectorized};
use crate::sys::slices::{leading, leading_mut};
use crate::sys::{interrupt, memory};

/// Appends the bytes of `ids` to `out`.
pub(super) fn append_bytes(engine: &Engine, ids: &[u32], out: &mut Vec<u8>) -> Result<()> {
    // Ids are decoded in groups. Each step is a separate loop over the group, so that the CPU can
    // overlap its cache misses.
    const GROUP: usize = 256;
    let (offsets, bytes) = (&*engine.tokens().offsets, &*engine.tokens().bytes);
    let (cpu, mut spans) = (Cpu::fastest(), [[0; 2]; GROUP]);
    let mut gathered = [0; (GROUP + 1) * PADDING];
    for (first, ids) in (0..).step_by(GROUP).zip(ids.chunks(GROUP)) {
        interrupt::poll(size_of_val(ids))?;
        let spans = &mut spans[..ids.len()];
        for (&id, span) in ids.iter().zip(&mut *spans) {
            *span = *offsets.get(id as usize..).and_then(<[u32]>::first_chunk).unwrap_or(&[0; 2]);
        }
        vectorized!(cpu, |simd| {
            spans.iter().for_each(|&[start, _]| simd.prefetch(&bytes[start as usize]));
        });
        let mut len = 0;
        for (position, &[start, end]) in spans.iter().enumerate() {
            let count = (end - start) as usize;
            if (1..=PADDING).contains(&count) {
                let token: &[u8; PADDING] = leading(&bytes[start as usize..]);
                *leading_mut(&mut gathered[len % (GROUP * PADDING)..]) = *token;
                len += count;
            } else {
                let (id, position) = (ids[position], first + position);
                let token =
                    surface::in_text(engine, id).ok_or(Error::UnknownId { id, position })?;
                memory::extend(out, &gathered[..std::mem::take(&mut len)])?;
                memory::extend(out, token)?;
            }
        }
        memory::extend(out, &gathered[..len])?;
    }
    Ok(())
}
