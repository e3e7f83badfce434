//! Whether one instance of several is slower than the others.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::measure::groups::{Group, Grouping};
use crate::units::Span;

/// Its mean is longer than the others' by so much, and by such a part of theirs.
const LEAST_EXCESS: (Span, u64) = (Span::from_millis(15), 10);
/// Where links differ, so many times the spread of their means comes on top, over the root of an instance's number of bots.
const CHANCE: f64 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SlowInstance {
    pub name: String,
    /// The mean delay of its bots and that of the median other instance's, or else the mean ages.
    pub means: [Span; 2],
    pub are_ages: bool,
    pub instances: usize,
}

impl SlowInstance {
    /// Bots are dealt evenly, so instances that are alike give the same mean, up to the chance of who is behind which link.
    pub(super) fn among(groups: &[Group], window: Span) -> Option<Self> {
        let of_instances = || groups.iter().filter(|group| group.by == Grouping::Instance);
        let bots = of_instances().map(|group| group.links.peer_seconds).sum::<f64>() / window.as_secs_f64();
        [false, true].into_iter().find_map(|are_ages| {
            let mean = |group: &Group| {
                let delays = if are_ages { &group.sight.as_ref()?.1.all } else { &group.delays };
                delays.unpack().mean()
            };
            let mut means =
                Vec::from_iter(of_instances().filter_map(|group| Some((mean(group)?, &group.name))).sorted());
            let (instances, (own, name), others) = (means.len(), means.pop()?, means.get(means.len() / 2)?.0);
            let of_links = groups.iter().filter(|group| group.by != Grouping::Instance).filter_map(mean);
            let spread = of_links.minmax().into_option().map_or(Span::ZERO, |(least, most)| most - least);
            let chance =
                Span::from_secs_f64(spread.as_secs_f64() * CHANCE / (bots / instances as f64).sqrt());
            (own - others > LEAST_EXCESS.0.max(others / LEAST_EXCESS.1) + chance).then(|| Self {
                name: name.clone(),
                means: [own, others],
                are_ages,
                instances,
            })
        })
    }
}
