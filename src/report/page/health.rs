//! How far the results, and the harness that measured them, can be trusted.

use crate::measure::Status;
use crate::report::figures::caption;
use crate::report::naming::name_of;
use crate::report::results::Results;
use crate::report::settling::Settling;
use crate::words::{counted, rounded, several};

/// What to know before trusting the findings.
pub(super) fn doubts(results: &Results) -> Vec<String> {
    let count = |status| results.summaries.iter().filter(|point| point.status == status).count();
    let faults = [
        (count(Status::Failed), "failed"),
        (count(Status::NoData), "delivered nothing"),
        (count(Status::HarnessLimited), "measured the harness more than the scheme"),
    ];
    let faults = faults
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, fault)| format!("{} {fault}.", several(*count, "point")));

    let saturates = results.summaries.iter().any(|point| point.status.is_saturated());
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
    faults.chain(unsettled(results)).chain(others).collect()
}

/// A capacity search says this for itself, of the probes that decided it.
fn unsettled(results: &Results) -> Option<String> {
    let swept = results.summaries.iter().filter(|_| results.manifest.capacity_ceiling.is_none());
    let all: Vec<_> = swept.filter_map(|point| Some((point, Settling::of(point)?))).collect();
    let (point, settling) = all.last()?;
    Some(format!(
        "At {}, the delay was still falling after the warm-up: {} has {settling}. Try a longer warmup.",
        several(all.len(), "point"),
        name_of(point)
    ))
}

/// How far the harness itself can be trusted.
pub(super) fn of(results: &Results) -> String {
    let values = |column| results.summaries.iter().filter_map(move |point| point.number(column));
    let lateness = results.summaries.iter().filter_map(|point| point.pooled.as_ref()?.mean_lateness()).max();
    let Some(lateness) = lateness else {
        return if results.manifest.is_simulated() {
            "Simulated time does not depend on the machine, so the harness adds no delay."
        } else {
            "No live run has delivered anything."
        }
        .into();
    };
    let worst = |column| rounded(values(column).fold(0.0, f64::max));
    let drops = values("kernel_drops").reduce(|a, b| a + b);
    let most = |column| values(column).reduce(f64::max).map(rounded);
    let tail = most("harness_p99_ms")
        .map_or(String::new(), |ms| format!(" It added at most {ms} ms to 99% of a point's deliveries."));
    let steal = most("steal_pct")
        .map_or(String::new(), |share| format!(" A hypervisor took up to {share}% of a host's time."));
    let traffic = match most("bot_cpu_pct") {
        Some(share) => format!("The busiest process of bots took {share}% of a core"),
        None => drops.map_or("This system does not count dropped datagrams".into(), |drops| {
            format!("The kernel dropped {}", counted(drops, "datagram", "datagrams"))
        }),
    };
    let strays = values("stray_datagrams").fold(0.0, |a, b| a + b);
    format!(
        "At worst, the harness added {} ms to a point's mean delay, and 99% of its sends were within {} ms of their time.{tail}{steal}{} {traffic}, and {} from elsewhere.",
        rounded(lateness.as_millis_f64()),
        worst("timer_lag_p99_ms"),
        match worst("clock_error_ms").as_str() {
            "0" => String::new(),
            error => format!(" The hosts' clocks agreed within {error} ms."),
        },
        counted(strays, "stray message came", "stray messages came")
    )
}
