//! A comparison in words, and what its limits do not see.

use itertools::Itertools;
use serde_json::Value;

use super::judgement::{Judgement, noise_remark};
use super::pair::{Difference, Pair};
use super::{Comparison, Side};
use crate::keys;
use crate::report::charts::caption;
use crate::report::columns::{Field, grows_when_saturated};
use crate::words::{listed, rounded, several};

/// A limit on delay warns of a change this large in the share missed or unseen, in points, or in the load, in percent.
const MUCH_LOSS_POINTS: f64 = 1.0;
const MUCH_LOAD_PCT: f64 = 20.0;
const LOADS: [&str; 3] = ["server_datagrams_per_s", "server_out_mbps", "uplink_mean_kbps"];

impl Comparison<'_> {
    /// The point at which a column differs most, by this measure. Lower bounds are left out.
    fn largest(&self, column: &str, size: fn(&Difference) -> f64) -> Option<(&Pair<'_>, Difference)> {
        let exact = self.pairs.iter().filter(|pair| !pair.has_bound_in(column));
        let all = exact.filter_map(|pair| Some((pair, pair.difference(column)?)));
        all.max_by(|a, b| size(&a.1).abs().total_cmp(&size(&b.1).abs()))
    }

    fn largest_rise(&self, column: &str, subject: &str, unit: &str) -> Option<String> {
        let (pair, difference) = self.largest(column, Difference::rise).filter(|it| it.1.rise() != 0.0)?;
        let [a, b] = [difference.a, difference.b].map(rounded);
        Some(format!("{subject} most at {}: {a}{unit} in A and {b}{unit} in B.", pair.title()))
    }

    /// The settings have only a file's name.
    fn changed_inputs(&self) -> Option<String> {
        let [a, b] = self.sides.each_ref().map(|side| &side.results.manifest.inputs);
        let changed =
            a.iter().filter(|ours| b.iter().any(|it| it.copy == ours.copy && it.sha256 != ours.sha256));
        let names: Vec<&str> = changed.map(|input| input.copy.as_str()).collect();
        (!names.is_empty()).then(|| format!("The contents of {} differ between A and B.", listed(names)))
    }

    /// Who is who, what differs, and how far apart they are.
    pub(super) fn sentences(&self) -> Vec<String> {
        let introduce = |(side, letter): (&Side, &str)| {
            format!("{letter} is {}. {}", side.name, caption::method(&side.results))
        };
        let mut sentences: Vec<String> = self.sides.iter().zip(["A", "B"]).map(introduce).collect();
        let mut changes = Vec::new();
        for (a, b) in self.pairs.iter().filter_map(Pair::both) {
            note_changes("", &a.point.settings.to_json(), &b.point.settings.to_json(), &mut changes);
        }
        if !changes.is_empty() {
            sentences.push(format!("From A to B, {}.", changes.iter().map(|(_, change)| change).join(", ")));
        }
        sentences.extend(self.changed_inputs());
        if self.pairs.iter().filter_map(Pair::both).any(|(a, b)| a.runs.len() != b.runs.len()) {
            sentences.push(
                "Each repeat is a world of its own, so differences are over the repeats that both have."
                    .into(),
            );
        }
        let same: Vec<bool> = self.pairs.iter().filter_map(Pair::same_workload).collect();
        sentences.push(match (same.len(), same.iter().filter(|same| !**same).count()) {
            (0, _) => "They have no finished run in common.".into(),
            (all, 0) => {
                format!("Run by run, events and expected are identical at every shared point ({all}).")
            }
            (all, differing) => format!("Events or expected differ at {differing} of {all} shared points."),
        });
        if let Some((pair, difference)) = self.largest("mean_ms", Difference::rise_pct) {
            let noise =
                noise_remark(&difference).unwrap_or("; one repeat cannot tell that from noise".into());
            sentences.push(match difference.rise_pct() {
                0.0 => "The mean delays of the unsaturated points are identical.".into(),
                rise => format!(
                    "The largest difference in mean delay is {rise:+.2}%, at {}{noise}.",
                    pair.title()
                ),
            });
        }
        let is_saturated = |pair: &&Pair| {
            pair.both().is_some_and(|(a, b)| a.status().is_saturated() && b.status().is_saturated())
        };
        let saturated = self.pairs.iter().filter(is_saturated).count();
        if saturated > 0 {
            let points = several(saturated, "point");
            sentences.push(format!(
                "Both sides are saturated at {points}, where the delays are only lower bounds."
            ));
        }
        // A mean is over what arrived, so equal means can hide a loss.
        sentences.extend(self.largest_rise("missed_pct", "Misses differ", "%"));
        for name in self.metrics() {
            sentences.extend(self.largest_rise(name, &format!("The self-reported {name} differs"), ""));
        }
        for (a, b) in self.capacities() {
            let (held_a, held_b) = (a.count(), b.map_or("0".into(), |it| it.count()));
            sentences.push(format!("{} holds {held_a} peers in A and {held_b} in B.", a.label));
        }
        sentences.extend(self.unfinished().map(|sentence| sentence + "."));
        sentences
    }

    /// What a gate lets pass unseen.
    pub fn warnings(&self) -> Vec<String> {
        let is_limited = |column: &str| self.allowances.iter().any(|it| it.column == column);
        let limits_delay = self.limits.iter().any(|it| grows_when_saturated(&it.column));
        let unseen = |column: &str, size: fn(&Difference) -> f64, much: f64, example: &str| {
            let (pair, difference) = self.largest(column, size)?;
            let [a, b] = [difference.a, difference.b].map(rounded);
            (size(&difference).abs() > much && !is_limited(column)).then(|| {
                format!(
                    "at {}, {column} goes from {a} to {b}, which no limit judges; add --allow '{column}={example}' or the like",
                    pair.title()
                )
            })
        };
        let losses = ["missed_pct", "unseen_pct"].into_iter().filter(|_| limits_delay);
        let losses = losses.filter_map(|it| unseen(it, Difference::rise, MUCH_LOSS_POINTS, "+0.5"));
        let loads = LOADS.into_iter().filter(|_| self.tolerance_pct.is_some());
        let loads = loads.filter_map(|it| unseen(it, Difference::rise_pct, MUCH_LOAD_PCT, "+10%"));
        let unjudged = self.limits.iter().filter_map(|limit| {
            let reason = |pair: &Pair| match limit.judge(pair, self.allowances) {
                Judgement::NotJudged(reason) => Some(reason),
                _ => None,
            };
            let reasons: Vec<&str> = self.pairs.iter().filter_map(reason).sorted().collect();
            let (points, reasons) = (several(reasons.len(), "point"), listed(reasons.iter().dedup()));
            (!reasons.is_empty()).then(|| format!("{limit} is not judged at {points}: {reasons}"))
        });
        let is_open = self.is_gate()
            && !is_limited("max_peers")
            && self.capacities().iter().any(|(a, b)| b.as_ref().and_then(|it| it.peers()) < a.peers());
        let fall = is_open.then(|| {
            "a capacity falls, which no limit judges; add --allow 'max_peers=-5%' or the like".into()
        });
        losses.chain(loads).chain(fall).chain(unjudged).collect()
    }
}

/// Notes each key that both sides have with different values, once.
fn note_changes(key: &str, a: &Value, b: &Value, changes: &mut Vec<(String, String)>) {
    if let (Value::Object(ours), Value::Object(theirs)) = (a, b) {
        for (name, (a, b)) in ours.iter().filter_map(|(name, a)| Some((name, (a, theirs.get(name)?)))) {
            note_changes(&keys::join(key, name), a, b, changes);
        }
    } else if a != b && key != "repeats" && changes.iter().all(|(noted, _)| noted != key) {
        let [a, b] =
            [a, b].map(|it| if it.is_null() { Field::text("unset") } else { Field::of_setting(Some(it)) });
        changes.push((key.into(), format!("{key} goes from {a} to {b}")));
    }
}
