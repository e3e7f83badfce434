//! What a run's or a point's status would hide, in words.

use super::target_notes;
use crate::measure::{
    DeliveryTally, HostLoad, Load, Measurements, MetricTally, Overload, Resource, StateTally, Status,
    capped_buffer_remedy, is_moved,
};
use crate::network::{LONG_WAIT, sites_in_words};
use crate::units::Span;
use crate::words::{counted, listed, rounded, share};

/// With fewer deliveries, the 99.9th percentile is just the longest delay.
const FEWEST_FOR_P999: u64 = 1000;
/// A queue that is nearly full holds less by chance.
const LONG_BACKLOG: Span = Span::from_millis(500);
const MANY_FLAWS_PCT: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It only spells out the status, and is no warning.
    Detail,
    /// A busy machine gives nearly every live point this one.
    MovedTail,
    Doubt,
}

pub(super) fn has_uncertain_clocks(measured: &Measurements) -> bool {
    let both = measured.health.as_ref().zip(measured.deliveries.mean());
    both.is_some_and(|(health, mean)| health.clock_error > mean / 10)
}

pub(crate) struct Note {
    pub kind: Kind,
    pub text: String,
}

pub(crate) fn of(measured: &Measurements) -> Vec<Note> {
    let status = measured.status();
    let of_misses = if status.is_saturated() { Kind::Detail } else { Kind::Doubt };
    let kinds: [(Kind, Vec<String>); 10] = [
        (Kind::Doubt, target_notes::symptoms(measured)),
        (Kind::Detail, measured.load.overloads.iter().map(overload).collect()),
        (of_misses, misses(measured, status)),
        (of_misses, sight(measured)),
        (Kind::Doubt, load(&measured.load, status)),
        (
            Kind::Doubt,
            measured
                .metrics
                .0
                .iter()
                .filter_map(self_reported)
                .chain(measured.state.iter().flat_map(state))
                .collect(),
        ),
        (Kind::Doubt, measured.target.iter().flat_map(|it| target_notes::doubts(measured, it)).collect()),
        (Kind::Doubt, harness(measured, status)),
        (Kind::Detail, server_site(&measured.drawn_server_sites).into_iter().collect()),
        (Kind::MovedTail, moved_tail(measured, status).into_iter().collect()),
    ];
    kinds
        .into_iter()
        .flat_map(|(kind, texts)| texts.into_iter().map(move |text| Note { kind, text }))
        .collect()
}

fn overload(&Overload { resource, queues, load }: &Overload) -> String {
    let subject = match resource {
        Resource::ServerProcessor => "the server's own computing needs".into(),
        Resource::ServerQueue => "the server was offered".into(),
        Resource::Uplink => counted(queues as f64, "uplink was offered", "uplinks were offered up to"),
        Resource::ServerUplink => "the server's uplink was offered".into(),
        Resource::Downlink => counted(queues as f64, "downlink was offered", "downlinks were offered up to"),
        Resource::PeerProcessor => {
            counted(queues as f64, "peer's own computing needs", "peers' own computing needs up to")
        }
    };
    let capacity = match resource {
        Resource::ServerProcessor | Resource::PeerProcessor => "the time that there is",
        Resource::Uplink | Resource::Downlink if queues > 1 => "what they can carry",
        _ => "what it can carry",
    };
    let times =
        load.map_or("more than".into(), |load| format!("{} times", rounded((load * 100.0).ceil() / 100.0)));
    format!("{subject} {times} {capacity}")
}

fn server_site(drawn: &[String]) -> Option<String> {
    (!drawn.is_empty()).then(|| format!("the seed put the server at {}", sites_in_words(drawn)))
}

fn sight(measured: &Measurements) -> Vec<String> {
    let Some((ages, seen)) = measured.ages.as_ref().zip(measured.awareness.as_ref()) else {
        return Vec::new();
    };
    let flaws = [
        (
            seen.neighbours - seen.known,
            seen.neighbours,
            "of the peers in an AoI were not shown, and so are in no age",
        ),
        (seen.ghosts, seen.shown, "of the shown peers had left, or were far away"),
        (
            ages.postdated,
            ages.all.count(),
            "of the shown positions had too new a time, so their ages count from their reports, as far as movement tells",
        ),
    ];
    let many = flaws.into_iter().filter(|(part, whole, _)| part * 100 > whole * MANY_FLAWS_PCT);
    many.map(|(part, whole, what)| format!("{} {what}", share(part, whole))).collect()
}

