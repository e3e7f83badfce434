//! What arrived, when, and what did not.

use derive_more::Add;
use serde::{Deserialize, Serialize};

use super::column::Receivers::{All, MeasuringNode};
use super::column::{Better, Column, Reading, Statistic, Tally, Unit, both, count, millis, percent};
use super::delays::Delays;
use super::excuses::Excuse;
use super::statistics::ci95_half_width;
use crate::ids::NodeId;
use crate::protocol::Delivery;
use crate::units::{Span, Time};

/// First deliveries of counted events to peers that wanted them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Deliveries {
    pub direct: Delays,
    pub via_server: Delays,
    /// Summed over the deliveries.
    pub hops: u64,
    pub within_3_hops: u64,
    /// Live only.
    #[serde(default)]
    pub lateness: Option<Lateness>,
}

/// Each delay in two parts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lateness {
    /// By the machine or the harness, on all hops.
    pub added: Delays,
    pub rest: Delays,
}

impl Lateness {
    pub(super) fn record(&mut self, delivery: &Delivery, delay: Span) {
        self.added.record(delivery.lateness.min(delay));
        self.rest.record(delay - delivery.lateness);
    }
}

impl Deliveries {
    pub fn count(&self) -> u64 {
        self.direct.count() + self.via_server.count()
    }

    /// Both routes together.
    pub fn delays(&self) -> Delays {
        let mut delays = self.direct.clone();
        delays.merge(&self.via_server);
        delays
    }

    pub fn hops_mean(&self) -> Option<f64> {
        (self.count() > 0).then(|| self.hops as f64 / self.count() as f64)
    }

