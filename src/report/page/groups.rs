//! The findings' table of how each class of peers, each site and each instance fares under each design.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::measure::Grouping;
use crate::report::charts::Layout;
use crate::report::groups::GroupSummary;
use crate::report::naming::name_of;
use crate::report::results::Summary;
use crate::words::{listed, percentage, rounded};

/// Of designs, and of each kind of group.
const MOST: usize = 8;

pub(super) struct GroupTable {
    pub caption: String,
    pub headings: Vec<String>,
    /// A group's name, and under each heading its mean, and what it missed with the CPU of an instance or a service.
    pub rows: Vec<(String, Vec<(String, String)>)>,
}

/// Those that kept up, at the last place of the sweep at which most did.
fn points<'r>(Layout { axis, sweep, .. }: &Layout<'r>) -> Vec<&'r Summary> {
    let at = |place: f64| {
        let here =
            sweep.placed().filter(|(x, _)| *x == place || axis.names_the_scheme()).map(|(_, point)| point);
        Vec::from_iter(here.filter(|point| point.status().kept_up()).take(MOST))
    };
    sweep.places().into_iter().map(at).max_by_key(Vec::len).unwrap_or_default()
}

impl GroupTable {
    /// `None` unless there are groups to tell apart.
    pub fn of(layout: &Layout) -> Option<Self> {
        let points = points(layout);
        let groups: Vec<Vec<GroupSummary>> = points.iter().map(|point| GroupSummary::all_of(point)).collect();
        let (column, measure, flaw, flawed) = match points.first()?.number("mean_ms") {
            Some(_) => ("mean_ms", "delay", "missed_pct", "missed"),
            None => ("age_mean_ms", "age", "unseen_pct", "unseen"),
        };
        let cell = |group: Option<&GroupSummary>| {
            let number = |name| group.and_then(|it| it.field(name).number());
            let mean = number(column).map(|mean| format!("{} ms", rounded(mean)));
            let share = number(flaw).map(|share| format!("{} {flawed}", percentage(share)));
            let cpu = number("server_cpu_pct").map(|load| format!("{} CPU", percentage(load)));
            (mean.unwrap_or_default(), share.into_iter().chain(cpu).join(", "))
        };
        let (mut rows, mut kinds) = (Vec::new(), Vec::new());
        for (by, kind) in Grouping::OF_PEERS.into_iter().chain([Grouping::Service]).map(|by| (by, by.name()))
        {
            let mut own: Vec<&GroupSummary> = groups[0].iter().filter(|it| it.by == by).collect();
            if own.len() < if by == Grouping::Service { 1 } else { 2 } {
                continue;
            }
            let kind_in_words =
                if own.len() > MOST { format!("{kind} (the {MOST} largest)") } else { kind.into() };
            kinds.extend((by != Grouping::Service).then_some(kind_in_words));
            own.sort_by_key(|group| Reverse(group.field("group_peers").number().unwrap_or(0.0) as u64));
            for GroupSummary { name, .. } in own.into_iter().take(MOST) {
                let cells =
                    groups.iter().map(|all| cell(all.iter().find(|it| it.by == by && it.name == *name)));
                // A class with no name of its own is called "class 1".
                let own_name = name.strip_prefix(&format!("{kind} ")).unwrap_or(name);
                rows.push((format!("{kind} {own_name}"), cells.collect()));
            }
        }
        let caption =
            format!("The mean {measure} by {}. groups.csv has more, for every point.", listed(&kinds));
        let headings = points.into_iter().map(name_of).collect();
        (!kinds.is_empty()).then_some(Self { caption, headings, rows })
    }
}
