//! A process's share of the cores, which is its number of threads unless a call asks for another.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Result, refused};

/// The other processes that want the machine's cores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    /// None are known.
    Alone,
    /// As many as a launcher such as `torchrun` says, if one started this process.
    AsLaunched,
    /// This process is one worker of a pool, which has one for each core.
    Workers,
}

/// `variable` reads the environment. `COREBPE_NUM_THREADS` decides, if it is set.
pub fn default_threads(
    variable: impl Fn(&str) -> Option<OsString>,
    company: Company,
) -> Result<usize> {
    let number = |name: &str| {
        let Some(value) = variable(name) else { return Ok(None) };
        match value.to_string_lossy().trim() {
            "" => Ok(None),
            digits => digits
                .parse()
                .ok()
                .filter(|&number: &usize| number > 0)
                .map(Some)
                .ok_or_else(|| {
                    refused(format!(
                        "{name} is {value:?}; set it to a whole number of 1 or more, or unset it"
                    ))
                }),
        }
    };
    Ok(match (number("COREBPE_NUM_THREADS")?, company) {
        (Some(threads), _) => threads,
        (None, Company::Alone) => cores(),
        (None, Company::AsLaunched) => (cores() / number("LOCAL_WORLD_SIZE")?.unwrap_or(1)).max(1),
        (None, Company::Workers) => 1,
    })
}

/// The number of usable cores. Finding a container's quota reads several files, so the answer is kept
/// for as long as the affinity mask has the same size.
fn cores() -> usize {
    /// The size of the mask in the upper half, and the answer in the lower.
    static KNOWN: AtomicU64 = AtomicU64::new(0);
    #[cfg(target_os = "linux")]
    let allowed = rustix::thread::sched_getaffinity(None).map_or(0, |mask| u64::from(mask.count()));
    #[cfg(not(target_os = "linux"))]
    let allowed = 0;
    let known = KNOWN.load(Relaxed);
    if known != 0 && known >> u32::BITS == allowed {
        return known as u32 as usize;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    KNOWN.store(allowed << u32::BITS | cores as u64, Relaxed);
    cores
}
