//! What the VSM paper says of its design. It has no evaluation, so the rules are ours.

#[cfg(test)]
mod tests;

use super::claim::{Basis, Claim, Paper, Ruling, claim, every};
use super::selection::{Gap, Selection, measured, only, trusted};
use crate::measure::StateTally;
use crate::report::columns::Field;
use crate::report::naming::typeset;
use crate::report::results::Summary;
use crate::words::{percentage, rounded};

const AGGREGATORS: &str = "schemes.vsm.aggregators";

const SIZES: &[&str] = &["scheme", "peers"];
const CROWDS: &[&str] = &["scheme", "peers", AGGREGATORS, "movement.model", "movement.hotspots.share_pct"];
const CHURN: &[&str] = &["scheme", "peers", "movement.model", "churn.mean_session"];

pub(super) const PAPER: Paper = Paper { claims: CLAIMS, aside: misses, calibration: |_, _, _| None };

#[rustfmt::skip]
const CLAIMS: &[Claim] = &[
    claim("v1", "Most sequences of request, update and display are within three hops", Basis::Predicted, CROWDS, takes_three_hops),
    claim("v2", "VSM scales", Basis::Predicted, SIZES, scales),
    claim("v3", "Aggregators balance a crowd's load", Basis::Predicted, CROWDS, aggregators_carry_crowds),
    claim("v4", "State survives the failure of an arbitrator or an aggregator", Basis::Predicted, CHURN, state_survives),
    claim("v5", "The gateway stays light", Basis::Predicted, CHURN, gateway_stays_light),
];

/// No verdict may hide them.
fn misses(selection: &Selection<'_>) -> Option<String> {
    let kept_up = selection.of_scheme("vsm").filter(|point| point.status().kept_up());
    let most = kept_up.filter_map(|point| point.number("missed_pct")).fold(0.0, f64::max);
    (most > 0.0)
        .then(|| format!(". Where it keeps up, vsm misses up to {} of its deliveries", percentage(most)))
}

fn has(point: &Summary, key: &str, value: &str) -> bool {
    point.field(key) == Field::text(value)
}

/// VSM's points that have what a claim is about, if there are any and all can be trusted.
fn points_with<'r>(
    selection: &Selection<'r>,
    what: &str,
    has_it: impl Fn(&Summary) -> bool,
) -> Result<Vec<&'r Summary>, Gap> {
    let points = selection.of_scheme("vsm").filter(|point| has_it(point)).map(trusted);
    Some(points.collect::<Result<Vec<_>, Gap>>()?)
        .filter(|points| !points.is_empty())
        .ok_or_else(|| Gap(format!("there is no run of vsm with {what}")))
}

/// The point that is like `point`, but for this value of `key`.
fn counterpart<'r>(
    selection: &Selection<'r>,
    point: &Summary,
    key: &str,
    value: &str,
) -> Result<&'r Summary, Gap> {
    let columns = selection.results.point_columns();
    let is_alike =
        |other: &Summary| columns.iter().all(|&name| name == key || other.field(name) == point.field(name));
    let found = selection.all().filter(|other| has(other, key, value) && is_alike(other));
    only(found, &format!("{key} {value} to set against {}", point.title()))
}

fn takes_three_hops(selection: &Selection<'_>) -> Result<Ruling, Gap> {
    let points =
        points_with(selection, "events in the AoI", |point| has(point, "events.placement", "in-aoi"))?;
    let share =
        |point| Ok(measured(point, "within_3_hops_pct")? * (1.0 - measured(point, "missed_pct")? / 100.0));
    let shares = points.iter().map(|point| Ok((share(point)?, point)));
    let shares = shares.collect::<Result<Vec<_>, Gap>>()?;
    let (least, point) = shares.iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are points");
    let evidence = format!(
        "at the worst of {} points, {}% of the expected deliveries arrive within three hops ({}, where {} are missed, and within_3_hops_pct, {}, counts only those that arrive); the rule is over half of the expected",
        shares.len(),
        (least * 10.0).floor() / 10.0,
        point.title(),
        percentage(measured(point, "missed_pct")?),
        percentage(measured(point, "within_3_hops_pct")?)
    );
    Ok(Ruling { holds: Some(*least > 50.0), evidence })
}

fn scales(selection: &Selection<'_>) -> Result<Ruling, Gap> {
    let (small, large) =
        (selection.point_at("vsm", "peers", 400.0)?, selection.point_at("vsm", "peers", 4000.0)?);
    let density = |point: &Summary| point.number("world.peers_per_km2");
    if density(small).is_none() || density(small) != density(large) {
        return Err(Gap("the claim needs one world.peers_per_km2 at both sizes".into()));
    }
    // Full uplinks send the same at any size.
    if let Some(point) = [small, large].into_iter().find(|point| point.status().is_saturated()) {
        let evidence = format!("{} is {}", point.title(), point.status());
        return Ok(Ruling { holds: Some(false), evidence });
    }
    let (small, large) = (measured(small, "uplink_mean_kbps")?, measured(large, "uplink_mean_kbps")?);
    let growth_pct = (large / small - 1.0) * 100.0;
    let evidence = format!(
        "a peer sends {} kbit/s among 400 and {} among 4,000, {growth_pct:+.1}%; the rule is within 20%",
        rounded(small),
        rounded(large)
    );
    Ok(Ruling { holds: Some(growth_pct.abs() <= 20.0), evidence })
}

