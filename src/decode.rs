//! Ids to bytes and text.

use crate::batch::{ordered, plan, pool};
use crate::encode::Model;
use crate::error::{Error, Result};
use crate::simd::{Cpu, Simd, vectorized};
use crate::vocab::tokens::PADDING;

impl Model {
    /// Appends the bytes of `ids` to `out`.
    pub fn decode_into(&self, ids: &[u32], out: &mut Vec<u8>) -> Result<()> {
        // Spans are gathered for a group first, so that the misses on them overlap.
        const GROUP: usize = 256;
        let (offsets, bytes) = (&*self.tokens().offsets, &*self.tokens().bytes);
        let (cpu, mut spans) = (Cpu::fastest(), [(0, 0); GROUP]);
        for (first, ids) in (0..).step_by(GROUP).zip(ids.chunks(GROUP)) {
            for (&id, span) in ids.iter().zip(&mut spans) {
                let bounds = offsets.get(id as usize..).and_then(<[u32]>::first_chunk);
                *span = bounds.map_or((0, 0), |&[start, end]| (start, end - start));
            }
            vectorized!(cpu, |simd| {
                spans[..ids.len()]
                    .iter()
                    .for_each(|&(start, _)| simd.prefetch(&bytes[start as usize]));
            });
            let mut len = out.len();
            out.resize(len + ids.len() * PADDING, 0);
            for (position, (&id, &(start, count))) in (first..).zip(ids.iter().zip(&spans)) {
                let (start, count) = (start as usize, count as usize);
                if (1..=PADDING).contains(&count) {
                    out[len..len + PADDING].copy_from_slice(&bytes[start..start + PADDING]);
                    len += count;
                } else {
                    let token = self.token_bytes(id).ok_or(Error::UnknownId { id, position })?;
                    out.resize(out.len() + token.len(), 0);
                    out[len..len + token.len()].copy_from_slice(token);
                    len += token.len();
                }
            }
            out.truncate(len);
        }
        Ok(())
    }

    pub fn decode_bytes(&self, ids: &[u32]) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(ids.len() * 5 + ids.len().min(256) * PADDING);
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
    let mut all = Vec::with_capacity(rows.len());
    ordered::run(
        (rows.len().div_ceil(rows_per_task), threads),
        None,
        |task, decoded: &mut Vec<T>, _| {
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
