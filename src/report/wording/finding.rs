//! An assessment's findings. Each is a clause that can follow a point's name, or stand in its `note`.

use super::harness;
use crate::measure::{
    BlindPeers, Fact, Flaw, Harm, Incidents, Overload, Resource, Settling, Share, SilentInstance,
    SlowInstance, capped_buffer_remedy,
};
use crate::network::{Backlog, LONG_WAIT, sites_in_words};
use crate::units::{Span, Time};
use crate::words::{counted, listed, percentage, rounded, share};

/// What one and many of each harm are called, in the order of [`Harm::COLUMNS`].
const HARMS: [(&str, &str); 4] = [
    ("object owned twice", "objects owned twice"),
    ("object lost", "objects lost"),
    ("trade torn", "trades torn"),
    ("trade left in doubt", "trades left in doubt"),
];

fn seconds(span: Span) -> String {
    format!("{} s", rounded(span.as_secs_f64()))
}

fn during([from, until]: [Time; 2]) -> String {
    format!("from {} to {} into the run", seconds(from.since_start()), seconds(until.since_start()))
}

fn percent(&Share { part, whole }: &Share) -> String {
    share(part, whole)
}

fn deliveries(missed: &Share) -> String {
    format!("{} ({})", counted(missed.part as f64, "delivery", "deliveries"), percent(missed))
}

fn befell(Incidents { bots, first_reason }: &Incidents, one: &str, many: &str) -> String {
    format!("{} ({first_reason})", counted(*bots as f64, one, many))
}

pub(super) fn slow_instance(SlowInstance { name, means, are_ages, .. }: &SlowInstance) -> String {
    let ([own, others], measure) =
        (means.map(|it| rounded(it.as_millis_f64())), if *are_ages { "age" } else { "delay" });
    format!(
        "the bots on instance {name} have a mean {measure} of {own} ms, and those on the other instances {others} ms"
    )
}

