//! One run, ready for either engine.

use super::station::{Fault, StationSpec};
use crate::experiment::Scenario;
use crate::ids::NodeId;
use crate::measure::{FrameTimes, Referee, TargetPath};
use crate::network::Network;
use crate::targets::Transport;
use crate::units::{Span, Time};
use crate::workload::Workload;

/// The world and the network of one repeat of one point.
pub(crate) struct RunSetup<'s> {
    pub scenario: &'s Scenario,
    pub repeat: u32,
    pub workload: Workload,
    pub network: Network,
}

impl<'s> RunSetup<'s> {
    pub fn new(scenario: &'s Scenario, repeat: u32) -> Self {
        Self { scenario, repeat, workload: scenario.workload(repeat), network: scenario.network(repeat) }
    }

    /// Only a point's first repeat is pictured.
    pub fn referee(&self) -> Referee<'_> {
        let (scenario, longest_delay) = (self.scenario, self.network.longest_delay());
        let referee =
            Referee::new(&self.workload, scenario.scheme.metrics(), longest_delay, self.repeat == 0);
        let Some(target) = scenario.target() else { return referee };
        let network = &scenario.settings.network;
        let has_one_delay = network.jitter == Span::ZERO && scenario.matrix.is_none();
        referee.watching_target(TargetPath {
            longest_round_trip: longest_delay * 2,
            loss_pct: network.loss_pct,
            is_tcp_with_one_delay: target.settings.transport == Transport::Tcp && has_one_delay,
        })
    }

    pub fn station(&self, id: NodeId, referee: &Referee<'_>) -> StationSpec {
        let workload = &self.workload;
        let setup = workload.setup(id);
        let crash =
            (id != NodeId::SERVER).then(|| workload.peer(id).session).filter(|session| session.crashes);
        StationSpec {
            link: self.network.link(&setup),
            setup,
            window: workload.window,
            seed: workload.seed,
            nodes: workload.nodes(),
            crashes_at: crash.map_or(Time::NEVER, |session| session.departure),
            frame_times: referee.wants_shapes_of(id).then(|| FrameTimes::of(workload)),
        }
    }

    /// Says what failed the run, with all that is needed to see it again.
    pub fn blame(&self, fault: &Fault) -> String {
        let (scheme, seed) = (self.scenario.scheme.name(), self.scenario.settings.seed);
        format!("in scheme {scheme}, {fault} (seed {seed}, repeat {})", self.repeat)
    }
}