fn misses(measured: &Measurements, status: Status) -> Vec<String> {
    let deliveries = &measured.deliveries;
    if deliveries.all.count() == 0 && deliveries.expected > 0 && measured.has_sightings() {
        return vec!["it delivered no event, and is judged by what it shows".into()];
    }
    let &DeliveryTally { expected, known_misses, .. } = deliveries;
    if expected == 0 {
        let remedy = "raise peers or duration, or where peers come and go, shorten warmup and drain";
        return vec![format!("no counted event had a recipient: {remedy}")];
    }
    let of_expected =
        |part: u64| format!("{} ({})", counted(part as f64, "delivery", "deliveries"), share(part, expected));
    let Some(known) = known_misses else {
        let missed = Some(deliveries.missed()).filter(|missed| *missed > 0);
        return missed.map(|missed| format!("it missed {}", of_expected(missed))).into_iter().collect();
    };
    let mut notes = Vec::new();
    if known.unfinished > 0 {
        let remedy = if status.is_saturated() { "" } else { ", so the delays are too low: raise drain" };
        notes.push(format!("it missed {} still under way at the end{remedy}", of_expected(known.unfinished)));
    }
    // Loss also costs a few deliveries by way of lost positions and lists.
    let unexplained = deliveries.missed() - known.unfinished - known.lost;
    if unexplained * 20 > known.lost {
        let cause = match known.lost {
            0 => "that no modelled loss explains",
            _ => "besides those whose copies were lost, as when loss keeps nodes from knowing of each other",
        };
        notes.push(format!("it missed {} {cause}", of_expected(unexplained)));
    }
    notes
}

fn load(load: &Load, status: Status) -> Vec<String> {
    let mut notes = Vec::new();
    if status == Status::Ok && load.opening_backlog > LONG_BACKLOG {
        notes.push(format!(
            "a queue began the window with {} s of work from the start, so the delays may be too high: raise warmup",
            rounded(load.opening_backlog.as_secs_f64())
        ));
    }
    if status == Status::Ok && load.long_waits * 100 > load.queued {
        notes.push(format!(
            "{} of the datagrams waited over {} ms in modelled queues that carry their load on average: see p99_ms",
            share(load.long_waits, load.queued),
            LONG_WAIT.as_millis_f64()
        ));
    }
    if let (false, dropped @ 1..) = (status.is_saturated(), load.traffic.map_or(0, |traffic| traffic.dropped))
    {
        notes.push(format!(
            "queues that carry their load on average dropped {} in bursts: see network.queue_limit",
            counted(dropped as f64, "datagram", "datagrams")
        ));
    }
    if status == Status::Ok && load.overdrawn_uplinks > 0 {
        notes.push(format!(
            "{} carried more than the rate, out of network.burst_bytes: a longer duration may saturate",
            counted(load.overdrawn_uplinks as f64, "uplink", "uplinks")
        ));
    }
    // Greetings and farewells need no link.
    if load.sent_without_link * 10 > load.sent_to_peers {
        notes.push(format!(
            "{} of its messages between peers went over no held link, and so paid no keep-alives: for a fair comparison, declare its links",
            share(load.sent_without_link, load.sent_to_peers)
        ));
    }
    notes
}

fn self_reported(tally: &MetricTally) -> Option<String> {
    let (limit, warning) = tally.metric.warn_above.as_ref()?;
    (tally.value()? > *limit).then(|| format!("{warning}: see {}", tally.metric.name))
}

/// What the state checker counts as harm: a column, and what one and many of it are called.
pub(super) const HARM: [(&str, &str, &str); 4] = [
    ("double_owned", "object owned twice", "objects owned twice"),
    ("objects_lost", "object lost", "objects lost"),
    ("trades_torn", "trade torn", "trades torn"),
    ("trades_in_doubt", "trade left in doubt", "trades left in doubt"),
];

