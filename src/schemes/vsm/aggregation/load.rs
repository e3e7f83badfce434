//! Load, as a share of an uplink: measured, and forecast from the number of neighbours.

use crate::HEADER_BYTES;
use crate::schemes::vsm::rules::TICK;
use crate::{Bandwidth, Constants, Length, Span, Time};

/// Load is measured over about two ticks.
const LOAD_WINDOW: Span = Span::from_millis(450);

#[derive(Clone, Copy)]
pub(crate) struct LoadRules {
    pub overload: f64,
    pub underload: f64,
    /// Radii.
    pub first_sphere: Length,
    pub largest_sphere: Length,
    /// In bits a second: positions and events for one neighbour.
    neighbour_cost: f64,
    /// The same for telling a client of one neighbour, in datagrams that are sent anyway.
    relay_cost: f64,
}

impl LoadRules {
    pub fn new(overload_pct: f64, underload_pct: f64, constants: &Constants) -> Self {
        let bit_rate = |bytes: u32, period: Span| f64::from(bytes) * 8.0 / period.as_secs_f64();
        let cost = |saved_bytes: u32| {
            bit_rate(constants.event_bytes - saved_bytes, constants.event_period)
                + bit_rate(constants.position_bytes - saved_bytes, constants.position_period.min(TICK))
        };
        Self {
            overload: overload_pct / 100.0,
            underload: underload_pct / 100.0,
            first_sphere: Length::from_metres(constants.max_aoi_radius.as_metres() * 0.6),
            largest_sphere: constants.max_aoi_radius * 3,
            neighbour_cost: cost(0),
            relay_cost: cost(HEADER_BYTES as u32),
        }
    }

    /// The share of `uplink` that an aggregator needs for a client with so many neighbours.
    pub fn load_of_client(&self, neighbours: usize, uplink: Bandwidth) -> f64 {
        (self.neighbour_cost + neighbours as f64 * self.relay_cost) / uplink.as_bits_per_second() as f64
    }

    /// The share of `uplink` that a peer needs to arbitrate among so many neighbours.
    pub fn load_of_neighbours(&self, neighbours: usize, uplink: Bandwidth) -> f64 {
        neighbours as f64 * self.neighbour_cost / uplink.as_bits_per_second() as f64
    }
}

/// Measures how much of its uplink a node asks for.
#[derive(Default)]
pub(crate) struct LoadMeter {
    /// With the bytes sent until then.
    last_reading: Option<(Time, u64)>,
}

impl LoadMeter {
    /// The share since the last reading, once that is long enough ago.
    pub fn read(&mut self, now: Time, bytes_sent: u64, uplink: Bandwidth) -> Option<f64> {
        let (since, bytes_before) = *self.last_reading.get_or_insert((now, bytes_sent));
        if now - since < LOAD_WINDOW {
            return None;
        }
        self.last_reading = Some((now, bytes_sent));
        let capacity = uplink.as_bits_per_second() as f64 * (now - since).as_secs_f64();
        Some((bytes_sent - bytes_before) as f64 * 8.0 / capacity)
    }
}
