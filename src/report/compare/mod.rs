//! Two result folders, or two parts of one, point by point.

mod figure;
mod judgement;
mod limit;
mod pair;
mod sentences;
mod tables;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use self::judgement::Judgement;
pub(crate) use self::limit::Allowance;
use self::pair::Pair;
use super::capacity::{Capacity, capacities};
use super::checks::Check;
use super::gate::Outcome;
use super::markdown;
use super::naming::unique;
use super::requirement::Requirement;
use super::results::{Results, Summary, column_of_key};
use super::tables::Table;
use super::wording::Voice;
use crate::store::write_atomically;
use crate::words::listed;

const STEM: &str = "comparison";
const DIFFERENCES: &str = "differences.csv";

/// Some results, and what the user called them.
pub(crate) struct Side {
    pub name: String,
    pub results: Results,
    /// The keys whose values set this side apart from the other.
    pub own_keys: Vec<String>,
}

pub(crate) struct Comparison<'r> {
    sides: &'r [Side; 2],
    /// The columns by which points are matched: all that either side sweeps, but for their own.
    keys: Vec<&'r str>,
    pairs: Vec<Pair<'r>>,
    tolerance_pct: Option<f64>,
    allowances: &'r [Allowance],
    /// Those on each point's columns, with the tolerance first.
    limits: Vec<Allowance>,
}

impl<'r> Comparison<'r> {
    pub fn new(sides: &'r [Side; 2], tolerance_pct: Option<f64>, allowances: &'r [Allowance]) -> Self {
        let swept = sides.iter().flat_map(|side| &side.results.manifest.swept).map(|key| column_of_key(key));
        // The probes of two searches meet only at the same size.
        let searched = sides.iter().find_map(|side| side.results.manifest.capacity_ceiling).map(|_| "peers");
        let is_own =
            |key: &str| sides.iter().flat_map(|side| &side.own_keys).any(|own| column_of_key(own) == key);
        let keys = unique(swept.chain(searched).filter(|key| *key != "repeats" && !is_own(key)));
        let mut pairs = Pair::all_of(&sides[0].results.summaries, &sides[1].results.summaries, &keys);
        if sides.iter().all(|side| side.results.manifest.capacity_ceiling.is_some()) {
            pairs.iter_mut().for_each(|pair| pair.is_probe = true);
        }
        let of_points = allowances.iter().filter(|it| !it.limits_capacity()).cloned();
        let limits = tolerance_pct.map(Allowance::tolerance).into_iter().chain(of_points).collect();
        Self { sides, keys, pairs, tolerance_pct, allowances, limits }
    }

    /// Why the sides' capacities cannot be held to a limit.
    pub fn objection(sides: &[Side; 2], allowances: &[Allowance]) -> Option<String> {
        let allowance = allowances.iter().find(|it| it.limits_capacity())?;
        let [a, b] = sides.each_ref().map(|side| {
            let required =
                BTreeSet::from_iter(Requirement::all_of(&side.results).iter().map(Requirement::to_string));
            if required.is_empty() { "nothing".into() } else { listed(required) }
        });
        (a != b).then(|| {
            format!(
                "--allow '{allowance}': A's search required {a} and B's {b}, so their capacities are not of one kind; search again with the same --require"
            )
        })
    }

    /// Each limit at each point that it judges. No data meets nothing.
    pub fn checks(&self) -> Vec<Check> {
        let mut checks: Vec<_> = self.limits.iter().flat_map(|limit| self.checks_of(limit)).collect();
        for allowance in self.allowances.iter().filter(|it| it.limits_capacity()) {
            let check = |(a, b): &(Capacity, Option<Capacity>)| {
                Check::new(&a.label, allowance, capacity_breach(allowance, a, b.as_ref()))
            };
            checks.extend(self.capacities().iter().map(check));
        }
        if self.is_gate() {
            let left_out = self.sides.iter().flat_map(|side| side.results.left_out.clone());
            let check = |sentence| Check::new("both sides", "are whole", Some((Outcome::NotMet, sentence)));
            checks.extend(left_out.chain(self.unfinished()).map(check));
        }
        checks
    }

    /// Whether a point of B is beyond a limit.
    pub fn is_beyond(&self, point: &Summary) -> bool {
        let mut pairs =
            self.pairs.iter().filter(|pair| pair.points[1].is_some_and(|it| std::ptr::eq(it, point)));
        let is_beyond =
            |pair, limit: &Allowance| limit.judge(pair, self.allowances).outcome() == Some(Outcome::NotMet);
        pairs.any(|pair| self.limits.iter().any(|limit| is_beyond(pair, limit)))
    }

