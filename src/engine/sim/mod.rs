//! The discrete-event simulator. Its events have a total order, so a run depends on its seed alone.

mod agenda;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use self::agenda::{Agenda, InFlight};
use super::Stopped;
use super::stage::Stage;
use super::station::{Fault, Sink, Station};
use crate::experiment::Scenario;
use crate::ids::NodeId;
use crate::measure::{Referee, RunOutput};
use crate::protocol::{Arrival, Datagram, Observation, updates_in};
use crate::units::{Span, Time};
use crate::workload::Timeline;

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
    let stage = Stage::new(scenario, repeat);
    match Simulation::new(&stage, most_under_way).and_then(|simulation| simulation.run(&stage, interrupted)) {
        Ok(output) => output.ok_or(Stopped::Interrupted),
        Err(fault) => Err(Stopped::Failed(stage.blame(&fault))),
    }
}

/// Everything outside the stations.
struct Ether<'w> {
    in_flight: Agenda<InFlight>,
    referee: Referee<'w>,
}

impl Sink for Ether<'_> {
    #[inline]
    fn send(&mut self, from: NodeId, due: Time, datagram: Datagram<'_>) {
        self.in_flight.push(due, InFlight::new(from, datagram.to, datagram.frame));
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
    most_under_way: usize,
}

impl<'w> Simulation<'w> {
    fn new(stage: &'w Stage<'_>, most_under_way: usize) -> Result<Self, Fault> {
        let referee = stage.referee();
        let station =
            |index| Station::new(&*stage.scenario.scheme, stage.station(NodeId::from_index(index), &referee));
        let stations = (0..stage.workload.nodes()).map(station).collect::<Result<_, _>>()?;
        Ok(Self {
            stations,
            ether: Ether { in_flight: Agenda::default(), referee },
            wake_ups: Agenda::default(),
            most_under_way,
        })
    }

    /// At one instant, actions come first, then arrivals, then timers; each kind in the order of its scheduling.
    fn run(mut self, stage: &Stage<'_>, interrupted: &AtomicBool) -> Result<Option<RunOutput>, Fault> {
        let mut timeline = Timeline::new(&stage.workload);
        let (mut cues, mut arrivals) = (VecDeque::new(), 0usize);
        let (mut instant, mut arrivals_this_instant) = (Time::START, 0);
        let end = loop {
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
                break now.min(stage.workload.ends());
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
                    if self.ether.in_flight.len() > self.most_under_way {
                        return Err(self.flooded_by(datagram.from));
                    }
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
                let arrival = Arrival { from: datagram.from, frame: datagram.frame(), lateness: Span::ZERO };
                self.visit(datagram.to, |station, ether| station.receive(now, arrival, ether))?;
            } else if let Some(node) = self.wake_ups.pop_due(now) {
                self.visit(node, |station, ether| station.wake(now, ether))?;
            }
        };
        self.refuse_undecoded()?;
        Ok(Some(self.finish(end)))
    }

    fn finish(self, end: Time) -> RunOutput {
        let Self { stations, mut ether, .. } = self;
        let meters: Vec<_> = stations.into_iter().map(|station| station.close(end, &mut ether)).collect();
        let Ether { in_flight, mut referee } = ether;
        if referee.is_owed_anything() {
            for datagram in in_flight.into_items() {
                for update in updates_in(datagram.frame()) {
                    let under_way = Observation::UnderWay { event: update.id, to: datagram.to };
                    referee.on_observation(end, datagram.from, under_way);
                }
            }
        }
        referee.finish(&meters)
    }

    #[cold]
    fn flooded_by(&self, node: NodeId) -> Fault {
        let misdeed = format!(
            "and others have over {} datagrams under way; lighten the load, or look for messages that multiply",
            self.most_under_way
        );
        Fault { node, misdeed }
    }

    /// No stranger can send here, so a datagram that does not decode is the scheme's own, and no loss to count.
    fn refuse_undecoded(&self) -> Result<(), Fault> {
        let Some(index) = self.stations.iter().position(|station| station.malformed() > 0) else {
            return Ok(());
        };
        let misdeed = "got a message that postcard cannot decode, as happens with serde's tag, untagged and skip_serializing_if";
        Err(Fault { node: NodeId::from_index(index), misdeed: misdeed.into() })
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
