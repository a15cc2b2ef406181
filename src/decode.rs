//! Ids to bytes and text.

use crate::batch::{ordered, plan, pool};
use crate::encode::Model;
use crate::error::{Error, Result};
use crate::simd::{Cpu, Simd, vectorized};
use crate::slices::{leading, leading_mut};
use crate::vocab::tokens::PADDING;
use crate::{interrupt, memory};

impl Model {
    /// Appends the bytes of `ids` to `out`.
    pub fn decode_into(&self, ids: &[u32], out: &mut Vec<u8>) -> Result<()> {
        // Each step is a loop of its own over a group, so that its cache misses overlap.
        const GROUP: usize = 256;
        let (offsets, bytes) = (&*self.tokens().offsets, &*self.tokens().bytes);
        let (cpu, mut spans) = (Cpu::fastest(), [[0; 2]; GROUP]);
        let mut gathered = [0; (GROUP + 1) * PADDING];
        for (first, ids) in (0..).step_by(GROUP).zip(ids.chunks(GROUP)) {
            interrupt::poll(size_of_val(ids))?;
            let spans = &mut spans[..ids.len()];
            for (&id, span) in ids.iter().zip(&mut *spans) {
                *span =
                    *offsets.get(id as usize..).and_then(<[u32]>::first_chunk).unwrap_or(&[0; 2]);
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
                    let token = self.token_bytes(id).ok_or(Error::UnknownId { id, position })?;
                    memory::extend(out, &gathered[..std::mem::take(&mut len)])?;
                    memory::extend(out, token)?;
                }
            }
            memory::extend(out, &gathered[..len])?;
        }
        Ok(())
    }

    pub fn decode_bytes(&self, ids: &[u32]) -> Result<Vec<u8>> {
        // This is a guess. If it cannot be had, the result may still fit.
        let mut bytes = memory::with_capacity(ids.len() * 5).unwrap_or_default();
        self.decode_into(ids, &mut bytes)?;
        Ok(bytes)
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        String::from_utf8(self.decode_bytes(ids)?).map_err(|error| {
            let mut end = 0;
            let position = ids.iter().position(|&id| {
                end += self.token_bytes(id).map_or(0, <[u8]>::len);
                end > error.utf8_error().valid_up_to()
            });
            Error::InvalidUtf8 { position: position.unwrap_or(0) }
        })
    }
}

/// Applies `decode` to each row, on `threads` threads if there is enough to do.
pub(crate) fn each_row<T: Send>(
    rows: &[&[u32]],
    threads: usize,
    decode: impl Fn(&[u32]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let total: usize = rows.iter().map(|row| row.len()).sum();
    let threads = if total < plan::PARALLEL_FROM { 1 } else { pool::thread_count(threads)? };
    let rows_per_task = rows.len().div_ceil(16 * threads).max(1);
    let mut all = memory::with_capacity(rows.len())?;
    ordered::run(
        (rows.len().div_ceil(rows_per_task), threads),
        |task, decoded: &mut Vec<T>| {
            memory::reserve(decoded, rows_per_task)?;
            let first = task * rows_per_task;
            for (index, row) in rows.iter().enumerate().skip(first).take(rows_per_task) {
                decoded.push(decode(row).map_err(|error| error.in_item(index))?);
            }
            Ok(())
        },
        |decoded| {
            all.append(decoded);
            Ok(())
        },
    )?;
    Ok(all)
}
