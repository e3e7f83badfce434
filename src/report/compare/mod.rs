//! Two result folders, or two parts of one, point by point.

mod figure;
mod gate;
mod pair;
mod sentences;
mod tables;

use std::path::Path;

use anyhow::Result;

pub(crate) use self::gate::Allowance;
use self::gate::{Judgement, judge_tolerance};
use self::pair::{Difference, Pair};
use super::capacity::{Capacity, capacities};
use super::naming::unique;
use super::results::{Results, column_of_key};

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
            pairs.iter_mut().for_each(|pair| pair.is_lone_probe = pair.both().is_none());
        }
        Self { sides, keys, pairs, tolerance_pct, allowances }
    }

    /// A sentence for each point beyond a limit. No data meets nothing.
    pub fn breaches(&self) -> Vec<String> {
        let mut breaches = Vec::new();
        if let Some(tolerance) = self.tolerance_pct {
            let judge = |pair: &Pair| judge_tolerance(pair, tolerance);
            breaches.extend(self.breaches_of(&format!("{tolerance}%"), "a mean delay", judge));
        }
        for allowance in self.allowances.iter().filter(|it| it.limits_capacity()) {
            let beyond =
                self.capacities().into_iter().filter(|(_, difference)| !allowance.admits(difference));
            breaches.extend(beyond.map(|(name, it)| {
                format!("{name} is not within {allowance}: it goes from {} to {}", it.a, it.b)
            }));
        }
        for allowance in self.of_points() {
            let judge = |pair: &Pair| allowance.judge(pair);
            breaches.extend(self.breaches_of(
                &allowance.to_string(),
                &format!("a steady {}", allowance.column),
                judge,
            ));
        }
        if self.is_gate() {
            breaches.extend(self.sides.iter().flat_map(|side| side.results.left_out.clone()));
            breaches.extend(self.unfinished());
        }
        breaches
    }

    fn of_points(&self) -> impl Iterator<Item = &Allowance> {
        self.allowances.iter().filter(|it| !it.limits_capacity())
    }

    /// For each of A's searches, the peers that it holds on each side: 0 where B lacks it, or no size passed.
    fn capacities(&self) -> Vec<(String, Difference)> {
        let [Some(a), Some(b)] = self.sides.each_ref().map(|side| capacities(&side.results)) else {
            return Vec::new();
        };
        let difference = |ours: Capacity<'_>| {
            let is_same = |it: &&Capacity<'_>| {
                self.keys
                    .iter()
                    .all(|key| *key == "peers" || it.probes[0].field(key) == ours.probes[0].field(key))
            };
            let theirs = b.iter().find(is_same).and_then(Capacity::peers);
            let difference =
                Difference { a: ours.peers().unwrap_or(0.0), b: theirs.unwrap_or(0.0), paired: None };
            (ours.label, difference)
        };
        a.into_iter().map(difference).collect()
    }

    fn is_gate(&self) -> bool {
        self.tolerance_pct.is_some() || !self.allowances.is_empty()
    }

    fn breaches_of(&self, limit: &str, needed: &str, judge: impl Fn(&Pair) -> Judgement) -> Vec<String> {
        let verdicts: Vec<Judgement> = self.pairs.iter().map(judge).collect();
        if verdicts.iter().all(|verdict| matches!(verdict, Judgement::NotJudged(_))) {
            return vec![format!(
                "no point has {needed} on both sides, so nothing could be judged by {limit}"
            )];
        }
        let breach = |(pair, verdict): (&Pair, Judgement)| match verdict {
            Judgement::Beyond(how) => Some(format!("{} is not within {limit}: {how}", pair.title())),
            _ => None,
        };
        self.pairs.iter().zip(verdicts).filter_map(breach).collect()
    }

    fn unfinished(&self) -> impl Iterator<Item = String> {
        let sides = self.sides.iter().filter(|side| side.results.manifest.finished.is_none());
        sides.map(|side| format!("{} has not finished", side.name))
    }

    /// The self-reported metrics for which any point has a value.
    fn metrics(&self) -> Vec<&'r str> {
        let mut metrics = Vec::new();
        for Side { results, .. } in self.sides {
            metrics.extend(results.metric_names().into_iter().filter(|name| results.is_measured(name)));
        }
        metrics.sort_unstable();
        metrics.dedup();
        metrics
    }

    /// The columns that the user asked about, or else the mean delay.
    fn judged_columns(&self) -> Vec<&str> {
        let mean = (self.tolerance_pct.is_some() || self.of_points().next().is_none()).then_some("mean_ms");
        unique(mean.into_iter().chain(self.of_points().map(|it| it.column.as_str())))
    }

    pub fn printout(&self) -> String {
        let table = if self.allowances.is_empty() {
            self.by_point(&[])
        } else {
            self.by_column(&self.judged_columns())
        };
        format!("{}\n{}\n", table.aligned(), self.sentences().join("\n"))
    }

    /// The files that [`save`](Self::save) writes.
    pub fn files() -> Vec<String> {
        ["csv", "png", "svg"]
            .iter()
            .map(|kind| format!("{STEM}.{kind}"))
            .chain([DIFFERENCES.into()])
            .collect()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.by_point(&self.further_columns()).write_csv(&folder.join(format!("{STEM}.csv")))?;
        self.by_column(&self.all_columns()).write_csv(&folder.join(DIFFERENCES))?;
        self.figure().draw().save(folder, STEM)
    }
}