pub(crate) fn fact(fact: &Fact) -> String {
    match fact {
        Fact::Failure(reason) => reason.clone(),
        Fact::Crash { at, how } => {
            format!("the server ended {} into the run, so all later updates count as missed: {how}", seconds(*at))
        }
        Fact::AllClosed { at, reason } => format!(
            "the server ended, or closed every connection at once, {} into the run ({reason})",
            seconds(at.since_start())
        ),

        Fact::Overload(found) => overload(found),
        Fact::Refusals(bots) => befell(bots, "bot could not connect", "bots could not connect"),
        Fact::Disconnects(bots) => befell(bots, "bot lost its connection", "bots lost their connections"),
        Fact::Stall { at } => format!(
            "the server delivered nothing from {} into the run on, so all later updates count as missed: it is frozen, or has stopped reading",
            seconds(*at)
        ),
        Fact::Pause(times) => format!("nothing was delivered {}", during(*times)),
        Fact::SilentInstance(SilentInstance { number, from, until: Some(until) }) => {
            format!("instance {number} sent its bots nothing {}", during([*from, *until]))
        }
        Fact::SilentInstance(SilentInstance { number, from, until: None }) => format!(
            "instance {number} sent its bots nothing from {} into the run on: it is frozen, or has stopped reading",
            seconds(from.since_start())
        ),
        Fact::Growth(means) => {
            let [first, last] = means.map(|mean| rounded(mean.as_millis_f64()));
            format!("the server fell behind: the delay grew from {first} to {last} ms within the window")
        }
        Fact::Holds { longest, during: times } => {
            let when = times.map(|times| format!(", {}", during(times))).unwrap_or_default();
            format!("the server fell behind: it held updates back for up to {}{when}", seconds(*longest))
        }
        Fact::Shedding { dropped, cpu_pct } => {
            format!("the server dropped {} in silence, at {cpu_pct:.0}% of a core", deliveries(dropped))
        }

        Fact::NoRecipients => "no counted event had a recipient: raise peers or duration, or where peers come and go, shorten churn.grace and drain".into(),
        Fact::NothingShown => "it had no events, and showed no peer in an AoI: set positions.share, raise peers or events.rate, or see that your own bots call `show`".into(),
        Fact::NothingArrived { server_sent: None } => "no update arrived".into(),
        Fact::NothingArrived { server_sent: Some(false) } => "the bots connected, but the server sent them nothing: it is frozen or far behind, or its permissions let nothing through".into(),
        Fact::NothingArrived { server_sent: Some(true) } => "the bots connected, but none reported an update: the server's permissions must let events through, and a script or a bot program must report them by `deliver` or `show`".into(),
        Fact::LostAll => "it lost every event; for a run with positions only, set events.rate = 0".into(),
        Fact::Loss(Flaw::Missed, missed) => format!(
            "it lost {} that the modelled network does not explain, though nothing was overloaded",
            deliveries(missed)
        ),
        Fact::Loss(flaw, found) => format!("{}, beyond what the network and churn explain", sight(*flaw, found)),
        Fact::Blind(peers) => blind(peers),

        Fact::Unfinished(missed) => format!(
            "it missed {} still under way at the end, so the delays are too low; a longer drain lets them arrive",
            deliveries(missed)
        ),
        Fact::CutOff(missed) => format!(
            "it missed {} in or just after a spell of loss that had cut off the sender or the receiver",
            deliveries(missed)
        ),
        Fact::InFaults(missed) => format!("it missed {} in planned faults", deliveries(missed)),
        Fact::NeverBack(peers) => format!("{} after the last fault", counted(*peers as f64, "peer never came back", "peers never came back")),
        Fact::NeverNormal => "after a fault, its misses, unseen peers or delay were not back to normal by the end of the run".into(),
        Fact::JustJoined(missed) => format!("it missed {} in the first round trips after a join", deliveries(missed)),
        Fact::FewUnexplained(missed) => format!("it missed {} of which the network lost no copy", deliveries(missed)),
        Fact::MissedUnknown(missed) => format!("it missed {}", deliveries(missed)),
        Fact::SightFlaw(flaw, found) => sight(*flaw, found),
        Fact::Postdated(ages) => format!(
            "{} of the shown positions had too new a time, so their ages count from their reports, as far as movement tells",
            percent(ages)
        ),
        Fact::OpeningBacklog(work) => format!(
            "a queue began the window with {} of work from the start, so the delays may be too high: raise warmup",
            seconds(*work)
        ),
        Fact::LongWaits(datagrams) => format!(
            "{} of the datagrams waited over {} ms in modelled queues, in short bursts: see p99_ms",
            percent(datagrams),
            LONG_WAIT.as_millis_f64()
        ),
        Fact::BurstDrops(datagrams) => format!(
            "queues dropped {} in short bursts: see network.queue_limit",
            counted(*datagrams as f64, "datagram", "datagrams")
        ),
        Fact::OverdrawnUplinks(uplinks) => format!(
            "{} carried more than the rate in a burst, out of network.burst_bytes",
            counted(*uplinks as f64, "uplink", "uplinks")
        ),
        Fact::Unlinked(messages) => format!(
            "{} of its messages between peers went over no held link, and so paid no keep-alives: for a fair comparison, declare its links",
            percent(messages)
        ),
        Fact::SelfReported { metric, value, warning } => format!("{warning}: {metric} is {}", rounded(*value)),
        Fact::NeverScraped { metric, reason } => format!("the scraped metric {metric} never had a value: {reason}"),
        Fact::GrowingMemory { mb_per_min, during: times } => format!(
            "the server's memory kept growing, by {} MB a minute {}, while the number online was steady: look for a leak",
            rounded(*mb_per_min),
            during(*times)
        ),
        Fact::Harm(found) => {
            let excuse = match found {
                Harm { may_be_under_way: true, .. } => "; some may only have been under way, so raise objects.healing",
                Harm { is_all_with_backups: true, .. } => ", all where an owner and its backups crashed together",
                _ => "",
            };
            let restarts = (found.lost_in_restarts > 0).then(|| format!("; a restart of the server took {} of the objects", found.lost_in_restarts));
            format!("the state checker found {}{}{excuse}", harm(found.counts.map(|count| count as f64)), restarts.unwrap_or_default())
        }
        Fact::Imbalance { money, goods } => format!("the totals are off by {money} in money and {goods} in goods"),
        Fact::TradesUnderWay(trades) => format!(
            "{} settled on one side and promised on the other when the run ended: raise objects.healing",
            counted(*trades as f64, "trade was", "trades were")
        ),
        Fact::Setbacks { aborted_trades, unapplied_updates } => {
            let fates = [(aborted_trades, "trades were aborted"), (unapplied_updates, "object updates were not applied")];
            let fates = fates.into_iter().filter_map(|(part, fate)| Some(format!("{} of the {fate}", percent(part.as_ref()?))));
            format!("{}: unless loss or crashes explain it, try a longer warmup, longer time-outs or lower rates", listed(fates))
        }
        Fact::ServerElsewhere => "the server's CPU and memory are unknown, since the process that listens is no descendant of `start`, as with docker run: give `pid` a command that prints its number".into(),
        Fact::Misplaced => "most of the unseen peers were shown, but far from anywhere that they had been: check the ids, the axes, the origin, and that positions are in centimetres".into(),
        Fact::Misdated => "the times of shown positions seem to count milliseconds or seconds, and were read as such: give microseconds".into(),
        Fact::Strangers => "most of the ghosts had an id that no peer ever had: show a peer by the id that peerbench gave it".into(),
        Fact::Overruled { m_per_s } => format!("the server moved the bots {} m/s from where their inputs led, which is over half of what those asked for: unless it teleports or blocks them, check the units of the velocity and of `at`", rounded(*m_per_s)),
        Fact::UnheededFixes => "the bots say where the server has put them, but are judged by their own course: set authority = \"server\" in the target".into(),
        Fact::SlowInstance(slow) => slow_instance(slow),
        Fact::Duplicates(copies) => format!(
            "its bots got {} of events that they already had ({} of those expected)",
            counted(copies.part as f64, "copy", "copies"),
            percent(copies)
        ),
        Fact::NagleStep => "the slowest deliveries took 40 ms more than the fastest, as under Nagle's algorithm: unless the server has a tick of that length, check TCP_NODELAY in it and in your own bots".into(),
        Fact::CrowdedHost { cpu_pct } => {
            format!("it shared its host, at {cpu_pct:.0}% CPU, with the bots, and may do better on one of its own")
        }
        Fact::DrawnServerSites(sites) => format!("the seed put the server at {}", sites_in_words(sites)),

        Fact::LateHarness { added, p99_ms, longest, kernel_drops, worst_host } => {
            harness::late_nodes(*added, *p99_ms, *longest, *kernel_drops, worst_host.as_ref())
        }
        Fact::LateBots { sign, cpu_pct, cure, leaves_it_open } => harness::late_bots(*sign, *cpu_pct, *cure, *leaves_it_open),
        Fact::CappedBuffer { host, bytes } => format!("on host {host}, {}", capped_buffer_remedy(*bytes)),
        Fact::LostDatagrams(datagrams) => {
            format!("the real network or a full socket lost {datagrams} datagrams, so misses need not be the scheme's")
        }
        Fact::UncertainClocks(error) => format!(
            "the hosts' clocks are known only to {:.1} ms, over a tenth of the mean delay, so a delay may be wrong by as much",
            error.as_millis_f64()
        ),
        Fact::NegativeDelays(delays) => {
            format!("{delays} delays were negative and are recorded as 0: the hosts' clocks disagree")
        }
        Fact::MovedTail { moved, steal_pct } => harness::moved_tail(moved, *steal_pct),
    }
}

