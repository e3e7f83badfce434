//! Whether one experiment only adds repeats and points to another, and where the other's points lie in it.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::input_rules::goes_without_saying;
use super::plan::{Plan, PlannedPoint};
use super::settings::Settings;
use crate::keys;
use crate::units::{Bandwidth, Span};
use crate::workload::Model;

/// The keys that may change, since they only say which runs there are.
const GROWING: [&str; 5] =
    ["sweep", "extra_points", "extra_points_follow_sweep", "small_worlds", "stop_after_saturated"];

/// All that decides a point's runs, by dotted key, and written in one way.
type Identity = BTreeMap<String, String>;

struct Point {
    identity: Identity,
    is_extra: bool,
    repeats: u32,
}

impl Point {
    /// `defaults` fill in the parameters that an earlier release did not have.
    fn of(plan: &Plan, planned: &PlannedPoint, defaults: &Table, is_simulated: bool) -> Result<Self, String> {
        let table = plan.table_of(planned).map_err(|invalid| invalid.to_string())?;
        let are_peers_given = table.contains_key("peers");
        let mut settings: Settings = keys::deserialize("", table.into()).map_err(|it| it.to_string())?;
        let (repeats, is_trace) =
            (plan.overall.repeats_at(&settings, is_simulated), settings.movement.model == Model::Trace);
        settings.keep_own_program();
        settings.movement.trace.take_if(|_| !is_trace);
        let own = format!("schemes.{}.", settings.scheme);
        let defaults = keys::flatten(defaults).into_iter().filter(|(key, _)| key.starts_with(&own));
        let given = keys::flatten(&Table::try_from(settings).expect("settings are TOML"));
        let counts = |key: &str| match key {
            "repeats" => false,
            "peers" => are_peers_given || !is_trace,
            _ => key.starts_with(&own) || !key.starts_with("schemes."),
        };
        let entries =
            defaults.chain(given).filter(|(key, value)| counts(key) && !goes_without_saying(key, value));
        let identity = entries.map(|(key, value)| (key, in_one_way(&value))).collect();
        Ok(Self { identity, is_extra: planned.extra.is_some(), repeats })
    }

    fn differences<'p>(&'p self, other: &'p Self) -> BTreeSet<&'p String> {
        let keys = self.identity.keys().chain(other.identity.keys());
        keys.filter(|key| self.identity.get(*key) != other.identity.get(*key)).collect()
    }
}

/// A scheme's own parameters are as they were typed, where `0.5s` is `500ms` and `20` is `20.0`.
fn in_one_way(value: &Value) -> String {
    match value {
        Value::Float(number) => number.to_string(),
        Value::String(text) => (text.parse::<Span>().ok().map(|span| span.to_string()))
            .or(text.parse::<Bandwidth>().ok().map(|rate| rate.to_string()))
            .unwrap_or(text.clone()),
        other => other.to_string(),
    }
}

impl Plan {
    /// For each point, its place in `stored`, if it has one. An error names a key that does more than add to that.
    pub fn places_in(
        &self,
        stored: &Self,
        defaults: &Table,
        is_simulated: bool,
    ) -> Result<Vec<Option<usize>>, String> {
        self.keeps_overall_of(stored)?;
        let points = |plan: &Self| -> Result<Vec<Point>, String> {
            plan.points.iter().map(|planned| Point::of(plan, planned, defaults, is_simulated)).collect()
        };
        let (before, now) = (points(stored)?, points(self)?);
        let mut free: BTreeMap<(&Identity, bool), Vec<usize>> = BTreeMap::new();
        for (place, point) in now.iter().enumerate().rev() {
            free.entry((&point.identity, point.is_extra)).or_default().push(place);
        }
        let mut places = vec![None; now.len()];
        for (stored_place, point) in before.iter().enumerate() {
            let place = free.get_mut(&(&point.identity, point.is_extra)).and_then(Vec::pop);
            let place = place.ok_or_else(|| self.what_became_of(point, &now))?;
            if now[place].repeats < point.repeats {
                let (then, now) = (point.repeats, now[place].repeats);
                return Err(format!("repeats was {then} and is now {now}, and can only rise"));
            }
            places[place] = Some(stored_place);
        }
        Ok(places)
    }

    fn keeps_overall_of(&self, stored: &Self) -> Result<(), String> {
        if self.input_rules != stored.input_rules {
            return Err(format!("input_rules was {}", stored.input_rules as u8));
        }
        let limits = [stored, self].map(|plan| plan.overall.stop_after_saturated.unwrap_or(u32::MAX));
        if limits[1] < limits[0] {
            return Err(format!("stop_after_saturated is now {}, and can only rise", limits[1]));
        }
        let [before, now] = [stored, self].map(|plan| {
            let mut overall = Table::try_from(&plan.overall).expect("an overall is TOML");
            overall.retain(|key, _| !GROWING.contains(&key));
            keys::flatten(&overall)
        });
        keys::first_change(&before, &now).map_or(Ok(()), Err)
    }

    /// By the key in which the nearest of today's points differs.
    fn what_became_of(&self, lost: &Point, now: &[Point]) -> String {
        let alike = now.iter().filter(|point| point.is_extra == lost.is_extra);
        let nearest = alike.min_by_key(|point| lost.differences(point).len());
        let Some((key, nearest)) = nearest.and_then(|it| Some((lost.differences(it).pop_first()?, it)))
        else {
            let table = if lost.is_extra { "extra_points" } else { "sweep" };
            return format!("{table} lacks one of the stored points");
        };
        let [then, now] = [lost, nearest].map(|it| it.identity.get(key).map_or("not set", String::as_str));
        if self.axes.iter().any(|axis| axis.key == *key) && !lost.is_extra {
            format!("sweep.{key} lacks {then}, which the stored sweep has")
        } else {
            format!("{key} was {then} and is now {now}")
        }
    }
}
