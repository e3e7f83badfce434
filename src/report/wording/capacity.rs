//! What a capacity search found, and what its count alone would hide.

use super::finding::settling;
use super::voice::Voice;
use crate::report::capacity::{Capacity, Doubt};
use crate::report::gate::Gate;
use crate::report::results::Summary;
use crate::words::{counted, plain_number};

impl Capacity<'_> {
    /// Such as `holds 266 peers`, or `holds at least 5,000 peers with 2% missed` where the search ended before the
    /// scheme did. `unit` follows the count.
    pub(in crate::report) fn holding(&self, unit: &str) -> String {
        self.best
            .map_or("never passed".into(), |best| format!("holds {}{unit}{}", self.count(), best.misses()))
    }

    pub(in crate::report) fn count(&self) -> String {
        let bound = if self.is_exact { "" } else { "at least " };
        self.peers().map_or("0".into(), |peers| format!("{bound}{}", plain_number(peers)))
    }

    /// The same with all that belongs to the answer.
    pub(in crate::report) fn answer(&self) -> String {
        let range = match (self.low.map(plain_number), self.high.map(plain_number)) {
            (Some(low), Some(high)) if low != high => format!(" (between {low} and {high})"),
            (Some(low), None) if self.low != self.peers() => format!(" (surely {low})"),
            _ => String::new(),
        };
        let premise = if self.has_free_server { ", where no server limit was modelled" } else { "" };
        format!("{} {}{premise}", self.label, self.holding(&format!(" peers{range}")))
    }
}

impl Voice {
    /// Why no size would do, or why the search could not tell whether a larger one does.
    pub fn shortfall(self, gate: &Gate, capacity: &Capacity) -> String {
        let probe = capacity.limit.unwrap_or(&capacity.probes[0]);
        let reason =
            gate.breaches(probe).first().map(|breach| self.breach(probe, breach)).unwrap_or_default();
        let claim =
            if capacity.best.is_some() { "may hold more" } else { "passes at no size that was tried" };
        format!("{} {claim}. At {} peers it {reason}", capacity.label, probe.figure("peers"))
    }

    pub fn doubts(self, gate: &Gate, capacity: &Capacity) -> Vec<String> {
        let sentence = |(probe, doubt): (&Summary, Doubt)| {
            let text = match doubt {
                Doubt::Misses => format!(
                    "misses {}% of its deliveries{}, which count in no delay. To limit that, also require '{} < 1' or the like",
                    probe.figure("missed_pct"),
                    probe.during(),
                    probe.heading("missed_pct")
                ),
                Doubt::FewDeliveries(count) => format!(
                    "made only {}{}, so it may have passed by chance. Raise {} or repeats",
                    counted(count, "delivery", "deliveries"),
                    probe.during(),
                    if probe.phase.is_some() { "its length" } else { "duration" }
                ),
                Doubt::OverdrawnUplinks => {
                    "sends more than some uplinks' rate, out of their burst allowance. It may hold fewer over a longer duration".into()
                }
                Doubt::Settling(found) => {
                    format!("was still recovering from its start, with {}. It may hold more after a longer warmup", settling(found))
                }
                Doubt::Unproven(breach) => format!("{}. It may hold more", self.breach(probe, &breach)),
            };
            format!("At {} peers, {} {text}", probe.figure("peers"), capacity.label)
        };
        capacity.doubts(gate).into_iter().map(sentence).collect()
    }
}