    #[inline]
    pub(super) fn record(&mut self, delivery: &Delivery, delay: Span) {
        if delivery.via_server { &mut self.via_server } else { &mut self.direct }.record(delay);
        self.hops += u64::from(delivery.hops);
        self.within_3_hops += u64::from(delivery.hops <= 3);
        if let Some(lateness) = &mut self.lateness {
            lateness.record(delivery, delay);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.direct.merge(&other.direct);
        self.via_server.merge(&other.via_server);
        self.hops += other.hops;
        self.within_3_hops += other.within_3_hops;
        self.lateness = self.lateness.take().zip(other.lateness.as_ref()).map(|(mut ours, theirs)| {
            ours.added.merge(&theirs.added);
            ours.rest.merge(&theirs.rest);
            ours
        });
    }

    pub(super) fn clear(&mut self) {
        self.direct.clear();
        self.via_server.clear();
        (self.hops, self.within_3_hops) = (0, 0);
    }
}

/// The misses whose cause the harness saw.
#[derive(Clone, Copy, Debug, Default, Add, Serialize, Deserialize)]
pub(crate) struct KnownMisses {
    /// A copy that could have brought them was still queued or in flight when the run ended.
    pub unfinished: u64,
    pub unfinished_at_measuring_node: u64,
    /// The modelled network lost such a copy.
    pub lost: u64,
    /// A spell of loss had cut off the sender or the receiver, just then or shortly before.
    #[serde(default)]
    pub cut_off: u64,
    /// One of the two had only just joined.
    #[serde(default)]
    pub just_joined: u64,
    /// The event was due in a planned fault or its aftermath.
    #[serde(default)]
    pub in_faults: u64,
}

impl KnownMisses {
    pub(super) fn count(&mut self, excuse: Excuse, receiver: NodeId) {
        match excuse {
            Excuse::Unfinished => {
                self.unfinished += 1;
                self.unfinished_at_measuring_node += u64::from(receiver == NodeId::MEASURING);
            }
            Excuse::Fault => self.in_faults += 1,
            Excuse::Lost => self.lost += 1,
            Excuse::CutOff => self.cut_off += 1,
            Excuse::JustJoined => self.just_joined += 1,
            Excuse::TooLateToTell | Excuse::Unexplained => {}
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DeliveryTally {
    pub events: u64,
    pub expected: u64,
    pub duplicates: u64,
    pub unneeded: u64,
    pub all: Deliveries,
    pub measuring_node: Deliveries,
    /// Whether the peers shared a LAN with no emulated delay, so that only the measuring node's delays count.
    pub measuring_node_only: bool,
    /// Deliveries that seemed to come before their event, through a clock's error. They are recorded as 0.
    pub negative_delays: u64,
    /// Format 1 does not have them.
    #[serde(default)]
    pub known_misses: Option<KnownMisses>,
    /// Of the events that must arrive.
    #[serde(default)]
    pub reliable_expected: u64,
    #[serde(default)]
    pub reliable_missed: u64,
    /// Of the pairs that do not count, because one of the two was still within its `churn.grace`.
    #[serde(default)]
    pub newcomer_expected: u64,
    #[serde(default)]
    pub newcomer_missed: u64,
    /// From and until when nothing at all arrived, where that was for long.
    #[serde(default)]
    pub pause: Option<[Time; 2]>,
    /// Of each repeat, once there are several.
    #[serde(skip)]
    pub(super) means_ms: Vec<f64>,
}

impl DeliveryTally {
    /// The deliveries that fill the delay and route columns.
    pub fn reported(&self) -> &Deliveries {
        if self.measuring_node_only { &self.measuring_node } else { &self.all }
    }

    pub fn missed(&self) -> u64 {
        self.expected.saturating_sub(self.all.count())
    }

    pub fn mean(&self) -> Option<Span> {
        self.reported().delays().mean()
    }

    /// As runs.csv has it, so that a user gets the same interval from that file.
    fn tabled_mean_ms(&self) -> Option<f64> {
        format!("{:.4}", millis(self.mean())?).parse().ok()
    }

    fn percentile_ms(&self, percent: f64) -> Option<f64> {
        millis(self.reported().delays().percentile(percent))
    }

    /// The delays, had each unfinished delivery arrived after so long. `None` where there is none.
    /// Where the causes of misses were not stored, any miss may be one, unless the network `is_lossy`.
    pub fn if_unfinished_took(&self, delay: Span, is_lossy: bool) -> Option<Self> {
        let unknown =
            (!is_lossy).then(|| KnownMisses { unfinished: self.missed(), ..KnownMisses::default() });
        let known = self.known_misses.or(unknown).filter(|known| known.unfinished > 0)?;
        let mut supposed = self.clone();
        supposed.all.direct.record_many(delay, known.unfinished);
        supposed.measuring_node.direct.record_many(delay, known.unfinished_at_measuring_node);
        Some(supposed)
    }

    /// The delays of a live run, less what the harness added to each.
    pub fn without_lateness(&self) -> Option<Self> {
        let rest = |deliveries: &Deliveries| {
            Some(Deliveries { direct: deliveries.lateness.as_ref()?.rest.clone(), ..Deliveries::default() })
        };
        Some(Self { all: rest(&self.all)?, measuring_node: rest(&self.measuring_node)?, ..self.clone() })
    }

    pub fn value(&self, column: &str) -> Option<f64> {
        let (_, value) = Self::COLUMNS.iter().find(|(known, _)| known.name == column)?;
        value(self)
    }
}

const fn mean_delay(name: &'static str, label: &'static str) -> Column {
    Column::new(name, label, Unit::Milliseconds, Statistic::Mean)
}

impl Tally for DeliveryTally {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::count("events", "Events").better(Better::Neither), |it| count(it.events)),
        (Column::count("expected", "Expected deliveries").better(Better::Neither), |it| count(it.expected)),
        (Column::count("delivered", "Deliveries").better(Better::Higher), |it| count(it.all.count())),
        (Column::count("missed", "Missed deliveries"), |it| count(it.missed())),
        (Column::share("missed_pct", "Missed deliveries (%)"), |it| percent(it.missed(), it.expected)),
        (Column::share("reliable_missed_pct", "Missed deliveries of reliable events (%)"), |it| percent(it.reliable_missed, it.reliable_expected)),
        (Column::share("newcomer_missed_pct", "Missed deliveries to and from newcomers (%)"), |it| percent(it.newcomer_missed, it.newcomer_expected)),
        (Column::count("missed_in_faults", "Missed in planned faults"), |it| count(it.known_misses?.in_faults)),
        (Column::count("unfinished", "Deliveries still under way at the end"), |it| count(it.known_misses?.unfinished)),
        (Column::count("duplicates", "Duplicate copies"), |it| count(it.duplicates)),
        (Column::count("unneeded", "Unneeded copies"), |it| count(it.unneeded)),
        (Column::share("via_server_pct", "Via the server (%)").better(Better::Neither).for_schemes_only(), |it| percent(it.reported().via_server.count(), it.reported().count())),
        (Column::mean("hops_mean", "Mean hops").for_schemes_only(), |it| it.reported().hops_mean()),
        (Column::share("within_3_hops_pct", "Within three hops (%)").better(Better::Higher).for_schemes_only(), |it| percent(it.reported().within_3_hops, it.reported().count())),
        (mean_delay("mean_ms", "Mean delay (ms)").delay_of(All), |it| millis(it.mean())),
        (Column::time("p50_ms", "Median delay (ms)").delay_of(All), |it| it.percentile_ms(50.0)),
        (Column::time("p90_ms", "90th percentile of delay (ms)").delay_of(All), |it| it.percentile_ms(90.0)),
        (Column::time("p99_ms", "99th percentile of delay (ms)").delay_of(All), |it| it.percentile_ms(99.0)),
        (Column::time("p999_ms", "99.9th percentile of delay (ms)").delay_of(All), |it| it.percentile_ms(99.9)),
        (Column::time("max_ms", "Longest delay (ms)").delay_of(All), |it| it.percentile_ms(100.0)),
        (Column::time("mean_ci95_ms", "95% interval of the mean (± ms)"), |it| ci95_half_width(&it.means_ms)),
        (Column::count("measuring_samples", "Samples at the measuring node").better(Better::Neither), |it| count(it.measuring_node.count())),
        (mean_delay("measuring_mean_ms", "Mean delay at the measuring node (ms)").delay_of(MeasuringNode), |it| millis(it.measuring_node.delays().mean())),
        (Column::time("measuring_p99_ms", "99th percentile at the measuring node (ms)").delay_of(MeasuringNode), |it| millis(it.measuring_node.delays().percentile(99.0))),
        (Column::time("harness_p99_ms", "99th percentile of the harness's lateness (ms)").live_only(), |it| millis(it.reported().lateness.as_ref()?.added.percentile(99.0))),
    ];

    fn merge(&mut self, other: &Self) {
        if self.means_ms.is_empty() {
            self.means_ms.extend(self.tabled_mean_ms());
        }
        self.means_ms.extend(other.tabled_mean_ms());
        self.events += other.events;
        self.expected += other.expected;
        self.reliable_expected += other.reliable_expected;
        self.reliable_missed += other.reliable_missed;
        self.newcomer_expected += other.newcomer_expected;
        self.newcomer_missed += other.newcomer_missed;
        self.pause = self.pause.into_iter().chain(other.pause).max_by_key(|[from, until]| *until - *from);
        self.duplicates += other.duplicates;
        self.unneeded += other.unneeded;
        self.all.merge(&other.all);
        self.measuring_node.merge(&other.measuring_node);
        self.negative_delays += other.negative_delays;
        self.known_misses = both(self.known_misses, other.known_misses);
    }
}
