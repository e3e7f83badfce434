//! The discrete-event simulator. Its events have a total order, so a run depends on its seed alone.

mod event_queue;
#[cfg(test)]
mod strikes;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use self::event_queue::{EventQueue, InFlight};
use super::Stopped;
use super::run_setup::RunSetup;
use super::station::{Fault, Sink, Station};
use crate::experiment::Scenario;
use crate::ids::NodeId;
use crate::measure::{Referee, RunOutput};
use crate::os::OneCore;
use crate::protocol::{Datagram, Observation, updates_in};
use crate::registry::{NodeFactory, SchemeSpec};
use crate::units::Time;
use crate::workload::{ScheduledAction, Timeline};

/// With no delay, nodes that answer each other for ever would never let time pass.
const MAX_ARRIVALS_PER_INSTANT: u32 = 10_000_000;

/// About 4 GB. Messages that multiply would otherwise take all memory, and the sweep with it.
const MAX_UNDER_WAY: usize = 50_000_000;

/// Stations are read this many at a time ahead of their turn, so that their cache misses overlap.
const LOOKAHEAD: usize = 32;

/// Simulates one repeat of one point, unless `interrupted` is set meanwhile.
pub(crate) fn simulate(
    scenario: &Scenario,
    repeat: u32,
    interrupted: &AtomicBool,
) -> Result<RunOutput, Stopped> {
    simulate_within(MAX_UNDER_WAY, scenario, repeat, interrupted)
}

/// The same, for a run that fails with over `most_under_way` datagrams queued or in flight.
pub(crate) fn simulate_within(
    most_under_way: usize,
    scenario: &Scenario,
    repeat: u32,
    interrupted: &AtomicBool,
) -> Result<RunOutput, Stopped> {
    let setup = RunSetup::new(scenario, repeat);
    // A program and the simulator take turns, and waking another core for each turn can take a third of the time.
    let _core = matches!(scenario.scheme.spec(), SchemeSpec::Program(_)).then(OneCore::take);
    let run = || {
        let factory = scenario.scheme.clone().start(&setup.workload.constants);
        let factory = factory.map_err(|reason| Fault::at_start(NodeId::SERVER, &reason))?;
        let mut simulation = Simulation { most_under_way, ..Simulation::new(&setup, &*factory)? };
        simulation.run_until(Time::NEVER, interrupted)?;
        if interrupted.load(Ordering::Relaxed) && simulation.end.is_none() {
            Ok(None)
        } else {
            simulation.finish().map(Some)
        }
    };
    run().map_err(|fault| Stopped::Failed(setup.blame(&fault)))?.ok_or(Stopped::Interrupted)
}

/// Everything outside the stations.
struct Surroundings<'w> {
    in_flight: EventQueue<InFlight>,
    referee: Referee<'w>,
}

impl Sink for Surroundings<'_> {
    #[inline]
    fn send(&mut self, from: NodeId, due: Time, datagram: Datagram<'_>) {
        self.in_flight.push(due, InFlight::new(from, datagram));
    }

    #[inline]
    fn observe(&mut self, now: Time, node: NodeId, observation: Observation) {
        self.referee.on_observation(now, node, observation);
    }
}

pub(crate) struct Simulation<'w> {
    timeline: Timeline<'w>,
    /// The next few from the timeline.
    actions: VecDeque<ScheduledAction>,
    /// No run goes on past this.
    latest_end: Time,
    /// Once the referee has called it.
    end: Option<Time>,
    stations: Vec<Station>,
    surroundings: Surroundings<'w>,
    wake_ups: EventQueue<NodeId>,
    most_under_way: usize,
}

impl<'w> Simulation<'w> {
    pub fn new(setup: &'w RunSetup<'_>, factory: &dyn NodeFactory) -> Result<Self, Fault> {
        let referee = setup.referee();
        let station = |index| {
            Station::new(factory, setup.station(NodeId::from_index(index), &referee), &setup.network.topology)
        };
        let stations = (0..setup.workload.nodes()).map(station).collect::<Result<_, _>>()?;
        Ok(Self {
            timeline: Timeline::new(&setup.workload),
            actions: VecDeque::new(),
            latest_end: setup.workload.ends(),
            end: None,
            stations,
            surroundings: Surroundings { in_flight: EventQueue::default(), referee },
            wake_ups: EventQueue::default(),
            most_under_way: MAX_UNDER_WAY,
        })
    }

