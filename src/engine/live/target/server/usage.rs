//! The CPU time and the memory of a real server, second by second and through its restarts.

use crate::engine::live::worker::cpu_meter::CpuMeter;
use crate::os::ProcessTree;
use crate::units::{Span, Time};
use crate::workload::Window;

pub(super) struct Usage {
    /// `None` while the server is down, and where its process is not known.
    pub tree: Option<ProcessTree>,
    /// Of the processes that restarts have killed.
    earlier_cpu: Span,
    pub cpu: CpuMeter,
    memory_bytes: Vec<Option<u64>>,
}

impl Usage {
    pub fn new(window: Window, tree: Option<ProcessTree>) -> Self {
        let cpu = CpuMeter::new(window, tree.is_some());
        Self { tree, earlier_cpu: Span::ZERO, cpu, memory_bytes: Vec::new() }
    }

    pub fn read_if_due(&mut self, now: Time) {
        self.cpu.read_if_due(now, || {
            let time = self.tree.as_mut().map_or(Span::ZERO, cpu_of);
            let living = self.tree.as_ref().filter(|tree| tree.members().next().is_some());
            self.memory_bytes.push(living.map(ProcessTree::memory_bytes));
            self.earlier_cpu + time
        });
    }

    /// Before the server is killed.
    pub fn take_last_reading(&mut self) {
        self.earlier_cpu += self.tree.take().as_mut().map_or(Span::ZERO, cpu_of);
    }

    /// The server goes on in a process that is not known.
    pub fn lose_sight(&mut self) {
        (self.tree, self.cpu.due) = (None, Time::NEVER);
    }

    /// Whether none of its processes was left at the last reading.
    pub fn is_gone(&self) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.members().next().is_none())
    }

    /// After each second of the window.
    pub fn memory_bytes(&self) -> Vec<Option<u64>> {
        self.memory_bytes.iter().skip(1).copied().collect()
    }
}

fn cpu_of(tree: &mut ProcessTree) -> Span {
    tree.find_members();
    tree.cpu()
}
