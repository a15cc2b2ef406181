//! Decodes many rows of ids on several threads. The results are in the order of the rows.

use crate::error::Result;
use crate::sys::memory;
use crate::sys::threads::{pool, tasks};

/// Rows differ in length. With this many tasks each, the threads still finish at about the same
/// time.
const TASKS_PER_THREAD: usize = 16;

/// Applies `decode` to each row, on up to `threads` threads. A small batch stays on one thread.
pub(super) fn each_row<T: Send>(
    rows: impl IntoIterator<Item: AsRef<[u32]>>,
    threads: usize,
    decode: impl Fn(&[u32]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut held = Vec::new();
    rows.into_iter().try_for_each(|row| memory::push(&mut held, row))?;
    let rows: Vec<&[u32]> = memory::collect(held.iter().map(AsRef::as_ref))?;
    let total: usize = rows.iter().map(|row| row.len()).sum();
    let threads = if total < pool::PARALLEL_FROM { 1 } else { pool::thread_count(threads)? };
    let rows_per_task = rows.len().div_ceil(TASKS_PER_THREAD * threads).max(1);
    let mut all = memory::with_capacity(rows.len())?;
    tasks::run(
        rows.len().div_ceil(rows_per_task),
        threads,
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
        |_, ()| {},
    )?;
    Ok(all)
}
