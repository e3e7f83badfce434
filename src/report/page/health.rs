//! How far the results, and the harness that measured them, can be trusted.

use crate::measure::{Fact, Measurements, Status};
use crate::report::charts::caption;
use crate::report::gate::Gate;
use crate::report::naming::name_of;
use crate::report::results::Results;
use crate::report::wording;
use crate::words::{counted, listed, rounded, several};

const PART_OF_DELAY: &str = "It counts in the harness's delay.";

fn faults(results: &Results) -> Vec<String> {
    let count = |status| results.summaries.iter().filter(|point| point.status() == status).count();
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
    let saturates = results.summaries.iter().any(|point| point.status().is_saturated());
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

#[derive(Clone, Copy, PartialEq)]
enum Grade {
    Sound,
    Doubtful,
    Unusable,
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
    grade: Grade,
    warnings: usize,
    pub reason: String,
    pub checks: Vec<Check>,
}

impl Health {
    pub fn of(results: &Results, warnings: usize) -> Self {
        let checks: Vec<Check> =
            [completeness(results), integrity(results)].into_iter().chain(of_harness(results)).collect();
        let failed =
            listed(checks.iter().filter(|it| it.is_met == Some(false)).map(|it| it.subject.to_lowercase()));
        let has_result = results.summaries.iter().any(|it| it.status().is_a_result())
            || Gate::of(results).passes_any(results);
        let (grade, reason) = match warnings {
            _ if !has_result => (Grade::Unusable, "no point gave a result that can be trusted".into()),
            _ if !failed.is_empty() => (Grade::Doubtful, format!("a check fails, on {failed}")),
            0 => (Grade::Sound, "every check is met, and there are no warnings".into()),
            _ => (Grade::Sound, format!("every check is met, but read the {}", several(warnings, "warning"))),
        };
        Self { grade, warnings, reason, checks }
    }

    /// The verdict for the top of the page, and its class in the style sheet.
    pub fn badge(&self) -> (String, &'static str) {
        let verdict = self.verdict().to_lowercase();
        match (self.grade, self.warnings) {
            (Grade::Sound, 0) => (verdict, "good"),
            (Grade::Sound, count) => {
                (format!("{verdict}, with {}", several(count, "warning")), "inconclusive")
            }
            _ => (verdict, "bad"),
        }
    }

    pub fn verdict(&self) -> &'static str {
        match self.grade {
            Grade::Sound => "Sound",
            Grade::Doubtful => "Use with care",
            Grade::Unusable => "Not usable",
        }
    }
}

fn completeness(results: &Results) -> Check {
    let faults = faults(results);
    let gaps = [
        (!results.left_out.is_empty(), "Some runs are left out."),
        (results.manifest.finished.is_none(), "The sweep has not finished."),
    ];
    let gaps = gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.into());
    let faults: Vec<String> = faults.into_iter().chain(gaps).collect();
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
    let count = |status| results.summaries.iter().filter(|point| point.status() == status).count() as f64;
    let (crashed, lossy) = (count(Status::Crashed), count(Status::Lossy));
    Check {
        subject: "Crashes and losses",
        is_met: Some(crashed + lossy == 0.0),
        found: if crashed + lossy == 0.0 {
            "None.".into()
        } else {
            format!(
                "{} crashed, and {} lossy.",
                counted(crashed, "point", "points"),
                counted(lossy, "is", "are")
            )
        },
        yardstick: "None, since delays are only of what arrived.",
    }
}

fn of_harness(results: &Results) -> Vec<Check> {
    let check = |subject, found, yardstick, is_met| Check { subject, found, yardstick, is_met };
    if results.manifest.is_simulated() {
        let reason = "Simulated time does not depend on the machine.";
        return vec![check("The harness's delay", "None.".into(), reason, Some(true))];
    }
    let pooled = || results.summaries.iter().flat_map(|point| &point.pooled);
    let values = |column| results.summaries.iter().filter_map(move |point| point.number(column));
    let most = |column| values(column).reduce(f64::max).map(rounded);
    let total = |column| values(column).reduce(|a, b| a + b);
    let mut facts = results.summaries.iter().flat_map(|point| point.assessment.facts());
    let has_moved_tail = facts.any(|fact| matches!(fact, Fact::MovedTail { .. }));
    let lateness = pooled().filter_map(Measurements::mean_lateness).max();
    let checks = [
        lateness.map(|lateness| {
            check(
                "The harness's delay",
                format!("It added at most {} ms to a point's mean.", rounded(lateness.as_millis_f64())),
                "Up to 0.5 ms, or a tenth of the mean delay.",
                Some(!pooled().any(Measurements::is_late)),
            )
        }),
        most("harness_p99_ms").map(|ms| {
            let found = format!("It added at most {ms} ms to 99% of a point's deliveries.");
            check(
                "The slowest deliveries",
                found,
                "No percentile is raised by over a tenth.",
                Some(!has_moved_tail),
            )
        }),
        total("kernel_drops").map(|drops| {
            let found = format!("The system dropped {}.", counted(drops, "datagram", "datagrams"));
            check(
                "Dropped datagrams",
                found,
                "Up to 0.1% at each point.",
                Some(!pooled().any(Measurements::has_many_drops)),
            )
        }),
        most("clock_error_ms").filter(|error| error != "0").map(|error| {
            let is_met = !pooled().any(Measurements::has_uncertain_clocks);
            check(
                "Clocks",
                format!("The hosts agreed within {error} ms."),
                "Up to 0.5 ms, or a tenth of the mean delay.",
                Some(is_met),
            )
        }),
        most("timer_lag_p99_ms").map(|ms| {
            check(
                "Timers",
                format!("99% of the sends were within {ms} ms of their time."),
                PART_OF_DELAY,
                None,
            )
        }),
        most("steal_pct").map(|share| {
            check(
                "Other guests",
                format!("A hypervisor took up to {share}% of a host's time."),
                PART_OF_DELAY,
                None,
            )
        }),
        most("bot_cpu_pct").map(|share| {
            check(
                "Bots",
                format!("Their busiest process took {share}% of a core."),
                "Near 100% they fall behind, and add delay.",
                None,
            )
        }),
        total("stray_datagrams").filter(|strays| *strays > 0.0).map(|strays| {
            let found = format!("{} from elsewhere.", counted(strays, "came", "came"));
            check("Stray messages", found, "They are ignored.", None)
        }),
    ];
    checks.into_iter().flatten().collect()
}
