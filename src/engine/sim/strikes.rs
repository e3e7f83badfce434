//! How a test steps a simulation, and strikes a node in it.

use super::run::{Options, Run};
use super::shard::Shard;
use crate::engine::run_setup::RunSetup;
use crate::engine::station::{NodeFailure, Sink};
use crate::ids::NodeId;
use crate::measure::Measurements;
use crate::protocol::{Action, Observation};
use crate::registry::NodeFactory;
use crate::units::Time;

/// A run on this thread alone.
pub(crate) struct Simulation<'w>(Run<'w>, Shard);

impl<'w> Simulation<'w> {
    pub fn new(setup: &'w RunSetup<'w>, factory: &dyn NodeFactory) -> Result<Self, NodeFailure> {
        let run = Run::new(setup, Options::default());
        let shard = run.shard(0, factory)?;
        Ok(Self(run, shard))
    }

    pub fn step_to(&mut self, time: Time) {
        self.0.pipeline.open_until(time);
        self.0.pipeline.work(Some(&mut self.1)).unwrap();
    }

    pub fn is_present(&self, node: NodeId, now: Time) -> bool {
        self.1.stations[node.index()].is_present(now)
    }

    /// Makes a peer leave or crash, though the workload has it stay.
    pub fn strike(&mut self, time: Time, node: NodeId, crashes: bool) {
        self.step_to(time);
        let struck = self.1.visit(node, |station, sink| {
            if !crashes {
                return station.act(time, Action::Leave, sink);
            }
            station.crash(time);
            sink.observe(time, node, Observation::Crashed);
            Ok(())
        });
        struck.unwrap();
    }

    pub fn run_to_end(mut self) -> Measurements {
        self.step_to(Time::NEVER);
        let remains = self.0.pipeline.close(self.1);
        self.0.finish(vec![remains]).unwrap().unwrap().measurements
    }
}