    /// Each of A's searches, with B's.
    fn capacities(&self) -> Vec<(Capacity<'r>, Option<Capacity<'r>>)> {
        let [Some(a), Some(mut b)] = self.sides.each_ref().map(|side| capacities(&side.results)) else {
            return Vec::new();
        };
        let paired = |ours: Capacity<'r>| {
            let keys = || self.keys.iter().filter(|key| **key != "peers");
            let is_same =
                |it: &Capacity| keys().all(|key| it.probes[0].field(key) == ours.probes[0].field(key));
            let theirs = b.iter().position(is_same).map(|place| b.remove(place));
            (ours, theirs)
        };
        a.into_iter().map(paired).collect()
    }

    fn is_gate(&self) -> bool {
        self.tolerance_pct.is_some() || !self.allowances.is_empty()
    }

    fn checks_of(&self, limit: &Allowance) -> Vec<Check> {
        let verdicts: Vec<Judgement> =
            self.pairs.iter().map(|pair| limit.judge(pair, self.allowances)).collect();
        if verdicts.iter().all(|verdict| verdict.outcome().is_none()) {
            let column = &limit.column;
            let sentence =
                format!("no point has a {column} on both sides, so nothing could be judged by {limit}");
            return vec![Check::new("all points", limit, Some((Outcome::NotMet, sentence)))];
        }
        let judged = self.pairs.iter().map(Pair::title).zip(verdicts).filter(|it| it.1.outcome().is_some());
        judged.map(|(title, verdict)| Check::new(&title, limit, verdict.breach(&title, limit))).collect()
    }

    fn unfinished(&self) -> impl Iterator<Item = String> {
        let sides = self.sides.iter().filter(|side| side.results.manifest.finished.is_none());
        sides.map(|side| format!("{} has not finished", side.name))
    }

    /// The self-reported metrics for which any point has a value.
    fn metrics(&self) -> Vec<&'r str> {
        let of_side = |Side { results, .. }: &'r Side| {
            results.metric_names().into_iter().filter(|name| results.is_measured(name))
        };
        self.sides.iter().flat_map(of_side).sorted().dedup().collect()
    }

    /// The columns that the user asked about, or else the mean delay.
    fn judged_columns(&self) -> Vec<&str> {
        let columns = unique(self.limits.iter().map(|it| it.column.as_str()));
        if columns.is_empty() { vec!["mean_ms"] } else { columns }
    }

    fn brief(&self) -> Table {
        if self.allowances.is_empty() { self.by_point(&[]) } else { self.by_column(&self.judged_columns()) }
    }

    pub fn printout(&self) -> String {
        format!("{}\n{}\n", self.brief().aligned(), self.sentences().join("\n"))
    }

    /// The files that [`save`](Self::save) writes.
    pub fn files() -> Vec<String> {
        vec![
            format!("{STEM}.csv"),
            format!("{STEM}.png"),
            format!("{STEM}.svg"),
            DIFFERENCES.into(),
            markdown::FILE.into(),
        ]
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.by_point(&self.further_columns()).write_csv(&folder.join(format!("{STEM}.csv")))?;
        self.by_column(&self.all_columns()).write_csv(&folder.join(DIFFERENCES))?;
        let [a, b] = self.sides;
        let evidence = format!("In B: {}", Voice::Console.account(&b.results).text(|_| None));
        let name = format!("{} against {}", b.name, a.name);
        let summary = markdown::summary(&name, &self.checks(), self.is_gate(), &self.brief(), &evidence);
        write_atomically(&folder.join(markdown::FILE), summary.as_bytes())?;
        self.figure().draw().save(folder, STEM)
    }
}

fn capacity_breach(allowance: &Allowance, a: &Capacity, b: Option<&Capacity>) -> Option<(Outcome, String)> {
    let [held_a, held_b] = [Some(a), b].map(|it| it.and_then(Capacity::peers).unwrap_or(0.0));
    let is_within = held_b > 0.0 && allowance.admits(held_a, held_b);
    let change = format!("it goes from {} to {}", a.count(), b.map_or("0".into(), Capacity::count));
    // Where the harness or --max-peers stopped a search, its count is only a lower bound.
    let (side, may_be_higher) = if is_within { ("A", Some(a)) } else { ("B", b) };
    let are_both_stopped = a.is_at_ceiling() && b.is_some_and(Capacity::is_at_ceiling);
    let judgement = match may_be_higher {
        Some(search) if search.outcome == Outcome::Undecided => {
            Judgement::Undecided(format!("{change}, but the harness limited a search"))
        }
        Some(search) if search.is_at_ceiling() && !(is_within && are_both_stopped) => {
            Judgement::Beyond(format!("{change}; search {side} again with a higher --max-peers"))
        }
        _ if is_within => Judgement::Within,
        _ if held_b == 0.0 => Judgement::Beyond("no size passed in B".into()),
        _ => Judgement::Beyond(change),
    };
    judgement.breach(&a.label, allowance)
}
