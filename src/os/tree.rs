//! A process's descendants, and what they use.

use rustc_hash::FxHashMap;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::units::Span;

pub(crate) struct ProcessTree {
    system: System,
    root: Pid,
    has_root: bool,
    members: Vec<Pid>,
    cpu_ms: FxHashMap<Pid, u64>,
}

impl ProcessTree {
    pub fn below(root: u32) -> Self {
        Self::new(root, false)
    }

    /// The process itself too.
    pub fn of(root: u32) -> Self {
        Self::new(root, true)
    }

    fn new(root: u32, has_root: bool) -> Self {
        let (system, root) = (System::new(), Pid::from_u32(root));
        let mut tree = Self { system, root, has_root, members: Vec::new(), cpu_ms: FxHashMap::default() };
        tree.find_members();
        tree
    }

    /// It reads every process of the host.
    pub fn find_members(&mut self) {
        let wanted = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let processes = self.system.processes();
        let (mut found, mut searched) = (vec![self.root], 0);
        while let Some(&parent) = found.get(searched) {
            found.extend(processes.values().filter(|it| it.parent() == Some(parent)).map(|it| it.pid()));
            searched += 1;
        }
        found.drain(..usize::from(!self.has_root));
        found.retain(|id| processes.get(id).is_some_and(|it| it.status() != ProcessStatus::Zombie));
        self.members = found;
    }

    /// Those that were alive when it last looked.
    pub fn members(&self) -> impl Iterator<Item = u32> {
        self.members.iter().map(|id| id.as_u32())
    }

    /// Since they started. One that has ended counts as far as it was last seen.
    pub fn cpu(&mut self) -> Span {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&self.members), true, wanted);
        let alive = self.members.iter().filter_map(|id| self.system.process(*id));
        self.cpu_ms.extend(alive.map(|process| (process.pid(), process.accumulated_cpu_time())));
        Span::from_millis(self.cpu_ms.values().sum())
    }

    /// Resident, when their CPU time was last read. A page that several share counts for each.
    pub fn memory_bytes(&self) -> u64 {
        self.members.iter().filter_map(|id| self.system.process(*id)).map(|it| it.memory()).sum()
    }
}
