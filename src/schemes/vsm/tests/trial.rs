//! Looks into every node once a second, and can make one leave.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::engine::run_setup::RunSetup;
use crate::engine::sim::simulate_nodes;
use crate::measure::Measurements;
use crate::protocol::{Endpoint, NodeRuntime};
use crate::random::Seed;
use crate::registry::{NodeFactory, SchemeSpec};
use crate::schemes::vsm::message::{Message, Timer};
use crate::schemes::vsm::node::VsmNode;
use crate::schemes::vsm::node::inspection::Snapshot;
use crate::schemes::vsm::parameters::{Cx, Vsm};
use crate::testing::scenario;
use crate::{Action, Node, NodeId, Setup, Span, Time, View};

/// A tenth of the peers can be aggregators.
const COMMON: &str = "scheme = 'vsm'\nevents.placement = 'in-aoi'
network.classes = [{ share_pct = 90, uplink = '256kbit/s' }, { share_pct = 10, uplink = '5Mbit/s' }]";

/// What each node showed at the start of one second of the window.
pub type Views = BTreeMap<NodeId, Snapshot>;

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

/// The aggregator with the most clients, and those clients.
pub fn busiest_aggregator(views: &Views) -> (NodeId, Vec<NodeId>) {
    let mut clients: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    for (&peer, view) in views {
        if let Some(aggregator) = view.aggregator {
            clients.entry(aggregator).or_default().push(peer);
        }
    }
    clients.into_iter().max_by_key(|(_, clients)| clients.len()).expect("there is an aggregator")
}

/// A node that notes what it shows, on its first call in each second.
struct Watched {
    id: NodeId,
    node: VsmNode,
    seconds: Rc<RefCell<Vec<Views>>>,
    opens: Time,
    next_second: Option<usize>,
    /// No fault makes a chosen peer leave cleanly.
    leaves_at: Time,
    has_left: bool,
}

impl Watched {
    fn before_call(&mut self, cx: &mut Cx<'_>) {
        let now = cx.now();
        let begun = if now < self.opens { 0 } else { (now - self.opens).as_secs_f64() as usize + 1 };
        let first = self.next_second.replace(begun).unwrap_or(begun);
        for views in self.seconds.borrow_mut().iter_mut().take(begun).skip(first) {
            views.insert(self.id, self.node.snapshot());
        }
        if now >= self.leaves_at && !std::mem::replace(&mut self.has_left, true) {
            self.node.on_action(cx, Action::Leave);
        }
    }

    fn is_gone(&self) -> bool {
        self.has_left && !self.node.is_handing_over()
    }
}

impl Node<Vsm> for Watched {
    fn on_action(&mut self, cx: &mut Cx<'_>, action: Action) {
        self.before_call(cx);
        if !self.has_left {
            self.node.on_action(cx, action);
        }
    }

    fn on_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: Message) {
        if !self.is_gone() {
            self.before_call(cx);
            self.node.on_message(cx, from, message);
        }
    }

    fn on_timer(&mut self, cx: &mut Cx<'_>, timer: Timer) {
        if !self.is_gone() {
            self.before_call(cx);
            self.node.on_timer(cx, timer);
        }
    }

    fn is_handing_over(&self) -> bool {
        self.node.is_handing_over()
    }

    fn observe(&self) -> Option<View> {
        self.node.observe()
    }
}

struct WatchedNodes {
    scheme: Vsm,
    seconds: Rc<RefCell<Vec<Views>>>,
    opens: Time,
    leaver: Option<(NodeId, Span)>,
}

impl NodeFactory for WatchedNodes {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        let leaver = self.leaver.filter(|(peer, _)| *peer == setup.id);
        let node = Watched {
            id: setup.id,
            node: VsmNode::new(&self.scheme, setup),
            seconds: self.seconds.clone(),
            opens: self.opens,
            next_second: None,
            leaves_at: leaver.map_or(Time::NEVER, |(_, at)| Time::START + at),
            has_left: false,
        };
        Box::new(NodeRuntime::new(Box::new(node), setup, seed))
    }
}

pub fn run(settings: &str) -> Trial {
    run_with(settings, None)
}

/// The `leaver` leaves at that time, though the workload has it stay.
pub fn run_with(settings: &str, leaver: Option<(NodeId, Span)>) -> Trial {
    let scenario = scenario(&format!("{COMMON}\n{settings}"));
    let SchemeSpec::Registered { parameters, .. } = scenario.subject.scheme().unwrap().spec() else {
        panic!("it is built in")
    };
    let setup = RunSetup::new(&scenario, 0);
    let (opens, closes) = (setup.workload.window.opens(), setup.workload.window.closes());
    let seconds = (0..(closes - opens).as_secs_f64().ceil() as usize).map(|_| Views::new()).collect();
    let seconds = Rc::new(RefCell::new(seconds));
    let factory = WatchedNodes { scheme: parameters.try_into().unwrap(), seconds, opens, leaver };
    let measured = simulate_nodes(&setup, &factory).unwrap().measurements;
    Trial { measured, seconds: factory.seconds.take() }
}
