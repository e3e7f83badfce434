//! One run's network: which node is where, behind what kind of link.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::queue::Queue;
use super::settings::{Class, Leg, NatKind, NetworkSettings, ServerSettings};
use super::sites::Sites;
use crate::ids::NodeId;
use crate::random::{Purpose, Seed};
use crate::units::{Bandwidth, Span, Time};
use crate::workload::{Fault, FaultKind, Phases, Workload};

/// What all of a run's links have in common. A process holds it once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Topology {
    pub(super) seed: Seed,
    pub phases: Arc<Phases>,
    /// Its delay is not read: each link has its own to each site.
    pub(super) core: Leg,
    pub(super) classes: Vec<Class>,
    /// By node. Each is empty where there is only one.
    class_of: Vec<u16>,
    site_of: Vec<u16>,
    instance_of: Vec<u16>,
    pub(super) has_access_links: bool,
    /// Whether a hop takes just the delay between its sites, and loses nothing.
    pub is_exact: bool,
    /// Where any peer is behind NAT.
    pub(super) nat_timeout: Option<Span>,
}

impl Topology {
    /// The place of a peer's class among the classes.
    #[inline]
    pub fn class_of(&self, peer: NodeId) -> usize {
        self.class_of.get(peer.index()).map_or(0, |class| usize::from(*class))
    }

    /// The place of a node's site among the run's sites.
    #[inline]
    pub fn site_of(&self, node: NodeId) -> usize {
        self.site_of.get(node.index()).map_or(0, |site| usize::from(*site))
    }

    /// The place of a bot's server among a target's instances.
    #[inline]
    pub fn instance_of(&self, bot: NodeId) -> usize {
        self.instance_of.get(bot.index()).map_or(0, |instance| usize::from(*instance))
    }

    /// Those that have a bot.
    pub fn instances(&self) -> usize {
        self.instance_of.iter().max().map_or(1, |last| usize::from(*last) + 1)
    }

    fn class(&self, node: NodeId) -> Option<&Class> {
        (node != NodeId::SERVER).then(|| &self.classes[self.class_of(node)])
    }

    pub(super) fn access(&self, node: NodeId) -> Leg {
        self.class(node).map_or(Leg::default(), |class| class.access)
    }

    pub(super) fn nat(&self, node: NodeId) -> NatKind {
        self.class(node).map_or(NatKind::None, |class| class.nat)
    }

    /// That of a leg's spells of loss. An access link has its peer at both ends, and the lower node comes first.
    pub(super) fn seed_of_leg(&self, ends: [NodeId; 2]) -> Seed {
        self.seed.child(Purpose::Outage, (ends[0].index() as u64) << 32 | ends[1].index() as u64)
    }

    fn faults_at(&self, kind: FaultKind, time: Time) -> impl Iterator<Item = &Fault> {
        self.phases.faults.iter().filter(move |fault| fault.kind == kind && fault.during.contains(&time))
    }

    /// Until when a `cut` parts two nodes, if one does at that time.
    pub fn cut_until(&self, [a, b]: [NodeId; 2], time: Time) -> Option<Time> {
        let cuts = self.faults_at(FaultKind::Cut, time).filter(|cut| cut.has_chosen(a) != cut.has_chosen(b));
        cuts.map(|cut| cut.during.end).max()
    }

    /// The further legs that `degrade` faults put in a node's way at that time.
    pub(super) fn degradations(&self, node: NodeId, time: Time) -> impl Iterator<Item = Leg> {
        self.faults_at(FaultKind::Degrade, time).filter(move |it| it.has_chosen(node)).map(Leg::added_by)
    }

    /// Faults aside.
    pub fn loses_any(&self) -> bool {
        self.core.loss.pct > 0.0 || self.classes.iter().any(|class| class.access.loss.pct > 0.0)
    }

    pub fn has_spells(&self) -> bool {
        let mut legs = self.classes.iter().map(|class| class.access).chain([self.core]);
        legs.any(|leg| leg.loss.pct > 0.0 && leg.loss.burst.is_some())
    }

    /// Whether a spell of loss of at least `shortest` lay between two nodes at that time.
    pub fn has_outage(&self, [a, b]: [NodeId; 2], time: Range<Time>, shortest: Span) -> bool {
        let legs = [(self.access(a), [a; 2]), (self.core, [a.min(b), a.max(b)]), (self.access(b), [b; 2])];
        legs.iter().any(|(leg, ends)| leg.loss.has_spell(time.clone(), shortest, || self.seed_of_leg(*ends)))
    }

    /// The chance that a datagram between a peer and the server is lost on its own, in no spell as long as `shortest`.
    pub fn chance_of_loss(&self, peer: NodeId, shortest: Span) -> f64 {
        let passes = |Leg { loss, .. }: Leg| match loss.burst {
            Some(mean) if mean >= shortest => 1.0,
            _ => 1.0 - loss.pct / 100.0,
        };
        1.0 - passes(self.core) * passes(self.access(peer))
    }
}

