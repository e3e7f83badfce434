//! The results of each class of peers, and of each site.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::column::{Tally, merge_optional};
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
}

impl<D> Group<D> {
    fn map<E>(&self, convert: fn(&D) -> E) -> Group<E> {
        let Self { by, name, delays, missed, sight, links } = self;
        let sight = sight.as_ref().map(|(awareness, ages)| (awareness.clone(), ages.map(convert)));
        Group {
            by: *by,
            name: name.clone(),
            delays: convert(delays),
            missed: *missed,
            sight,
            links: links.clone(),
        }
    }
}

impl Group {
    /// One group's results from several runs, as one.
    pub fn pool<'g>(runs: impl Iterator<Item = &'g Self>) -> Option<Group<Delays>> {
        runs.map(|group| group.map(PackedDelays::unpack)).reduce(|mut ours, theirs| {
            ours.delays.merge(&theirs.delays);
            ours.missed += theirs.missed;
            ours.links.merge(&theirs.links);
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
    /// The classes, and then the sites.
    groups: Vec<Group<Delays>>,
    classes: usize,
}

impl GroupRecorder {
    /// `None` where the network has neither classes nor sites.
    pub fn of(network: &Network) -> Option<Box<Self>> {
        let kinds = [(Grouping::Class, &network.classes), (Grouping::Site, &network.sites)];
        let groups = kinds.into_iter().flat_map(|(by, names)| {
            let delays = if names.len() > MOST_EXACT { Delays::with_digits(2) } else { Delays::default() };
            let group =
                Group { by, name: String::new(), delays, missed: 0, sight: None, links: Links::default() };
            names.iter().map(move |name| Group { name: name.clone(), ..group.clone() })
        });
        let (topology, classes) = (network.topology.clone(), network.classes.len());
        Some(Box::new(Self { topology, groups: groups.collect(), classes }))
            .filter(|it| !it.groups.is_empty())
    }

    #[inline]
    fn for_groups_of(&mut self, peer: NodeId, mut record: impl FnMut(&mut Group<Delays>)) {
        let (classes, sites) = self.groups.split_at_mut(self.classes);
        let groups =
            [classes.get_mut(self.topology.class_of(peer)), sites.get_mut(self.topology.site_of(peer))];
        groups.into_iter().flatten().for_each(&mut record);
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
        let present = self.groups.iter().filter(|group| group.links.peer_seconds > 0.0);
        present.map(|group| group.map(PackedDelays::of)).collect()
    }
}
