//! Which node is at which of a matrix's sites.

use std::sync::Arc;

use super::matrix::{Matrix, MatrixSettings, SiteName};
use crate::ids::NodeId;
use crate::invalid::Invalid;
use crate::random::{Purpose, Seed};
use crate::units::Span;
use crate::words::listed;
use crate::workload::Workload;

const KEY: &str = "network.latency_matrix";

/// A matrix, with the sites that the experiment has chosen. The seed picks the rest.
#[derive(Clone)]
pub(crate) struct Sites {
    pub matrix: Arc<Matrix>,
    server: Option<usize>,
    measuring: Option<usize>,
    /// Each with its share of the peers, in percent.
    peers: Vec<(usize, f64)>,
    /// How many of the seed's sites a run may need.
    most_nodes: usize,
}

/// Which site each peer of one run gets, as the matrix numbers them.
pub(crate) struct Seating<'s> {
    sites: &'s Sites,
    drawn: Vec<usize>,
    /// Where sites have weights: the place among those of each slot that is not pinned.
    dealt: Option<Vec<u16>>,
}

impl Seating<'_> {
    pub fn site_of(&self, slot: usize, player: NodeId) -> usize {
        let Sites { measuring, peers, .. } = self.sites;
        match (measuring, &self.dealt) {
            (Some(site), _) if player == NodeId::MEASURING => *site,
            (_, Some(dealt)) => peers[usize::from(dealt[slot.saturating_sub(measuring.is_some().into())])].0,
            (_, None) => self.drawn[player.index() % self.drawn.len()],
        }
    }
}

/// The sites of one run.
#[derive(Default)]
pub(super) struct Layout {
    pub names: Vec<String>,
    pub delays: Vec<Arc<[Span]>>,
    /// By node.
    pub site_of: Vec<u16>,
}

/// Such as `the site fra`, or `the sites fra, nyc and syd, by run`.
pub(crate) fn sites_in_words(of_runs: &[String]) -> String {
    const MOST_NAMED: usize = 5;
    let mut names: Vec<&str> = Vec::new();
    for name in of_runs {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    if names.len() > MOST_NAMED {
        names.splice(MOST_NAMED.., ["others"]);
    }
    if let [only] = names[..] {
        format!("the site {only}")
    } else {
        format!("the sites {}, by run", listed(names))
    }
}

impl Sites {
    pub fn new(matrix: Arc<Matrix>, settings: &MatrixSettings, most_nodes: usize) -> Result<Self, Invalid> {
        let find = |key: &str, site: &str| {
            matrix.find(site).map_err(|why| Invalid::new(format!("{KEY}.{key}"), why))
        };
        let [server, measuring] =
            [("server_site", &settings.server_site), ("measuring_site", &settings.measuring_site)]
                .map(|(key, site)| site.as_ref().map(|site| find(key, &site.to_string())).transpose());
        let mut peers: Vec<(usize, f64)> = Vec::new();
        let refuse = |why: String| Err(Invalid::new(format!("{KEY}.peer_sites"), why));
        for (name, weight) in settings.peer_sites.iter().flatten() {
            let site = find("peer_sites", name)?;
            if peers.iter().any(|(known, _)| *known == site) {
                return refuse(format!("the site {:?} is given twice; keep one", matrix.name(site)));
            }
            if !(0.0..=1e15).contains(weight) {
                return refuse(format!("{name:?} has the weight {weight}; give a number of 0 or more"));
            }
            peers.push((site, *weight));
        }
        peers.retain(|(_, weight)| *weight > 0.0);
        if settings.peer_sites.is_some() && peers.is_empty() {
            return refuse("no site has any weight; give some, as in { fra = 50, nyc = 30 }".into());
        }
        peers.sort_by_key(|(site, _)| *site);
        let total: f64 = peers.iter().map(|(_, weight)| weight).sum();
        let peers = peers.into_iter().map(|(site, weight)| (site, weight * 100.0 / total)).collect();
        Ok(Self { server: server?, measuring: measuring?, peers, most_nodes, matrix })
    }

    /// All sites, in an order that does not depend on how many are needed.
    fn drawn(&self, seed: Seed) -> Vec<usize> {
        seed.stream(Purpose::Sites, 0).permutation(self.matrix.sites())
    }

    /// The name of the server's site, where the seed picks it.
    pub fn drawn_for_server(&self, seed: Seed) -> Option<String> {
        self.server.is_none().then(|| self.matrix.name(self.drawn(seed)[0]))
    }

    /// Whether a seed gives both the same site for the server.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.matrix, &other.matrix) && self.server == other.server
    }

    fn is_any_chosen(&self) -> bool {
        self.server.is_some() || self.measuring.is_some() || !self.peers.is_empty()
    }

    /// The sites with weights for which the matrix does not say how far apart two of their peers are.
    pub fn weighted_without_own_delay(&self) -> impl Iterator<Item = (String, Span)> {
        let lacking = self.peers.iter().filter(|(site, _)| self.matrix.delay_within(*site).is_none());
        lacking.map(|&(site, _)| (self.matrix.name(site), self.matrix.delay(site, site)))
    }

    /// A site at which peers can be.
    pub fn find_for_peers(&self, name: &SiteName) -> Result<usize, String> {
        let site = self.matrix.find(&name.to_string())?;
        let has_peers =
            self.peers.is_empty() || self.peers.iter().any(|it| it.0 == site) || self.measuring == Some(site);
        has_peers
            .then_some(site)
            .ok_or_else(|| format!("no peer is at the site \"{name}\"; see {KEY}.peer_sites"))
    }

    pub fn seating(&self, slots: usize, seed: Seed) -> Seating<'_> {
        let mut drawn = self.drawn(seed);
        drawn.truncate(if self.peers.is_empty() { self.most_nodes } else { 1 });
        let shares: Vec<f64> = self.peers.iter().map(|(_, share)| *share).collect();
        let unpinned = slots - usize::from(self.measuring.is_some());
        let dealt = (!shares.is_empty()).then(|| seed.stream(Purpose::Sites, 1).deal(&shares, unpinned));
        Seating { sites: self, drawn, dealt }
    }

    pub(super) fn lay_out(&self, workload: &Workload) -> Layout {
        let seating = self.seating(workload.constants.peers as usize, workload.seed);
        let (drawn, peers) =
            (&seating.drawn, workload.peers().map(|(_, it)| seating.site_of(it.slot, it.player)));
        let of_nodes = Vec::from_iter([self.server.unwrap_or(drawn[0])].into_iter().chain(peers));
        let unused = drawn.iter().filter(|_| !self.is_any_chosen());
        let mut sites: Vec<usize> = of_nodes.iter().chain(unused).copied().collect();
        sites.sort_unstable();
        sites.dedup();
        // A matrix's own diagonal is mostly a host's ping of itself, so it counts only for sites that were chosen.
        let delay = |from, to| {
            let own = self.matrix.delay_within(from).filter(|_| from == to && self.is_any_chosen());
            own.unwrap_or(self.matrix.delay(from, to))
        };
        Layout {
            names: sites.iter().map(|site| self.matrix.name(*site)).collect(),
            delays: sites.iter().map(|from| sites.iter().map(|to| delay(*from, *to)).collect()).collect(),
            site_of: of_nodes.iter().map(|site| sites.partition_point(|it| it < site) as u16).collect(),
        }
    }
}
