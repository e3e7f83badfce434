//! What a real server's status rests on, in words.

use crate::measure::{Incidents, Measurements, Status, Symptom, TargetTally};
use crate::units::Span;
use crate::words::{counted, rounded};

/// From this load on, a host's processes take time from each other.
const CROWDED_CPU_PCT: f64 = 85.0;
/// Bots that are late at this load have not been working, but waiting.
const IDLE_CPU_PCT: f64 = 20.0;

fn symptom(symptom: &Symptom<'_>) -> String {
    let seconds = |at: &Span| rounded(at.as_secs_f64());
    let befell = |Incidents { bots, first_reason }: &Incidents, one, many| {
        format!("{} ({first_reason})", counted(*bots as f64, one, many))
    };
    match symptom {
        Symptom::Crash { at, how } => format!("the server ended {} s into the run, so all later updates count as missed: {how}", seconds(at)),
        Symptom::Refusals(bots) => befell(bots, "bot could not connect", "bots could not connect"),
        Symptom::Disconnects(bots) => befell(bots, "bot lost its connection", "bots lost their connections"),
        Symptom::Stall { at } => format!(
            "the server delivered nothing from {} s into the run on, so all later updates count as missed: it is frozen, or has stopped reading",
            seconds(at)
        ),
        Symptom::Growth(means) => {
            let [first, last] = means.map(|mean| rounded(mean.as_millis_f64()));
            format!("the server fell behind: the delay grew from {first} to {last} ms within the window")
        }
        Symptom::Backlog(wait) => {
            format!(
                "the server fell behind: it held one delivery in a hundred for {} s or more",
                seconds(wait)
            )
        }
        Symptom::SilentDrops => "the server dropped updates in silence, under load or by a filter with too little margin for movement".into(),
    }
}

/// Why the server is held to have given out. What slow bots or a full uplink would show too is not laid on it.
pub(super) fn symptoms(measured: &Measurements) -> Vec<String> {
    let is_blamed = measured.status() == Status::SaturatedServer;
    measured.symptoms().iter().filter(|it| is_blamed || !it.may_be_the_uplinks()).map(symptom).collect()
}

pub(super) fn doubts(measured: &Measurements, target: &TargetTally) -> Vec<String> {
    let (status, mut notes) = (measured.status(), Vec::new());
    let crowded_host = target.shared_host_cpu_pct.filter(|load| *load > CROWDED_CPU_PCT);
    if status == Status::HarnessLimited {
        let lag = rounded(measured.mean_lateness().unwrap_or_default().as_millis_f64());
        let sign = match measured.health.as_ref().and_then(|health| health.kernel_drops) {
            Some(drops @ 1..) => {
                format!("had no room in their sockets for {}", counted(drops as f64, "datagram", "datagrams"))
            }
            _ if target.bots_left_unread => "had unread data in a socket at each look for a second".into(),
            _ => format!("added {lag} ms a delivery"),
        };
        let load = target.bot_cpu_pct.map(|share| format!(", with their busiest process at {share:.0}% CPU"));
        let cure = match crowded_host {
            _ if target.bot_cpu_pct.is_some_and(|load| load < IDLE_CPU_PCT) => {
                "stop other programs, or look in a bot program for a missing flush, a call that blocks, or sockets that are read too seldom"
                    .into()
            }
            Some(load) => format!("they share its host, at {load:.0}% CPU, so give it one of its own"),
            None => "stop other programs, raise the target's `processes`, or add hosts".into(),
        };
        let load = load.unwrap_or_default();
        notes.push(format!("the bots {sign}{load}, so this says nothing of the server: {cure}"));
    }
    let may_be_starved =
        status == Status::SaturatedServer && measured.symptoms().iter().any(Symptom::may_be_the_uplinks);
    if let Some(load) = crowded_host.filter(|_| may_be_starved) {
        notes.push(format!(
            "it shared its host, at {load:.0}% CPU, with the bots, and may hold more on one of its own"
        ));
    }
    if status == Status::Ok && target.has_nagle_step {
        notes.push(
            "the slowest deliveries took 40 ms more than the fastest, as under Nagle's algorithm: unless the server has a tick of that length, check TCP_NODELAY in it and in your own bots".into(),
        );
    }
    if status == Status::NoData && measured.deliveries.expected > 0 {
        let cause = match measured.load.traffic.map_or(0, |traffic| traffic.server_bytes_out) {
            0 => {
                "the server sent them nothing: it is frozen or far behind, or its permissions let nothing through"
            }
            _ => {
                "none reported an update: a bot program must write `deliver` or `show` lines, and the server must pass events on"
            }
        };
        notes.push(format!("the bots connected, but {cause}"));
    }
    notes
}