/// The same for a stage or a fault, where the words for a whole run would not be true of it.
pub(in crate::report) fn fact_of_phase(found: &Fact) -> String {
    match found {
        Fact::NoRecipients => "no event that was due in this phase had a recipient that counts: it is too short, too few were online, or all were still within churn.grace".into(),
        Fact::NothingShown => "no event was due in this phase, and no peer was shown in an AoI: it is too short, or too few were online".into(),
        Fact::NothingArrived { .. } | Fact::LostAll => "no update that was due in this phase arrived".into(),
        Fact::NeverNormal => "after this fault, the misses, unseen peers or delay were not back to normal by the end of the run".into(),
        Fact::OpeningBacklog(work) => {
            format!("a queue began this phase with {} of work from before it, which is in its delays", seconds(*work))
        }
        Fact::Growth(_) => fact(found).replace("the window", "this phase"),
        Fact::LostDatagrams(_) | Fact::CappedBuffer { .. } => format!("in the run as a whole, {}", fact(found)),
        _ => fact(found),
    }
}

fn overload(found: &Overload) -> String {
    let &Overload { resource, queues, load, backlog } = found;
    let (one, many) = match resource {
        Resource::ServerProcessor => ("the server's own computing needs", ""),
        Resource::ServerQueue => ("the server was offered", ""),
        Resource::ServerUplink => ("the server's uplink was offered", ""),
        Resource::Uplink => ("1 uplink was offered", "uplinks were offered"),
        Resource::Downlink => ("1 downlink was offered", "downlinks were offered"),
        Resource::PeerProcessor => ("1 peer's own computing needs", "peers' own computing needs"),
    };
    let capacity = match (resource, queues) {
        (Resource::ServerProcessor | Resource::PeerProcessor, _) => "the time that there is",
        (_, 2..) => "what they can carry",
        _ => "what it can carry",
    };
    let (subject, up_to) =
        if queues > 1 { (counted(queues as f64, "", many), "up to ") } else { (one.into(), "") };
    let peak =
        |it: &Backlog| format!("{} of work at {}", seconds(it.longest), seconds(it.longest_at.since_start()));
    if let Some(backlog) = backlog.filter(|_| found.passing().is_some()) {
        let (during, peak) = (during([backlog.from, backlog.until]), peak(&backlog));
        return format!(
            "{subject} more than {capacity} for a while: the backlog lasted {during}, and peaked with {peak}"
        );
    }
    let Some(load) = load else { return format!("{subject} more than {capacity}") };
    let growth = backlog.map(|it| {
        format!(
            ", and from {} into the run on its backlog grew to {}",
            seconds(it.from.since_start()),
            peak(&it)
        )
    });
    let times = rounded((load * 100.0).ceil() / 100.0);
    format!("{subject} {up_to}{times} times {capacity}{}", growth.unwrap_or_default())
}

