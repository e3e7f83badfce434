//! A description of a machine that took part.

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Machine {
    /// As the cluster file has it, or `local`.
    pub name: String,
    pub system: String,
    pub cpu: String,
    pub cores: usize,
    pub memory_bytes: u64,
}

impl Machine {
    pub fn this_one(name: &str) -> Self {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted);
        Self {
            name: name.into(),
            system: System::long_os_version().unwrap_or_else(|| std::env::consts::OS.into()),
            cpu: system.cpus().first().map_or(std::env::consts::ARCH, |cpu| cpu.brand().trim()).into(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory_bytes: system.total_memory(),
        }
    }
}
