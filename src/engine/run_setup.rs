//! One run, ready for either engine.

use super::station::{NodeFailure, StationSpec};
use crate::experiment::Scenario;
use crate::ids::NodeId;
use crate::measure::{FrameTimes, Referee};
use crate::network::Network;
use crate::targets::BackOff;
use crate::units::{Span, Time};
use crate::workload::Workload;

/// The world and the network of one repeat of one point.
pub(crate) struct RunSetup<'s> {
    pub scenario: &'s Scenario,
    pub repeat: u32,
    pub workload: Workload,
    pub network: Network,
    /// Where a server owns the movement, the workload only says where bots steer, and this is the true world.
    told: Option<Workload>,
}

impl<'s> RunSetup<'s> {
    pub fn new(scenario: &'s Scenario, repeat: u32) -> Self {
        let workload = scenario.workload(repeat);
        let is_told = scenario.subject.target().is_some_and(|target| target.settings.server_has_authority());
        let told = is_told.then(|| scenario.workload(repeat).moved_by_the_server());
        Self { scenario, repeat, network: scenario.network(&workload), workload, told }
    }

    pub fn true_world(&self) -> &Workload {
        self.told.as_ref().unwrap_or(&self.workload)
    }

    /// Only a point's first repeat is pictured.
    pub fn referee(&self) -> Referee<'_> {
        let (Self { scenario, network, .. }, workload) = (self, self.true_world());
        let mut referee = Referee::new(workload, network, scenario.subject.metrics(), self.repeat == 0);
        referee.drawn_server_site =
            scenario.sites.as_ref().and_then(|sites| sites.drawn_for_server(workload.seed));
        let Some(target) = scenario.subject.target() else { return referee };
        let settings = &scenario.settings.network;
        let is_alike = settings.longest_access() == Span::ZERO
            && scenario.sites.is_none()
            && !network.topology.loses_any();
        referee.watching_target(
            target.settings.transport.is_stream() && is_alike && settings.jitter == Span::ZERO,
            target.settings.reconnect.0.map(BackOff::longest_wait),
        )
    }

    pub fn station(&self, id: NodeId, is_pictured: bool) -> StationSpec {
        let workload = &self.workload;
        let setup = workload.setup(id);
        let crash =
            (id != NodeId::SERVER).then(|| workload.peer(id).session).filter(|session| session.crashes);
        StationSpec {
            link: self.network.link(id),
            setup,
            window: workload.window,
            seed: workload.seed,
            nodes: workload.nodes(),
            crashes_at: crash.map_or(Time::NEVER, |session| session.departure),
            heals: workload.has_objects(),
            frame_times: is_pictured.then(|| FrameTimes::of(workload)),
        }
    }

    /// Says what failed the run, with all that is needed to see it again.
    pub fn blame(&self, failure: &NodeFailure) -> String {
        let (scheme, seed) = (self.scenario.subject.name(), self.scenario.settings.seed);
        format!("in scheme {scheme}, {failure} (seed {seed}, repeat {})", self.repeat)
    }
}