fn state(tally: &StateTally) -> Vec<String> {
    let mut notes = Vec::new();
    let counts = [tally.double_owned, tally.objects_lost, tally.trades_torn, tally.trades_in_doubt];
    let harm = counts.into_iter().zip(HARM).filter(|(count, _)| *count > 0);
    let harm = listed(harm.map(|(count, (_, one, many))| counted(count as f64, one, many)));
    if !harm.is_empty() {
        let excuse = match tally.objects_lost - tally.objects_lost_with_backup {
            1.. if tally.was_cut_off => "; some may only have been under way, so raise objects.healing",
            0 if tally.double_owned + tally.trades_torn == 0 => {
                ", all where an owner and its backups crashed together"
            }
            _ => "",
        };
        notes.push(format!("the state checker found {harm}{excuse}"));
    }
    if tally.imbalance() > 0 {
        let [money, goods] = [tally.money_imbalance, tally.goods_imbalance].map(Option::unwrap_or_default);
        notes.push(format!("the totals are off by {money} in money and {goods} in goods"));
    }
    if let Some(open @ 1..) = tally.trades_under_way {
        let trades = counted(open as f64, "trade was", "trades were");
        notes.push(format!(
            "{trades} settled on one side and promised on the other when the run ended: raise objects.healing"
        ));
    }
    let setbacks = [
        (tally.trades_aborted, tally.trades_aborted + tally.trades_committed, "trades were aborted"),
        (
            tally.updates.saturating_sub(tally.updates_applied),
            tally.updates,
            "object updates were not applied",
        ),
    ];
    let setbacks = setbacks.into_iter().filter(|(part, whole, _)| part * 10 > *whole);
    let setbacks =
        listed(setbacks.map(|(part, whole, fate)| format!("{} of the {fate}", share(part, whole))));
    if !setbacks.is_empty() {
        notes.push(format!(
            "{setbacks}: unless loss or crashes explain it, try a longer warmup, longer time-outs or lower rates"
        ));
    }
    notes
}

fn harness(measured: &Measurements, status: Status) -> Vec<String> {
    let Some(health) = &measured.health else { return Vec::new() };
    let mut notes = Vec::new();
    if status == Status::HarnessLimited && measured.target.is_none() {
        let tail = measured.deliveries.value("harness_p99_ms");
        let host = health
            .worst_host()
            .map(|host| format!(", worst on host {} at {:.0}% CPU", host.name, host.cpu_pct));
        notes.push(format!(
            "the harness added {} ms a delivery{} and the kernel dropped {} datagrams{}: stop other programs, add hosts, raise live.peers_per_process, or on a virtual machine set live.keep_cores_awake",
            rounded(measured.mean_lateness().unwrap_or_default().as_millis_f64()),
            tail.map_or(String::new(), |p99| format!(" ({} ms at the 99th percentile)", rounded(p99))),
            health.kernel_drops.unwrap_or(0),
            host.unwrap_or_default()
        ));
    }
    let has_dropped = |host: &&HostLoad| host.kernel_drops > 0 || health.lost_datagrams > 0;
    let capped =
        health.hosts.iter().filter(has_dropped).find_map(|host| Some((host, host.capped_buffer_bytes?)));
    notes.extend(
        capped.map(|(host, bytes)| format!("on host {}, {}", host.name, capped_buffer_remedy(bytes))),
    );
    if health.lost_datagrams > 0 {
        notes.push(format!(
            "the real network or a full socket lost {} datagrams, so misses need not be the scheme's",
            health.lost_datagrams
        ));
    }
    if has_uncertain_clocks(measured) {
        notes.push(format!(
            "the hosts' clocks are known only to {:.1} ms, over a tenth of the mean delay, so a delay may be wrong by as much",
            health.clock_error.as_millis_f64()
        ));
    }
    if let negative @ 1.. = measured.deliveries.negative_delays {
        notes.push(format!(
            "{negative} delays were negative and are recorded as 0: the hosts' clocks disagree"
        ));
    }
    notes
}

