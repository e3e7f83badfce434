//! The CPU time and the memory of a real server, second by second and through its restarts.

use crate::engine::live::worker::cpu_meter::CpuMeter;
use crate::measure::ProcessUsage;
use crate::os::ProcessTree;
use crate::units::{Span, Time};
use crate::workload::Window;

pub(super) struct Usage {
    /// `None` while the server is down, and where its process is not known.
    pub tree: Option<ProcessTree>,
    /// Of the processes that restarts have killed.
    earlier_cpu: Span,
    pub cpu: CpuMeter,
    /// In the window so far.
    so_far: ProcessUsage,
    /// Whether its memory is added to that of other instances or services.
    pub is_a_part: bool,
}

impl Usage {
    pub fn new(window: Window, tree: Option<ProcessTree>) -> Self {
        let cpu = CpuMeter::new(window, tree.is_some());
        Self { tree, earlier_cpu: Span::ZERO, cpu, so_far: ProcessUsage::default(), is_a_part: false }
    }

    /// Returns each second of the window that has just ended: its index, its CPU time and the bytes of memory.
    pub fn read_if_due(&mut self, now: Time) -> Vec<(usize, Span, Option<u64>)> {
        let ended =
            self.cpu.read_if_due(now, || self.earlier_cpu + self.tree.as_mut().map_or(Span::ZERO, cpu_of));
        let reading = |(index, cpu)| {
            let memory_bytes = self.tree.as_ref().and_then(|tree| tree.memory_bytes(self.is_a_part));
            self.so_far.cpu = Some(self.so_far.cpu.unwrap_or_default() + cpu);
            self.so_far.memory_bytes = self.so_far.memory_bytes.max(memory_bytes);
            (index, cpu, memory_bytes)
        };
        ended.into_iter().map(reading).collect()
    }

    /// A run that was given up has no CPU time for its window.
    pub fn whole(&self) -> ProcessUsage {
        ProcessUsage { cpu: self.so_far.cpu.filter(|_| self.cpu.due == Time::NEVER), ..self.so_far }
    }

    /// Before the server is killed.
    pub fn take_last_reading(&mut self) {
        self.earlier_cpu += self.tree.take().as_mut().map_or(Span::ZERO, cpu_of);
    }

    /// The server goes on in a process that is not known.
    pub fn lose_sight(&mut self) {
        (self.tree, self.cpu.due, self.so_far.cpu) = (None, Time::NEVER, None);
    }

    /// Whether none of its processes was left at the last reading.
    pub fn is_gone(&self) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.members().next().is_none())
    }
}

fn cpu_of(tree: &mut ProcessTree) -> Span {
    tree.find_members();
    tree.cpu()
}
