//! Steps the simulator second by second, looks into every node, and can take an aggregator away.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::engine::run_setup::RunSetup;
use crate::engine::sim::Simulation;
use crate::measure::Measurements;
use crate::protocol::{Endpoint, NodeRuntime};
use crate::random::Seed;
use crate::registry::{NodeFactory, SchemeSpec};
use crate::schemes::vsm::message::{Message, Timer};
use crate::schemes::vsm::node::VsmNode;
use crate::schemes::vsm::node::inspection::Snapshot;
use crate::schemes::vsm::parameters::{Cx, Vsm};
use crate::testing::scenario;
use crate::{Action, Node, NodeId, Setup, Span, View};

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

/// The busiest aggregator goes, this long after the window has opened.
pub struct Exit {
    pub after: Span,
    pub crashes: bool,
}

/// A node that the test can read while the simulator drives it.
struct Shared(Rc<RefCell<VsmNode>>);

impl Node<Vsm> for Shared {
    fn on_action(&mut self, cx: &mut Cx<'_>, action: Action) {
        self.0.borrow_mut().on_action(cx, action);
    }

    fn on_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: Message) {
        self.0.borrow_mut().on_message(cx, from, message);
    }

    fn on_timer(&mut self, cx: &mut Cx<'_>, timer: Timer) {
        self.0.borrow_mut().on_timer(cx, timer);
    }

    fn is_handing_over(&self) -> bool {
        self.0.borrow().is_handing_over()
    }

    fn observe(&self) -> Option<View> {
        self.0.borrow().observe()
    }
}

struct SharedNodes {
    scheme: Vsm,
    nodes: RefCell<BTreeMap<NodeId, Rc<RefCell<VsmNode>>>>,
}

impl NodeFactory for SharedNodes {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        let node = Rc::new(RefCell::new(VsmNode::new(&self.scheme, setup)));
        self.nodes.borrow_mut().insert(setup.id, node.clone());
        Box::new(NodeRuntime::new(Box::new(Shared(node)), setup, seed))
    }
}

pub fn run(settings: &str) -> Trial {
    run_with(settings, None)
}

pub fn run_with(settings: &str, mut exit: Option<Exit>) -> Trial {
    let scenario = scenario(&format!("{COMMON}\n{settings}"));
    let SchemeSpec::Registered { parameters, .. } = scenario.subject.scheme().unwrap().spec() else {
        panic!("it is built in")
    };
    let factory = SharedNodes { scheme: parameters.try_into().unwrap(), nodes: RefCell::default() };
    let setup = RunSetup::new(&scenario, 0);
    let (mut simulation, window) = (Simulation::new(&setup, &factory).unwrap(), setup.workload.window);
    let (mut seconds, mut now) = (Vec::<Views>::new(), window.opens());
    while now < window.closes() {
        simulation.step_to(now);
        let nodes = factory.nodes.borrow();
        let present = nodes.iter().filter(|(id, _)| simulation.is_present(**id, now));
        seconds.push(present.map(|(id, node)| (*id, node.borrow().snapshot())).collect());

        if let Some(Exit { after, crashes }) = exit.take() {
            simulation.strike(now + after, busiest_aggregator(&seconds[0]).0, crashes);
        }
        now += Span::from_secs(1);
    }
    Trial { measured: simulation.run_to_end(), seconds }
}
