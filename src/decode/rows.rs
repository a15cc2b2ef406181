//! Many rows of ids, on several threads.

use crate::error::Result;
use crate::sys::memory;
use crate::sys::threads::{pool, tasks};

/// Enough that threads finish at about one time, though rows differ in length.
const TASKS_PER_THREAD: usize = 16;

/// Applies `decode` to each row, on `threads` threads if there is enough to do.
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
    )?;
    Ok(all)
}
