//! The results of each class of peers, of each site, and of each instance of a real server.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::column::{Tally, both, merge_optional};
use super::delays::{Delays, PackedDelays};
use super::links::Links;
use super::sight::{Ages, Awareness, Sample};
use crate::ids::NodeId;
use crate::network::{Meter, Network, Topology};
use crate::units::Span;
use crate::workload::Workload;

/// With more classes or sites than this, their percentiles have two significant digits, and not three.
const MOST_EXACT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Grouping {
    Class,
    Site,
    Instance,
    /// It has no peers, and only its process.
    Service,
}

impl Grouping {
    pub const OF_PEERS: [Self; 3] = [Self::Class, Self::Site, Self::Instance];

    pub fn name(self) -> &'static str {
        match self {
            Self::Class => "class",
            Self::Site => "site",
            Self::Instance => "instance",
            Self::Service => "service",
        }
    }
}

/// Of an instance or a service, in the window.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ProcessUsage {
    pub cpu: Option<Span>,
    pub memory_bytes: Option<u64>,
}

/// What some of the peers received, showed and carried.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group<D = PackedDelays> {
    pub by: Grouping,
    pub name: String,
    pub delays: D,
    pub missed: u64,
    pub sight: Option<(Awareness, Ages<D>)>,
    pub links: Links,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessUsage>,
}

impl<D> Group<D> {
    fn empty(by: Grouping, name: &str, delays: D) -> Self {
        Self { by, name: name.into(), delays, missed: 0, sight: None, links: Links::default(), process: None }
    }

    fn map<E>(&self, convert: fn(&D) -> E) -> Group<E> {
        let Self { by, name, delays, missed, sight, links, process } = self;
        let sight = sight.as_ref().map(|(awareness, ages)| (awareness.clone(), ages.map(convert)));
        Group {
            by: *by,
            name: name.clone(),
            delays: convert(delays),
            missed: *missed,
            sight,
            links: links.clone(),
            process: *process,
        }
    }
}

impl Group {
    pub fn of_process(by: Grouping, name: &str, usage: ProcessUsage) -> Self {
        Self { process: Some(usage), ..Self::empty(by, name, PackedDelays::of(&Delays::default())) }
    }

    /// One group's results from several runs, as one.
    pub fn pool<'g>(runs: impl Iterator<Item = &'g Self>) -> Option<Group<Delays>> {
        runs.map(|group| group.map(PackedDelays::unpack)).reduce(|mut ours, theirs| {
            ours.delays.merge(&theirs.delays);
            ours.missed += theirs.missed;
            ours.links.merge(&theirs.links);
            merge_optional(&mut ours.process, &theirs.process, |ours, theirs| {
                *ours = ProcessUsage {
                    cpu: both(ours.cpu, theirs.cpu),
                    memory_bytes: ours.memory_bytes.max(theirs.memory_bytes),
                };
            });
            merge_optional(&mut ours.sight, &theirs.sight, |ours, theirs| {
                ours.0.merge(&theirs.0);
                ours.1.merge(&theirs.1);
            });
            ours
        })
    }
}

pub(super) struct GroupRecorder {
    topology: Arc<Topology>,
    /// The classes, the sites and the instances.
    groups: [Vec<Group<Delays>>; 3],
}

impl GroupRecorder {
    /// `None` where the network has none.
    pub fn of(network: &Network) -> Option<Box<Self>> {
        let names = [&network.classes, &network.sites, &network.instances];
        let groups = std::array::from_fn(|kind| {
            let delays =
                if names[kind].len() > MOST_EXACT { Delays::with_digits(2) } else { Delays::default() };
            names[kind]
                .iter()
                .map(|name| Group::empty(Grouping::OF_PEERS[kind], name, delays.clone()))
                .collect()
        });
        names
            .iter()
            .any(|it| !it.is_empty())
            .then(|| Box::new(Self { topology: network.topology.clone(), groups }))
    }

    #[inline]
    fn for_groups_of(&mut self, peer: NodeId, mut record: impl FnMut(&mut Group<Delays>)) {
        let places =
            [self.topology.class_of(peer), self.topology.site_of(peer), self.topology.instance_of(peer)];
        self.groups
            .iter_mut()
            .zip(places)
            .filter_map(|(groups, place)| groups.get_mut(place))
            .for_each(&mut record);
    }

    #[inline]
    pub fn on_delivered(&mut self, receiver: NodeId, delay: Span) {
        self.for_groups_of(receiver, |group| group.delays.record(delay));
    }

    pub fn on_missed(&mut self, receiver: NodeId) {
        self.for_groups_of(receiver, |group| group.missed += 1);
    }

    pub fn on_sample(&mut self, viewer: NodeId, sample: &Sample) {
        self.for_groups_of(viewer, |Group { delays, sight, .. }| {
            let alike = |_: &()| Delays::with_digits(delays.histogram().sigfig());
            let (awareness, ages) =
                sight.get_or_insert_with(|| (Awareness::default(), Ages::default().map(alike)));
            sample.add_to(awareness, ages);
        });
    }

    /// Leaves out the groups that had no peer in the window.
    pub fn finish(mut self, workload: &Workload, meters: &[Meter]) -> Vec<Group> {
        for (id, peer) in workload.peers() {
            self.for_groups_of(id, |group| group.links.add(peer, &meters[id.index()], workload.window));
        }
        let present = self.groups.iter().flatten().filter(|group| group.links.peer_seconds > 0.0);
        present.map(|group| group.map(PackedDelays::of)).collect()
    }
}
