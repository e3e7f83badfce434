//! This process's memory, and what the machine has left.

use nix::sys::resource::{UsageWho, getrusage};
use sysinfo::{MemoryRefreshKind, System};

use super::native::platform;

/// The most that this process has held.
pub(crate) fn peak_memory_bytes() -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() as u64 * unit)
}

/// Whether this process is large, and the machine would soon swap or end something.
pub(crate) fn is_out_of_memory() -> bool {
    let (own, mut system) = (peak_memory_bytes(), System::new());
    if own < 256 << 20 {
        return false;
    }
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let limit = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    own > limit / 10 * 9 || own > limit / 10 && system.available_memory() < system.total_memory() / 50
}

/// Its proportional set size.
pub(crate) fn pss_bytes(process: u32) -> Option<u64> {
    let rollup = platform().read_statistics(&format!("{process}/smaps_rollup"))?;
    let kilobytes = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<u64>().ok()? * 1024)
}
