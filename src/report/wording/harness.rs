//! What the live harness did to a point, and the cure.

use crate::measure::{BotsCure, HostLoad, LateBots};
use crate::units::Span;
use crate::words::{counted, listed, rounded};

fn added(mean: Span, longest: Span) -> String {
    let [mean, longest] = [mean, longest].map(|span| rounded(span.as_millis_f64()));
    format!("added {mean} ms a delivery, and {longest} ms at worst")
}

pub(super) fn late_nodes(
    mean: Span,
    p99_ms: Option<f64>,
    longest: Span,
    drops: u64,
    host: Option<&HostLoad>,
) -> String {
    let tail = p99_ms.map(|p99| format!(" ({} ms at the 99th percentile)", rounded(p99)));
    let host = host.map(|host| format!(", worst on host {} at {:.0}% CPU", host.name, host.cpu_pct));
    format!(
        "the harness {}{}, and the kernel dropped {drops} datagrams{}: stop other programs, add hosts, raise live.peers_per_process, or on a virtual machine set live.keep_cores_awake",
        added(mean, longest),
        tail.unwrap_or_default(),
        host.unwrap_or_default()
    )
}

pub(super) fn late_bots(
    sign: LateBots,
    cpu_pct: Option<f64>,
    cure: BotsCure,
    leaves_it_open: bool,
) -> String {
    let sign = match sign {
        LateBots::Overflowed { datagrams } => {
            format!("had no room in their sockets for {}", counted(datagrams as f64, "datagram", "datagrams"))
        }
        LateBots::LeftUnread => "had unread data at each look for a second".into(),
        LateBots::Added { mean, longest } => added(mean, longest),
    };
    let load =
        cpu_pct.map(|share| format!(", with their busiest process at {share:.0}% CPU")).unwrap_or_default();
    let cure = match cure {
        BotsCure::Unblock => "stop other programs, or look in your own bots for a missing flush, a call that blocks, or sockets that are read too seldom".into(),
        BotsCure::OwnHost { cpu_pct } => format!("they share its host, at {cpu_pct:.0}% CPU, so give it one of its own"),
        BotsCure::MoreProcesses => "stop other programs, raise the target's `processes`, or add hosts".into(),
    };
    let effect = if leaves_it_open { "this says nothing of the server" } else { "the delays are too high" };
    format!("the bots {sign}{load}, so {effect}: {cure}")
}

pub(super) fn moved_tail(moved: &[(&str, [f64; 2])], steal_pct: Option<f64>) -> String {
    let moved = moved
        .iter()
        .map(|(column, [from, to])| format!("{column} from {} to {}", rounded(*from), rounded(*to)));
    let steal = steal_pct.map(|steal| format!(", with {steal:.0}% steal time: see live.keep_cores_awake"));
    format!("the harness's own lateness raised {}{}", listed(moved), steal.unwrap_or_default())
}
