//! How far the results, and the harness that measured them, can be trusted.

use crate::measure::{Fact, Measurements, Status};
use crate::report::charts::caption;
use crate::report::gate::Gate;
use crate::report::naming::name_of;
use crate::report::results::Results;
use crate::report::wording;
use crate::words::{counted, listed, plain_number, rounded, several};

const SMALL_DELAY: &str = "Up to 0.5 ms, or a tenth of the mean delay.";
const PART_OF_DELAY: &str = "It counts in the harness's delay.";

fn faults(results: &Results) -> Vec<String> {
    let count = |status| results.count(|it| it == status);
    let faults = [
        (count(Status::Failed), "failed"),
        (count(Status::NoData), "delivered nothing"),
        (count(Status::HarnessLimited), "measured the harness more than the scheme"),
    ];
    let faults = faults.iter().filter(|(count, _)| *count > 0);
    faults.map(|(count, fault)| format!("{} {fault}.", several(*count, "point"))).collect()
}

/// What to know before trusting the findings.
pub(super) fn doubts(results: &Results) -> Vec<String> {
    let saturates = results.count(Status::is_saturated) > 0;
    let others = [
        (saturates && caption::calibration_remark(results).is_some(), "Where the schemes saturate is not a prediction: it follows from assumptions that were calibrated to a paper.".into()),
        (!results.left_out.is_empty(), "Some runs are left out: their records are damaged, missing or from elsewhere.".into()),
        (results.manifest.finished.is_none(), "The sweep has not finished, so points or runs may be missing.".into()),
        (
            caption::measuring_node_only(results),
            "The peers shared a LAN with no emulated delay, so delays and routes are those at the measuring node alone.".into(),
        ),
    ];
    let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, doubt)| doubt);
    faults(results).into_iter().chain(unsettled(results)).chain(others).collect()
}

/// A capacity search says this for itself, of the probes that decided it.
fn unsettled(results: &Results) -> Option<String> {
    let swept = results.summaries.iter().filter(|_| results.manifest.capacity_ceiling.is_none());
    let all: Vec<_> = swept.filter_map(|point| Some((point, point.settling()?))).collect();
    let (point, settling) = all.last()?;
    Some(format!(
        "At {}, the delay was still falling after the warm-up: {} has {}. Try a longer warmup.",
        several(all.len(), "point"),
        name_of(point),
        wording::settling(*settling)
    ))
}

/// One thing that could have spoilt the results.
pub(super) struct Check {
    pub subject: &'static str,
    pub found: String,
    pub yardstick: &'static str,
    /// `None` for what only explains another check.
    pub is_met: Option<bool>,
}

pub(super) struct Health {
    pub verdict: &'static str,
    /// The verdict for the top of the page, and its class in the style sheet.
    pub badge: String,
    pub class: &'static str,
    pub reason: String,
    pub checks: Vec<Check>,
}

impl Health {
    pub fn of(results: &Results, warnings: usize) -> Self {
        let checks: Vec<Check> =
            [completeness(results), integrity(results)].into_iter().chain(of_harness(results)).collect();
        let failed =
            listed(checks.iter().filter(|it| it.is_met == Some(false)).map(|it| it.subject.to_lowercase()));
        let has_result = results.count(Status::is_a_result) > 0 || Gate::passes_any(results);
        let counted = several(warnings, "warning");
        let (verdict, class, reason) = match warnings {
            _ if !has_result => ("Not usable", "bad", "no point gave a result that can be trusted".into()),
            _ if !failed.is_empty() => ("Use with care", "bad", format!("a check fails, on {failed}")),
            0 => ("Sound", "good", "every check is met, and there are no warnings".into()),
            _ => ("Sound", "inconclusive", format!("every check is met, but read the {counted}")),
        };
        let has_only_warnings = has_result && failed.is_empty() && warnings > 0;
        let badge = if has_only_warnings { format!("sound, with {counted}") } else { verdict.to_lowercase() };
        Self { verdict, badge, class, reason, checks }
    }
}

