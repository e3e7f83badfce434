//! A process's descendants, and what they use.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::{platform, pss_bytes, socket_table};
use crate::units::Span;

pub(crate) struct ProcessTree {
    system: System,
    root: Pid,
    has_root: bool,
    members: Vec<Pid>,
    /// Each process's own time, as it was last seen.
    cpu_ms: FxHashMap<Pid, u64>,
    /// The most that the living have had, together with the children that they have waited for.
    with_children_ms: u64,
    cpu: Span,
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
        let mut tree = Self {
            system,
            root,
            has_root,
            members: Vec::new(),
            cpu_ms: FxHashMap::default(),
            with_children_ms: 0,
            cpu: Span::ZERO,
        };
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

    /// Since they started. The kernel hands a process's time to the parent that waits for it, so even one that was never
    /// seen counts. One that no parent waits for counts as far as it was seen.
    pub fn cpu(&mut self) -> Span {
        // In the other order, one that ends between the two readings would count twice.
        let parents = self.members.iter().chain((!self.has_root).then_some(&self.root));
        let mut with_children_ms: u64 = parents.filter_map(|id| cpu_ms_of_children(*id)).sum();
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&self.members), true, wanted);
        let mut seen_ms = 0;
        for process in self.members.iter().filter_map(|id| self.system.process(*id)) {
            let own = process.accumulated_cpu_time();
            seen_ms += own.saturating_sub(self.cpu_ms.insert(process.pid(), own).unwrap_or(0));
            with_children_ms += own;
        }
        self.cpu += Span::from_millis(seen_ms.max(with_children_ms.saturating_sub(self.with_children_ms)));
        self.with_children_ms = self.with_children_ms.max(with_children_ms);
        self.cpu
    }

    /// What is resident. A page that several of them share counts once, and where the system cannot tell that there is no figure.
    /// Where it `is_a_part` of a sum, so does a page that it shares with the other parts.
    pub fn memory_bytes(&self, is_a_part: bool) -> Option<u64> {
        match &self.members[..] {
            // Finding the shared pages holds a large process up.
            [only] if !is_a_part => Some(self.system.process(*only)?.memory()),
            all => all.iter().filter_map(|id| pss_bytes(id.as_u32())).reduce(|a, b| a + b),
        }
    }

    /// Whether any has a TCP or UDP socket. `None` where none is left, or the system cannot tell.
    pub fn uses_the_network(&mut self) -> Option<bool> {
        self.find_members();
        let rows = socket_table("tcp")?.into_iter().chain(socket_table("udp")?);
        let sockets = FxHashSet::from_iter(rows.map(|row| PathBuf::from(format!("socket:[{}]", row.inode))));
        for id in self.members() {
            let mut files = std::fs::read_dir(format!("/proc/{id}/fd")).ok()?.flatten();
            if files.any(|file| std::fs::read_link(file.path()).map_or(true, |it| sockets.contains(&it))) {
                return Some(true);
            }
        }
        self.members.first().map(|_| false)
    }
}

/// Of those that it has waited for.
fn cpu_ms_of_children(process: Pid) -> Option<u64> {
    const MS_PER_TICK: u64 = 10;
    let stat = platform().read_statistics(&format!("{process}/stat"))?;
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(13).take(2);
    Some(times.flat_map(str::parse::<u64>).sum::<u64>() * MS_PER_TICK)
}
