//! How a test steps a simulation, and strikes a node in it.

use std::sync::atomic::AtomicBool;

use super::Simulation;
use crate::engine::station::Sink;
use crate::ids::NodeId;
use crate::measure::Measurements;
use crate::protocol::{Action, Observation};
use crate::units::Time;

impl Simulation<'_> {
    pub fn step_to(&mut self, time: Time) {
        self.run_until(time, &AtomicBool::new(false)).unwrap();
    }

    pub fn is_present(&self, node: NodeId, now: Time) -> bool {
        self.stations[node.index()].is_present(now)
    }

    /// Makes a peer leave or crash, though the workload has it stay.
    pub fn strike(&mut self, time: Time, node: NodeId, crashes: bool) {
        self.step_to(time);
        if crashes {
            self.stations[node.index()].crash(time);
            self.surroundings.observe(time, node, Observation::Crashed);
        } else {
            self.visit(node, |station, surroundings| station.act(time, Action::Leave, surroundings)).unwrap();
        }
    }

    pub fn run_to_end(mut self) -> Measurements {
        self.step_to(Time::NEVER);
        self.finish().unwrap().measurements
    }
}