    /// Does all that is due before `until`, unless the run ends first or is interrupted. At one instant, actions come
    /// first, then arrivals, then timers; each kind in the order of its scheduling.
    fn run_until(&mut self, until: Time, interrupted: &AtomicBool) -> Result<(), Fault> {
        let mut arrivals = 0usize;
        let (mut instant, mut arrivals_this_instant) = (Time::START, 0);
        loop {
            if self.actions.is_empty() {
                self.take_actions();
            }
            let action_due = self.actions.front().map_or(Time::NEVER, |scheduled| scheduled.time);
            let now = action_due.min(self.surroundings.in_flight.due()).min(self.wake_ups.due());
            if self.surroundings.referee.is_done(now) {
                self.end = Some(now.min(self.latest_end));
                return Ok(());
            }
            if now >= until || interrupted.load(Ordering::Relaxed) {
                return Ok(());
            }
            if action_due == now
                && let Some(scheduled) = self.actions.pop_front()
            {
                self.surroundings.referee.on_action(&scheduled);
                self.visit(scheduled.node, |station, surroundings| {
                    station.act(now, scheduled.action, surroundings)
                })?;
            } else if let Some(datagram) = self.surroundings.in_flight.pop_due(now) {
                let arrival = datagram.arrival();
                arrivals += 1;
                if arrivals.is_multiple_of(LOOKAHEAD) {
                    self.look_ahead(arrival.from)?;
                }
                arrivals_this_instant = if now == instant { arrivals_this_instant + 1 } else { 0 };
                instant = now;
                if arrivals_this_instant > MAX_ARRIVALS_PER_INSTANT {
                    return Err(Fault {
                        node: arrival.from,
                        what: "keeps sending at one instant, so time cannot pass".into(),
                    });
                }
                self.visit(datagram.receiver(), |station, surroundings| {
                    station.receive(now, arrival, surroundings)
                })?;
            } else if let Some(node) = self.wake_ups.pop_due(now) {
                self.visit(node, |station, surroundings| station.wake(now, surroundings))?;
            }
        }
    }

    fn take_actions(&mut self) {
        self.actions.extend(self.timeline.by_ref().take(LOOKAHEAD));
        for station in self.actions.iter().map(|scheduled| &self.stations[scheduled.node.index()]) {
            station.warm();
            station.warm_link();
        }
    }

    fn look_ahead(&self, sender: NodeId) -> Result<(), Fault> {
        if self.surroundings.in_flight.len() > self.most_under_way {
            return Err(self.flooded_by(sender));
        }
        for next in self.surroundings.in_flight.upcoming().take(LOOKAHEAD) {
            self.stations[next.receiver().index()].warm();
        }
        Ok(())
    }

    fn finish(self) -> Result<RunOutput, Fault> {
        self.refuse_undecoded()?;
        let end = self.end.unwrap_or(self.latest_end);
        let Self { stations, mut surroundings, .. } = self;
        let meters: Vec<_> =
            stations.into_iter().map(|station| station.close(end, &mut surroundings)).collect();
        let Surroundings { in_flight, mut referee } = surroundings;
        if referee.is_owed_anything() {
            for datagram in in_flight.into_items() {
                for update in updates_in(datagram.arrival().frame) {
                    let under_way = Observation::UnderWay { event: update.id, to: datagram.receiver() };
                    referee.on_observation(end, datagram.arrival().from, under_way);
                }
            }
        }
        Ok(referee.finish(&meters)?)
    }

    #[cold]
    fn flooded_by(&self, node: NodeId) -> Fault {
        let what = format!(
            "and others have over {} datagrams under way; lighten the load, or look for messages that multiply",
            self.most_under_way
        );
        Fault { node, what }
    }

    /// No stranger can send here, so a datagram that does not decode is the scheme's own, and no loss to count.
    fn refuse_undecoded(&self) -> Result<(), Fault> {
        let Some(index) = self.stations.iter().position(|station| station.malformed() > 0) else {
            return Ok(());
        };
        let what = "got a message that postcard cannot decode, as happens with serde's tag, untagged and skip_serializing_if";
        Err(Fault { node: NodeId::from_index(index), what: what.into() })
    }

    /// Runs one call on a station, and books its new deadline. A wake-up that is no longer due does nothing.
    #[inline]
    fn visit(
        &mut self,
        node: NodeId,
        call: impl FnOnce(&mut Station, &mut Surroundings<'w>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let station = &mut self.stations[node.index()];
        let booked = station.deadline();
        call(station, &mut self.surroundings)?;
        if station.deadline() != booked && station.deadline() != Time::NEVER {
            self.wake_ups.push(station.deadline(), node);
        }
        Ok(())
    }
}
