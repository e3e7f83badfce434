//! What passed over the peers' own links.

use serde::{Deserialize, Serialize};

use super::column::{Column, Reading, Statistic, Tally, Unit, both, ratio};
use crate::network::Meter;
use crate::units::Span;
use crate::workload::{Peer, Window};

/// A shorter stay says nothing about a peer's load.
const SHORTEST_RATED_STAY: Span = Span::from_secs(2);

/// How long a peer is there in the window, and whether that is enough to judge its load.
pub(super) fn stay_of(peer: &Peer, window: Window) -> (Span, bool) {
    let stay = peer.session.departure.min(window.closes()) - peer.session.arrival.max(window.opens());
    (stay, stay >= SHORTEST_RATED_STAY.min(window.duration))
}

pub(super) fn kbps(bytes: u64, stay: Span) -> f64 {
    bytes as f64 * 8.0 / stay.as_millis_f64()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Links {
    /// What the peers sent in the window, and for how long they were there, in sum.
    pub uplink_bytes: u64,
    pub peer_seconds: f64,
    pub uplink_max_kbps: f64,
    /// Older records do not have them.
    #[serde(default)]
    pub downlink_bytes: Option<u64>,
    #[serde(default)]
    pub downlink_max_kbps: f64,
}

impl Links {
    pub(super) fn add(&mut self, peer: &Peer, meter: &Meter, window: Window) {
        let (stay, is_rated) = stay_of(peer, window);
        self.peer_seconds += stay.as_secs_f64();
        self.uplink_bytes += meter.bytes_out;
        *self.downlink_bytes.get_or_insert(0) += meter.bytes_in;
        if is_rated {
            self.uplink_max_kbps = self.uplink_max_kbps.max(kbps(meter.bytes_out, stay));
            self.downlink_max_kbps = self.downlink_max_kbps.max(kbps(meter.bytes_in, stay));
        }
    }

    fn mean_kbps(&self, bytes: u64) -> Option<f64> {
        ratio(bytes as f64 * 8e-3, self.peer_seconds)
    }
}

impl Tally for Links {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::mean("uplink_mean_kbps", "Mean peer uplink (kbit/s)"), |it| it.mean_kbps(it.uplink_bytes)),
        (Column::new("uplink_max_kbps", "Busiest peer uplink (kbit/s)", Unit::Amount, Statistic::Rank), |it| Some(it.uplink_max_kbps)),
        (Column::mean("downlink_mean_kbps", "Mean peer downlink (kbit/s)"), |it| it.mean_kbps(it.downlink_bytes?)),
        (Column::new("downlink_max_kbps", "Busiest peer downlink (kbit/s)", Unit::Amount, Statistic::Rank), |it| it.downlink_bytes.and(Some(it.downlink_max_kbps))),
    ];

    fn merge(&mut self, other: &Self) {
        self.uplink_bytes += other.uplink_bytes;
        self.peer_seconds += other.peer_seconds;
        self.uplink_max_kbps = self.uplink_max_kbps.max(other.uplink_max_kbps);
        self.downlink_bytes = both(self.downlink_bytes, other.downlink_bytes);
        self.downlink_max_kbps = self.downlink_max_kbps.max(other.downlink_max_kbps);
    }
}