/// The percentiles that the harness's lateness has raised by over a tenth.
fn moved_tail(measured: &Measurements, status: Status) -> Option<String> {
    let (actual, without) = (&measured.deliveries, measured.deliveries.without_lateness()?);
    let thin_tail = ["p999_ms"].into_iter().filter(|_| actual.reported().count() >= FEWEST_FOR_P999);
    let moved = |column: &str| {
        let (from, to) = (without.value(column)?, actual.value(column)?);
        let span = |ms: f64| Span::from_secs_f64(ms / 1e3);
        is_moved(span(from), span(to) - span(from))
            .then(|| format!("{column} from {} to {}", rounded(from), rounded(to)))
    };
    let moved = listed(["p50_ms", "p90_ms", "p99_ms"].into_iter().chain(thin_tail).filter_map(moved));
    let steal = measured
        .health
        .as_ref()?
        .steal_pct()
        .filter(|steal| *steal >= 1.0 && status != Status::HarnessLimited);
    let steal = steal
        .map_or(String::new(), |steal| format!(", with {steal:.0}% steal time: see live.keep_cores_awake"));
    (!moved.is_empty()).then(|| format!("the harness's own lateness raised {moved}{steal}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::{Health, Lateness};
    use crate::testing::{notes as texts, simulate};

    #[test]
    fn what_the_status_hides_is_said() {
        // Without a burst, 62 bytes take 124 ms at this rate, though the load is half of it.
        let slow = "events.rate = 2\npositions.rate = 2\nnetwork = { uplink = '4kbit/s', burst_bytes = 0 }";
        for (settings, status, wanted) in [
            (slow, Status::Ok, "of the datagrams waited over 100 ms"),
            ("network.uplink = '3.8kbit/s'", Status::Ok, "50 uplinks carried more"),
            ("world.size = 1000000", Status::NoData, "no counted event had a recipient"),
            (
                "drain = '0s'\nworld.size = 500",
                Status::Ok,
                "still under way at the end, so the delays are too low",
            ),
            (
                "warmup = '0s'\nworld.size = 500\nnetwork.jitter = '20ms'\nevents.rate = 50\nnetwork.uplink = '1Mbit/s'",
                Status::Ok,
                "that no modelled loss explains",
            ),
        ] {
            let measured = simulate(&format!("scheme = 'server'\npeers = 50\n{settings}"));
            let notes = texts(&measured);
            assert_eq!((measured.status(), notes.len()), (status, 1), "{notes:?}");
            assert!(notes[0].contains(wanted), "{notes:?}");
        }
    }

    #[test]
    fn misses_that_the_configured_loss_explains_get_no_note() {
        for scheme in ["aop", "p2p", "server"] {
            let measured = simulate(&format!("scheme = '{scheme}'\npeers = 80\nnetwork.loss_pct = 5"));
            assert!(measured.deliveries.missed() > 50);
            assert_eq!(texts(&measured), [""; 0], "{scheme}");
        }
    }

    #[test]
    fn drops_in_a_capped_buffer_name_rmem_max() {
        let notes = |kernel_drops, capped_buffer_bytes| {
            let hosts = vec![HostLoad { kernel_drops, capped_buffer_bytes, ..HostLoad::default() }];
            texts(&Measurements {
                health: Some(Health { hosts, ..Health::default() }),
                ..Measurements::default()
            })
            .concat()
        };
        assert!(
            notes(3, Some(212_992)).contains("capped at 212,992 bytes")
                && notes(3, Some(1)).contains("rmem_max")
        );
        assert!(!(notes(0, Some(212_992)) + &notes(3, None)).contains("rmem_max"));
    }

    #[test]
    fn a_clock_error_of_over_a_tenth_of_the_mean_is_warned_of() {
        let notes = |clock_error_ms| {
            let health = Health { clock_error: Span::from_millis(clock_error_ms), ..Health::default() };
            let mut measured = Measurements { health: Some(health), ..Measurements::default() };
            measured.deliveries.expected = 1;
            measured.deliveries.all.direct.record(Span::from_millis(25));
            texts(&measured).concat()
        };
        assert_eq!(notes(2), "");
        assert!(notes(3).contains("known only to 3.0 ms"));
    }

    #[test]
    fn a_percentile_that_the_harness_moved_by_a_tenth_gets_a_note() {
        let notes = |late_ms| {
            let mut measured = Measurements { health: Some(Health::default()), ..Measurements::default() };
            let (deliveries, mut parts) = (&mut measured.deliveries, Lateness::default());
            for (late, count) in [(Span::ZERO, 490), (Span::from_millis(late_ms), 10)] {
                deliveries.all.direct.record_many(Span::from_millis(20) + late, count);
                parts.added.record_many(late, count);
                parts.rest.record_many(Span::from_millis(20), count);
            }
            deliveries.expected = 500;
            (deliveries.all.lateness, deliveries.measuring_node.lateness) =
                (Some(parts), Some(Lateness::default()));
            assert_eq!(measured.status(), Status::Ok);
            texts(&measured).concat()
        };
        assert_eq!(notes(1), "");
        assert_eq!(notes(15), "the harness's own lateness raised p99_ms from 20 to 35");
    }
}
