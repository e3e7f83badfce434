//! The discrete-event simulator. Its events have a total order, so a run depends on its seed alone.

mod agenda;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use self::agenda::{Agenda, Datagram};
use super::Stopped;
use super::stage::Stage;
use super::station::{Fault, Sink, Station};
use crate::experiment::Scenario;
use crate::ids::NodeId;
use crate::measure::{Referee, RunOutput};
use crate::protocol::Observation;
use crate::units::Time;
use crate::workload::Timeline;

/// With no delay, nodes that answer each other for ever would never let time pass.
const MAX_ARRIVALS_PER_INSTANT: u32 = 10_000_000;

/// Stations are read this many at a time ahead of their turn, so that their cache misses overlap.
const LOOKAHEAD: usize = 32;

/// Simulates one repeat of one point, unless `interrupted` is set meanwhile.
pub(crate) fn simulate(
    scenario: &Scenario,
    repeat: u32,
    interrupted: &AtomicBool,
) -> Result<RunOutput, Stopped> {
    let stage = Stage::new(scenario, repeat);
    match Simulation::new(&stage).and_then(|simulation| simulation.run(&stage, interrupted)) {
        Ok(output) => output.ok_or(Stopped::Interrupted),
        Err(fault) => Err(Stopped::Failed(stage.blame(&fault))),
    }
}

/// Everything outside the stations.
struct Ether<'w> {
    in_flight: Agenda<Datagram>,
    referee: Referee<'w>,
}

impl Sink for Ether<'_> {
    #[inline]
    fn send(&mut self, from: NodeId, to: NodeId, arrival: Time, frame: &[u8]) {
        self.in_flight.push(arrival, Datagram::new(from, to, frame));
    }

    #[inline]
    fn observe(&mut self, now: Time, node: NodeId, observation: Observation) {
        self.referee.on_observation(now, node, observation);
    }
}

struct Simulation<'w> {
    stations: Vec<Station>,
    ether: Ether<'w>,
    wake_ups: Agenda<NodeId>,
}

impl<'w> Simulation<'w> {
    fn new(stage: &'w Stage<'_>) -> Result<Self, Fault> {
        let referee = stage.referee();
        let station =
            |index| Station::new(&*stage.scenario.scheme, stage.station(NodeId::from_index(index), &referee));
        let stations = (0..stage.workload.nodes()).map(station).collect::<Result<_, _>>()?;
        Ok(Self {
            stations,
            ether: Ether { in_flight: Agenda::default(), referee },
            wake_ups: Agenda::default(),
        })
    }

    /// At one instant, actions come first, then arrivals, then timers; each kind in the order of its scheduling.
    fn run(mut self, stage: &Stage<'_>, interrupted: &AtomicBool) -> Result<Option<RunOutput>, Fault> {
        let mut timeline = Timeline::new(&stage.workload);
        let (mut cues, mut arrivals) = (VecDeque::new(), 0usize);
        let (mut instant, mut arrivals_this_instant) = (Time::START, 0);
        loop {
            if cues.is_empty() {
                cues.extend(timeline.by_ref().take(LOOKAHEAD));
                for station in cues.iter().map(|cue| &self.stations[cue.node.index()]) {
                    station.warm();
                    station.warm_link();
                }
            }
            let cue_due = cues.front().map_or(Time::NEVER, |cue| cue.time);
            let now = cue_due.min(self.ether.in_flight.due()).min(self.wake_ups.due());
            if self.ether.referee.is_done(now) {
                break;
            }
            if interrupted.load(Ordering::Relaxed) {
                return Ok(None);
            }
            if cue_due == now
                && let Some(cue) = cues.pop_front()
            {
                self.ether.referee.on_cue(&cue);
                self.visit(cue.node, |station, ether| station.act(now, cue.action, ether))?;
            } else if let Some(datagram) = self.ether.in_flight.pop_due(now) {
                arrivals += 1;
                if arrivals.is_multiple_of(LOOKAHEAD) {
                    self.ether
                        .in_flight
                        .upcoming()
                        .take(LOOKAHEAD)
                        .for_each(|next| self.stations[next.to.index()].warm());
                }
                arrivals_this_instant = if now == instant { arrivals_this_instant + 1 } else { 0 };
                instant = now;
                if arrivals_this_instant > MAX_ARRIVALS_PER_INSTANT {
                    return Err(Fault {
                        node: datagram.from,
                        misdeed: "keeps sending at one instant, so time cannot pass".into(),
                    });
                }
                self.visit(datagram.to, |station, ether| {
                    station.receive(now, datagram.from, datagram.frame(), ether)
                })?;
            } else if let Some(node) = self.wake_ups.pop_due(now) {
                self.visit(node, |station, ether| station.wake(now, ether))?;
            }
        }
        let meters: Vec<_> = self.stations.into_iter().map(Station::into_meter).collect();
        Ok(Some(self.ether.referee.finish(&meters)))
    }

    /// Runs one call on a station, and books its new deadline. A wake-up that is no longer due does nothing.
    #[inline]
    fn visit(
        &mut self,
        node: NodeId,
        call: impl FnOnce(&mut Station, &mut Ether<'w>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let station = &mut self.stations[node.index()];
        let booked = station.deadline();
        call(station, &mut self.ether)?;
        if station.deadline() != booked && station.deadline() != Time::NEVER {
            self.wake_ups.push(station.deadline(), node);
        }
        Ok(())
    }
}