/// What one node's link has of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LinkSpec {
    /// A peer's uplink, or the server's FIFO.
    pub(super) queue: Queue,
    pub(super) downlink: Option<Queue>,
    pub(super) server_uplink: Option<Queue>,
    /// One way, to each site.
    pub(super) delays: Arc<[Span]>,
    /// Nothing that this node sends arrives sooner than the one, or, queues aside, later than the other.
    pub shortest_delay: Span,
    pub longest_delay: Span,
}

/// The whole of it, from which each node's link is cut.
pub(crate) struct Network {
    pub topology: Arc<Topology>,
    /// The names of the classes, of the run's sites and of a target's instances, where the experiment has any.
    pub classes: Vec<String>,
    pub sites: Vec<String>,
    pub instances: Vec<String>,
    /// From each site, with the shortest and the longest of them.
    delays: Vec<(Arc<[Span]>, [Span; 2])>,
    longest_access: Span,
    burst_bytes: u32,
    queue_limit: Span,
    server: ServerSettings,
}

fn with_extremes(delays: Arc<[Span]>) -> (Arc<[Span]>, [Span; 2]) {
    let extremes = [delays.iter().min(), delays.iter().max()].map(|it| it.copied().unwrap_or_default());
    (delays, extremes)
}

impl Network {
    pub fn new(
        settings: &NetworkSettings,
        server: &ServerSettings,
        sites: Option<&Sites>,
        instances: usize,
        workload: &Workload,
    ) -> Self {
        let (classes, layout) = (settings.all_classes(), sites.map(|sites| sites.lay_out(workload)));
        let layout = layout.unwrap_or_default();
        let has_access_links = classes.iter().any(|class| class.access != Leg::default());
        let class_of = [0].into_iter().chain(workload.peers().map(|(_, peer)| peer.class));
        let instance_of =
            [0].into_iter().chain(workload.peers().map(|(_, peer)| (peer.slot % instances) as u16));
        let delays = if sites.is_some() { layout.delays } else { vec![Arc::from([settings.delay])] };
        Self {
            classes: classes
                .iter()
                .filter(|_| settings.classes.is_some())
                .map(|it| it.name.clone())
                .collect(),
            sites: layout.names,
            instances: (1..=instances).filter(|_| instances > 1).map(|number| number.to_string()).collect(),
            delays: delays.into_iter().map(with_extremes).collect(),
            longest_access: settings.longest_access(),
            burst_bytes: settings.burst_bytes,
            queue_limit: settings.queue_limit,
            server: server.clone(),
            topology: Arc::new(Topology {
                seed: workload.seed,
                phases: workload.phases.clone(),
                core: settings.core(),
                class_of: if classes.len() > 1 { class_of.collect() } else { Vec::new() },
                site_of: layout.site_of,
                instance_of: if instances > 1 { instance_of.collect() } else { Vec::new() },
                has_access_links,
                is_exact: !has_access_links
                    && settings.jitter == Span::ZERO
                    && settings.loss_pct == 0.0
                    && workload.phases.faults.is_empty(),
                nat_timeout: classes.iter().any(|it| it.nat != NatKind::None).then_some(settings.nat_timeout),
                classes,
            }),
        }
    }

    /// Leaves delay, jitter and places to a real network. Queues, loss and NAT are still modelled.
    pub fn without_delay(mut self) -> Self {
        let Topology { core, classes, site_of, .. } = Arc::make_mut(&mut self.topology);
        for leg in classes.iter_mut().map(|class| &mut class.access).chain([core]) {
            (leg.delay, leg.jitter) = (Span::ZERO, Span::ZERO);
        }
        site_of.clear();
        let delays = vec![with_extremes(Arc::from([Span::ZERO]))];
        Self { delays, sites: Vec::new(), longest_access: Span::ZERO, ..self }
    }

    /// No hop is shorter.
    pub fn shortest_delay(&self) -> Span {
        self.delays.iter().map(|(_, [shortest, _])| *shortest).min().unwrap_or_default()
            - self.topology.core.jitter
    }

    /// Of one hop, queues aside.
    pub fn longest_delay(&self) -> Span {
        let longest = self.delays.iter().map(|(_, [_, longest])| *longest).max().unwrap_or_default();
        longest + self.topology.core.jitter + self.longest_access * 2
    }

    pub fn link(&self, node: NodeId) -> LinkSpec {
        let Self { topology, server, queue_limit, .. } = self;
        let bucket = |rate| Queue::token_bucket(rate, self.burst_bytes, *queue_limit);
        let if_limited = |rate| (rate != Bandwidth::UNLIMITED).then(|| bucket(rate));
        let fifo = || Queue::fifo(server.cost_per_datagram, server.cost_per_kilobyte, *queue_limit);
        let ((delays, [shortest, longest]), access) =
            (&self.delays[topology.site_of(node)], topology.access(node));
        let class = topology.class(node);
        LinkSpec {
            queue: class.map_or_else(fifo, |class| bucket(class.uplink)),
            downlink: class.and_then(|class| if_limited(class.downlink)),
            server_uplink: if_limited(server.uplink).filter(|_| class.is_none()),
            delays: delays.clone(),
            shortest_delay: (*shortest - topology.core.jitter) + (access.delay - access.jitter),
            longest_delay: *longest
                + topology.core.jitter
                + access.delay
                + access.jitter
                + self.longest_access,
        }
    }
}