fn completeness(results: &Results) -> Check {
    let mut faults = faults(results);
    faults.extend((!results.left_out.is_empty()).then(|| "Some runs are left out.".into()));
    faults.extend(results.manifest.finished.is_none().then(|| "The sweep has not finished.".into()));
    let whole =
        format!("{} of {}.", several(results.run_count(), "run"), several(results.summaries.len(), "point"));
    Check {
        subject: "Results",
        is_met: Some(faults.is_empty()),
        found: [vec![whole], faults].concat().join(" "),
        yardstick: "The sweep finished, and each point gave a result.",
    }
}

/// Saturation is what a sweep looks for. A crash or a loss leaves figures that flatter.
fn integrity(results: &Results) -> Check {
    let count = |status| results.count(|it| it == status) as f64;
    let (crashed, lossy) = (count(Status::Crashed), count(Status::Lossy));
    let is_met = crashed + lossy == 0.0;
    let (crashed, lossy) = (counted(crashed, "point", "points"), counted(lossy, "is", "are"));
    Check {
        subject: "Crashes and losses",
        is_met: Some(is_met),
        found: if is_met { "None.".into() } else { format!("{crashed} crashed, and {lossy} lossy.") },
        yardstick: "None, since delays are only of what arrived.",
    }
}

fn of_harness(results: &Results) -> Vec<Check> {
    if results.manifest.is_simulated() {
        let (found, yardstick) = ("None.".into(), "Simulated time does not depend on the machine.");
        return vec![Check { subject: "The harness's delay", found, yardstick, is_met: Some(true) }];
    }
    let pooled = || results.summaries.iter().flat_map(|point| &point.pooled);
    let values = |column| results.summaries.iter().filter_map(move |point| point.number(column));
    let most = |column| values(column).reduce(f64::max).map(rounded);
    let total = |column| values(column).reduce(|a, b| a + b);
    let mut facts = results.summaries.iter().flat_map(|point| point.assessment.facts());
    let has_moved_tail = facts.any(|fact| matches!(fact, Fact::MovedTail { .. }));

    let mut checks = Vec::new();
    let mut add =
        |subject, found, yardstick, is_met| checks.push(Check { subject, found, yardstick, is_met });
    if let Some(lateness) = pooled().filter_map(Measurements::mean_lateness).max() {
        let found = format!("It added at most {} ms to a point's mean.", rounded(lateness.as_millis_f64()));
        add("The harness's delay", found, SMALL_DELAY, Some(!pooled().any(Measurements::is_late)));
    }
    if let Some(ms) = most("harness_p99_ms") {
        let found = format!("It added at most {ms} ms to 99% of a point's deliveries.");
        add(
            "The slowest deliveries",
            found,
            "No percentile is raised by over a tenth.",
            Some(!has_moved_tail),
        );
    }
    if let Some(drops) = total("kernel_drops") {
        let found = format!("The system dropped {}.", counted(drops, "datagram", "datagrams"));
        let is_met = !pooled().any(Measurements::has_many_drops);
        add("Dropped datagrams", found, "Up to 0.1% at each point.", Some(is_met));
    }
    if let Some(error) = most("clock_error_ms").filter(|error| error != "0") {
        let is_met = !pooled().any(Measurements::has_uncertain_clocks);
        add("Clocks", format!("The hosts agreed within {error} ms."), SMALL_DELAY, Some(is_met));
    }
    if let Some(ms) = most("timer_lag_p99_ms") {
        add("Timers", format!("99% of the sends were within {ms} ms of their time."), PART_OF_DELAY, None);
    }
    if let Some(share) = most("steal_pct") {
        let found = format!("A hypervisor took up to {share}% of a host's time.");
        add("Other guests", found, PART_OF_DELAY, None);
    }
    if let Some(share) = most("bot_cpu_pct") {
        let found = format!("Their busiest process took {share}% of a core.");
        add("Bots", found, "Near 100% they fall behind, and add delay.", None);
    }
    if let Some(strays) = total("stray_datagrams").filter(|strays| *strays > 0.0) {
        let found = format!("{} came from elsewhere.", plain_number(strays));
        add("Stray messages", found, "They are ignored.", None);
    }
    checks
}