fn sight(flaw: Flaw, found: &Share) -> String {
    match flaw {
        Flaw::Ghosts => format!("{} of the shown peers had left, or were far away", percent(found)),
        _ => format!("{} of the peers in an AoI were not shown, and so are in no age", percent(found)),
    }
}

fn blind(&BlindPeers { peers, first, flaw, got_pct, are_senders }: &BlindPeers) -> String {
    let (verb, what) = match flaw {
        _ if are_senders => ("reached", "its events' recipients"),
        Flaw::Missed => ("got", "its deliveries"),
        _ => ("showed", "the peers in its AoI"),
    };
    let amount = if got_pct == 0.0 { "none".into() } else { format!("only {}", percentage(got_pct)) };
    let others = if peers > 1 { format!(", and {} more fared alike", peers - 1) } else { String::new() };
    format!("{first} {verb} {amount} of {what}{others}")
}

/// `counts` are in the order of [`Harm::COLUMNS`].
pub(in crate::report) fn harm(counts: [f64; 4]) -> String {
    let found = counts.into_iter().zip(HARMS).filter(|(count, _)| *count > 0.0);
    listed(found.map(|(count, (one, many))| counted(count, one, many)))
}

pub(in crate::report) fn settling(Settling { first_ms, later_ms }: Settling) -> String {
    format!(
        "a mean of {} ms in the first second and {} ms in the second half",
        rounded(first_ms),
        rounded(later_ms)
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::{Health, HostLoad, Lateness, Measurements, Status};
    use crate::testing::{notes as texts, simulate};

    #[test]
    fn what_the_status_hides_is_said() {
        // Without a burst, 62 bytes take 124 ms at this rate, though the load is half of it.
        let slow = "events.rate = 2\npositions.rate = 2\nnetwork = { uplink = '4kbit/s', burst_bytes = 0 }";
        for (settings, status, wanted) in [
            (slow, Status::Ok, "of the datagrams waited over 100 ms"),
            ("network.uplink = '3.8kbit/s'", Status::SaturatedUplink, "50 uplinks were offered up to 1.0"),
            (
                "network.uplink = '2kbit/s'\nduration = '2s'",
                Status::SaturatedUplink,
                "50 uplinks were offered",
            ),
            ("world.size = 1000000", Status::NoData, "no counted event had a recipient"),
            (
                "drain = '0s'\nworld.size = 500",
                Status::Ok,
                "still under way at the end, so the delays are too low",
            ),
            (
                "warmup = '0s'\nworld.size = 500\nnetwork.jitter = '20ms'\nevents.rate = 50\nnetwork.uplink = '1Mbit/s'",
                Status::Ok,
                "in the first round trips after a join",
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
