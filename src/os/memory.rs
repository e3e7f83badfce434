//! This process's memory, and what the machine has left.

use std::sync::LazyLock;

use nix::sys::resource::{UsageWho, getrusage};
use sysinfo::{MemoryRefreshKind, System};

use super::cgroup;
use super::native::platform;

/// A smaller process is not to blame for a full machine.
const LARGE_BYTES: u64 = 256 << 20;

/// The most that this process has held.
pub(crate) fn peak_memory_bytes() -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() as u64 * unit)
}

/// Whether this process is near its limit, or is large on a machine that would soon swap or end something.
pub(crate) fn is_out_of_memory() -> bool {
    static LIMIT: LazyLock<u64> =
        LazyLock::new(|| cgroup::memory_limit_bytes().unwrap_or(u64::MAX).min(read_memory().total_memory()));
    let own = peak_memory_bytes();
    if own > *LIMIT / 10 * 9 {
        return true;
    }
    if own < LARGE_BYTES.max(*LIMIT / 10) {
        return false;
    }
    let system = read_memory();
    system.available_memory() < system.total_memory() / 50
}

fn read_memory() -> System {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system
}

/// Its proportional set size.
pub(crate) fn pss_bytes(process: u32) -> Option<u64> {
    let rollup = platform().read_statistics(&format!("{process}/smaps_rollup"))?;
    let kilobytes = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<u64>().ok()? * 1024)
}
