//! What a node is told at birth.

use serde::{Deserialize, Serialize};

use crate::ids::NodeId;
use crate::units::{Angle, Bandwidth, Length, Span, Speed, TurnRate};

/// What a node knows at birth: its own properties and the world's constants, but no other node's state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// This node.
    pub id: NodeId,
    /// This node's uplink. The server's is unlimited, unless `server.uplink` is set.
    pub uplink: Bandwidth,
    /// The radius of this peer's area of interest. The server's is zero.
    pub aoi_radius: Length,
    /// What is the same for all nodes.
    pub constants: Constants,
}

/// What a game's programmers know before anyone plays.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Constants {
    /// How many peers the world is made for.
    pub peers: u32,
    /// The side of the square world.
    pub world_size: Length,
    /// No peer's area of interest has a larger radius.
    pub max_aoi_radius: Length,
    /// Under a full turn, each AoI is only a [`Cone`](crate::Cone) of this angle around its peer's heading.
    pub aoi_angle: Angle,
    /// The radius of each event's area of effect, or with `events.aoe_spread_pct` the largest.
    pub aoe_radius: Length,
    /// No peer moves faster. Zero in a static world.
    pub top_speed: Speed,
    /// No peer's heading turns faster. Zero where AoIs are whole discs.
    pub turn_rate: TurnRate,
    /// The time between two of a peer's events.
    pub event_period: Span,
    /// The time between two of a peer's position reports.
    pub position_period: Span,
    /// The size on the wire of a datagram with one update, IP and UDP headers included.
    pub event_bytes: u32,
    /// The same for one position report.
    pub position_bytes: u32,
    /// Whether each peer is to [show](crate::Context::show) its player the peers in its AoI.
    pub share_positions: bool,
    /// How often each held link costs a keep-alive of [`HEADER_BYTES`](crate::HEADER_BYTES), where those are on.
    pub keepalive: Option<Span>,
    /// Whether the server can start again with no memory, as it does in a run with a `restart` fault.
    pub server_may_restart: bool,
}

impl Constants {
    /// How many further copies of each of its events a peer can send over this uplink, after one copy of every
    /// event and position report.
    pub fn spare_event_copies(&self, uplink: Bandwidth) -> u32 {
        let stream = |bytes: u32, period: Span| f64::from(bytes) * 8.0 / period.as_secs_f64();
        let events = stream(self.event_bytes, self.event_period);
        // Periods are whole nanoseconds, which must not cost a copy where the uplink fits exactly.
        let uplink = uplink.as_bits_per_second() as f64 * (1.0 + 1e-6);
        ((uplink - events - stream(self.position_bytes, self.position_period)) / events) as u32
    }
}

#[cfg(test)]
impl Constants {
    /// The AoP paper's world.
    pub(crate) fn of_the_paper() -> Self {
        Self {
            peers: 250,
            world_size: Length::from_metres(5000.0),
            max_aoi_radius: Length::from_metres(200.0),
            aoe_radius: Length::from_metres(100.0),
            top_speed: Speed::ZERO,
            aoi_angle: Angle::FULL,
            turn_rate: TurnRate::ZERO,
            event_period: Span::from_millis(250),
            position_period: Span::from_millis(250),
            event_bytes: 62,
            position_bytes: 62,
            share_positions: false,
            keepalive: None,
            server_may_restart: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_uplink_that_fits_exactly_keeps_its_last_copy() {
        let period = Span::from_secs_f64(1.0 / 30.0);
        let constants = Constants {
            event_period: period,
            position_period: period,
            event_bytes: 125,
            position_bytes: 125,
            ..Constants::of_the_paper()
        };
        let budget = |bits| constants.spare_event_copies(Bandwidth::from_bits_per_second(bits));
        assert_eq!([300_000, 299_999, 1, u64::MAX].map(budget), [8, 7, 0, u32::MAX]);
    }
}
