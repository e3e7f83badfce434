//! A plain simulator that keeps every node's views, and can take away an aggregator that it sees in them.

use std::collections::BTreeMap;

use crate::engine::stage::Stage;
use crate::engine::station::{Sink, Station};
use crate::ids::NodeId;
use crate::measure::{Measurements, Referee};
use crate::protocol::{Action, Arrival, Datagram, Observation, View};
use crate::testing::scenario;
use crate::units::{Span, Time};
use crate::workload::Timeline;

/// A tenth of the peers can be aggregators.
const COMMON: &str = "scheme = 'vsm'\nevents.placement = 'in-aoi'
network.classes = [{ share_pct = 90, uplink = '256kbit/s' }, { share_pct = 10, uplink = '5Mbit/s' }]";

/// What each node showed at the start of one second of the window.
pub type Views = BTreeMap<NodeId, View>;

pub struct Trial {
    pub measured: Measurements,
    pub seconds: Vec<Views>,
}

impl Trial {
    pub fn missed_pct(&self) -> f64 {
        assert!(self.measured.deliveries.expected > 0);
        self.measured.deliveries.missed() as f64 * 100.0 / self.measured.deliveries.expected as f64
    }

    pub fn consistency_pct(&self) -> f64 {
        let awareness = self.measured.awareness.as_ref().unwrap();
        awareness.known as f64 * 100.0 / awareness.neighbours as f64
    }

    pub fn p99_ms(&self) -> f64 {
        self.measured.deliveries.all.delays().percentile(99.0).unwrap().as_millis_f64()
    }
}

pub fn aggregator_of(view: &View) -> Option<NodeId> {
    view.aggregation?.under
}

/// The aggregator with the most clients, and those clients.
pub fn busiest_aggregator(views: &Views) -> (NodeId, Vec<NodeId>) {
    let mut clients: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    for (&peer, view) in views {
        aggregator_of(view)
            .into_iter()
            .for_each(|aggregator| clients.entry(aggregator).or_default().push(peer));
    }
    clients.into_iter().max_by_key(|(_, clients)| clients.len()).expect("there is an aggregator")
}

/// The busiest aggregator goes, this long after the window has opened.
pub struct Exit {
    pub after: Span,
    pub crashes: bool,
}

enum Call {
    Act(Action),
    Receive(NodeId, Vec<u8>),
    Wake,
}

struct Ether<'w> {
    referee: Referee<'w>,
    /// By time, then in the order of booking.
    calls: BTreeMap<(Time, u64), (NodeId, Call)>,
    booked: u64,
    opens: Time,
    seconds: Vec<Views>,
}

impl Ether<'_> {
    fn book(&mut self, time: Time, node: NodeId, call: Call) {
        self.booked += 1;
        self.calls.insert((time, self.booked), (node, call));
    }
}

impl Sink for Ether<'_> {
    fn send(&mut self, from: NodeId, arrival: Time, Datagram { to, frame, .. }: Datagram<'_>) {
        self.book(arrival, to, Call::Receive(from, frame.into()));
    }

    fn observe(&mut self, now: Time, node: NodeId, observation: Observation) {
        if let Observation::View(Some(view)) = &observation {
            let second = (now - self.opens).as_secs_f64() as usize;
            self.seconds.resize_with(second + 1, Views::new);
            self.seconds[second].insert(node, view.clone());
        }
        self.referee.on_observation(now, node, observation);
    }
}

pub fn run(settings: &str) -> Trial {
    run_with(settings, None)
}

pub fn run_with(settings: &str, mut exit: Option<Exit>) -> Trial {
    let scenario = scenario(&format!("{COMMON}\n{settings}"));
    let stage = Stage::new(&scenario, 0);
    let (referee, opens) = (stage.referee(), stage.workload.window.opens());
    let station = |index| Station::new(&*scenario.scheme, stage.station(NodeId::from_index(index), &referee));
    let mut stations: Vec<_> = (0..stage.workload.nodes()).map(|index| station(index).unwrap()).collect();
    let mut ether = Ether { referee, calls: BTreeMap::new(), booked: 0, opens, seconds: Vec::new() };
    let (mut cues, mut gone) = (Timeline::new(&stage.workload).peekable(), None);
    loop {
        let call_due = ether.calls.first_key_value().map_or(Time::NEVER, |(key, _)| key.0);
        if let Some(cue) = cues.next_if(|cue| cue.time <= call_due) {
            if Some(cue.node) != gone {
                ether.referee.on_cue(&cue);
                ether.book(cue.time, cue.node, Call::Act(cue.action));
            }
            continue;
        }
        if ether.referee.is_done(call_due) {
            break;
        }
        let ((now, _), (node, call)) = ether.calls.pop_first().unwrap();
        if let Some(exit) = exit.take_if(|exit| now >= opens + exit.after) {
            let (aggregator, _) = busiest_aggregator(ether.seconds.last().unwrap());
            if !exit.crashes {
                stations[aggregator.index()].act(now, Action::Leave, &mut ether).unwrap();
            }
            gone = Some(aggregator);
        }
        if Some(node) == gone {
            continue;
        }
        let station = &mut stations[node.index()];
        let deadline = station.deadline();
        match call {
            Call::Act(action) => station.act(now, action, &mut ether),
            Call::Receive(from, frame) => {
                station.receive(now, Arrival { from, frame: &frame, lateness: Span::ZERO }, &mut ether)
            }
            Call::Wake => station.wake(now, &mut ether),
        }
        .unwrap();
        if ![deadline, Time::NEVER].contains(&station.deadline()) {
            ether.book(station.deadline(), node, Call::Wake);
        }
    }
    let meters: Vec<_> = stations.into_iter().map(|station| station.close(Time::NEVER, &mut ether)).collect();
    Trial { measured: ether.referee.finish(&meters).measurements, seconds: ether.seconds }
}
