//! The memory that a cache may take beyond its free size. A thread earns it by encoding text, so a
//! short-lived worker stays small. All the threads of a process share one bound.

use crate::sys::per_process::PerProcess;

/// A byte of memory is earned by this many bytes of text.
const TEXT_PER_BYTE: u64 = 2;

/// The most that a process's caches take beyond their free sizes: 16 MiB each for 64 threads.
const PROCESS_BYTES: usize = 1 << 30;

/// How much of [`PROCESS_BYTES`] is taken. A forked child starts again from zero, since it does not
/// use the caches of its parent's other threads.
static TAKEN: PerProcess<usize> = PerProcess::new();

pub(super) struct Allowance {
    text_bytes: u64,
    taken: usize,
    taken_by_all: &'static PerProcess<usize>,
}

impl Allowance {
    pub fn new() -> Self {
        Self { text_bytes: 0, taken: 0, taken_by_all: &TAKEN }
    }

    #[inline]
    pub fn earn(&mut self, text_bytes: usize) {
        self.text_bytes += text_bytes as u64;
    }

    /// Takes `bytes` more if they are earned and the process has them. Returns whether it did.
    pub fn take(&mut self, bytes: usize) -> bool {
        if (self.taken + bytes) as u64 > self.text_bytes / TEXT_PER_BYTE {
            return false;
        }
        let mut by_process = self.taken_by_all.lock();
        let is_left = *by_process + bytes <= PROCESS_BYTES;
        if is_left {
            *by_process += bytes;
            self.taken += bytes;
        }
        is_left
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        if self.taken > 0 {
            let mut by_process = self.taken_by_all.lock();
            *by_process = by_process.saturating_sub(self.taken);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_share_one_bound_and_give_back_what_they_took() {
        static TAKEN: PerProcess<usize> = PerProcess::new();
        let rich = || Allowance { text_bytes: 1 << 40, taken: 0, taken_by_all: &TAKEN };
        let mut threads = [(); 65].map(|()| rich());
        let granted = threads.each_mut().map(|thread| thread.take(16 << 20));
        assert_eq!(granted.iter().position(|is_granted| !is_granted), Some(64));
        threads[0] = rich();
        assert!(threads[64].take(16 << 20) && !threads[0].take(1));
    }
}
