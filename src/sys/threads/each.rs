//! Applies a function to each item of a batch, on several threads. The results keep the items' order.

use super::{pool, tasks};
use crate::error::Result;
use crate::sys::{interrupt, memory};

/// Items differ in size. With this many tasks each, the threads still finish at about the same time.
const TASKS_PER_THREAD: usize = 16;

/// Uses up to `threads` threads, or just this one if the items' `size`s add up to little. An error
/// gives the index of the first item that failed.
pub fn map<Item: Sync, T: Send>(
    items: &[Item],
    size: impl Fn(&Item) -> usize,
    threads: usize,
    work: impl Fn(&Item) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let is_small = items.iter().map(size).sum::<usize>() < pool::PARALLEL_FROM;
    let threads = if is_small { 1 } else { pool::thread_count(threads)? };
    let items_per_task = items.len().div_ceil(TASKS_PER_THREAD * threads).max(1);
    let mut all = memory::with_capacity(items.len())?;
    tasks::run(
        items.len().div_ceil(items_per_task),
        threads,
        |task, results: &mut Vec<T>| {
            memory::reserve(results, items_per_task)?;
            let first = task * items_per_task;
            for (index, item) in items.iter().enumerate().skip(first).take(items_per_task) {
                interrupt::poll_at(index)?;
                results.push(work(item).map_err(|error| error.in_item(index))?);
            }
            Ok(())
        },
        |results| {
            all.append(results);
            Ok(())
        },
        |_, ()| {},
    )?;
    Ok(all)
}