fn aggregators_carry_crowds(selection: &Selection<'_>) -> Result<Ruling, Gap> {
    let relief = |without: &Summary| {
        let with = counterpart(selection, without, AGGREGATORS, "true")?;
        let (by_server, missed) = (with.number("server_aggregated_pct"), measured(with, "missed_pct")?);
        let evidence = format!(
            "{} is {} ({}, {} by the server), and {} without ({})",
            with.title().replace(&format!(", {AGGREGATORS} true"), ""),
            with.status(),
            with.delay(),
            by_server.map_or("none aggregated".into(), |share| format!("{share:.1}% aggregated")),
            without.status(),
            without.delay()
        );
        let is_carried = missed <= 1.0 && by_server.is_some_and(|share| share <= 10.0);
        Ok(Ruling { holds: Some(with.status().kept_up() && is_carried), evidence })
    };
    let without = points_with(selection, "aggregators off", |point| has(point, AGGREGATORS, "false"))?;
    let overwhelming = without.into_iter().filter(|point| point.status().is_saturated());
    match overwhelming.map(relief).collect::<Result<Vec<_>, Gap>>()? {
        parts if parts.is_empty() => Err(Gap("no crowd saturates an uplink without aggregators".into())),
        parts => Ok(every(
            parts,
            "the rule is unsaturated with aggregators, at most 1% missed and at most 10% by the server",
        )),
    }
}

fn state_survives<'r>(selection: &Selection<'r>) -> Result<Ruling, Gap> {
    let points = points_with(selection, "objects", Summary::has_objects)?;
    let tally = |point: &&'r Summary| {
        let tally = point.pooled.as_ref().and_then(|pooled| pooled.state.as_ref());
        tally.ok_or_else(|| Gap(format!("the objects of {} were not checked", point.title())))
    };
    let state =
        StateTally::pooled(points.iter().map(tally).collect::<Result<Vec<_>, Gap>>()?).unwrap_or_default();
    let window = Some(points[0].field("objects.failure_window")).filter(|it| *it != Field::Empty);
    let lost_alone = state.objects_lost - state.objects_lost_with_backup;
    let holds = state.double_owned + state.trades_torn + state.imbalance() + lost_alone == 0;
    let recovery = match state.recovery.percentile(99.0) {
        Some(p99) => {
            format!("{} recoveries (p99 {} ms)", state.recovery.count(), rounded(p99.as_millis_f64()))
        }
        None if holds => return Err(Gap("no owner of an object crashed and was recovered from".into())),
        None => "no recovery".into(),
    };
    let crashing = points.iter().filter(|point| point.number("recovery_p99_ms").is_some());
    let aggregators = match crashing.filter_map(|point| point.number("aggregators_max")).fold(0.0, f64::max) {
        0.0 => "no aggregators, so that only arbitrators failed".into(),
        most => format!("up to {most} aggregators"),
    };
    let evidence = format!(
        "with {aggregators}, {recovery} and {} committed trades, {} objects were lost in all: {} where an owner and its backups crashed within {} of each other, and {lost_alone} otherwise. Trades in doubt: {}; torn: {}; objects owned twice: {}; money and goods made or lost: {}. The rule is none lost otherwise, torn or owned twice, and money and goods conserved",
        state.trades_committed,
        state.objects_lost,
        state.objects_lost_with_backup,
        typeset(&window.unwrap_or(Field::text("3s"))),
        state.trades_in_doubt,
        state.trades_torn,
        state.double_owned,
        state.imbalance(),
    );
    Ok(Ruling { holds: Some(holds), evidence })
}

fn gateway_stays_light(selection: &Selection<'_>) -> Result<Ruling, Gap> {
    let share = |point: &Summary| {
        let server = counterpart(selection, point, "scheme", "server")?;
        let (ours, theirs) =
            (measured(point, "server_datagrams_per_s")?, measured(server, "server_datagrams_per_s")?);
        let evidence = format!(
            "{:.1}% for {} ({} against {} a second)",
            ours / theirs * 100.0,
            point.title(),
            rounded(ours),
            rounded(theirs)
        );
        Ok(Ruling { holds: Some(ours < theirs / 4.0), evidence })
    };
    let churning = points_with(selection, "churn", |point| !has(point, "churn.mean_session", "off"))?;
    let parts = churning.into_iter().map(share).collect::<Result<_, Gap>>()?;
    Ok(every(parts, "the rule is under 25% of the datagrams of `server`"))
}
