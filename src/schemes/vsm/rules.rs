//! What follows from the parameters and the world's constants.

use super::Vsm;
use crate::geometry::Circle;
use crate::protocol::{HEADER_BYTES, MAX_DATAGRAM_BYTES, Setup};
use crate::units::{Bandwidth, Length, Span, Speed, Time};

use super::overlay::Site;

/// How often a node redraws its cells and looks at its clocks. No site stays unreported for two of them.
pub(super) const TICK: Span = Span::from_millis(250);
/// Neighbours are sought this much travel ahead: both may move, and an inquiry may be lost.
const FORESIGHT: Span = Span::from_secs(3);
/// What an event is taken to have spent on its way, buckets aside.
const TRANSIT: Span = Span::from_millis(200);
/// The most that an update or a site takes on the wire without padding.
const LARGEST_ITEM_BYTES: usize = 25;
/// Left free in a datagram for tags and lengths.
const FRAMING_BYTES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub bucket: Span,
    pub aggregators: bool,
    /// Shares of an uplink.
    pub overload: f64,
    pub underload: f64,
    pub first_sphere: Length,
    pub largest_sphere: Length,
    /// How far a peer can come before it is noticed.
    pub buffer: Length,
    /// Far more than a greedy walk across the world takes.
    pub most_hops: u16,
    pub update_bytes: usize,
    pub site_bytes: usize,
    aoe_radius: Length,
    top_speed: Speed,
    /// In bits a second: positions and events for one neighbour.
    neighbour_cost: f64,
    /// The same for telling a ward of one neighbour, in datagrams that are sent anyway.
    sighting_cost: f64,
}

impl Rules {
    /// What a datagram can hold of updates and sites.
    pub const ROOM_BYTES: usize = MAX_DATAGRAM_BYTES - HEADER_BYTES - FRAMING_BYTES;

    pub fn new(scheme: &Vsm, setup: &Setup) -> Self {
        let constants = &setup.constants;
        let stream = |bytes: u32, period: Span| f64::from(bytes) * 8.0 / period.as_secs_f64();
        let item = |bytes: u32| (bytes as usize - HEADER_BYTES).clamp(LARGEST_ITEM_BYTES, Self::ROOM_BYTES);
        let streams = |saving: u32| {
            stream(constants.event_bytes - saving, constants.event_period)
                + stream(constants.position_bytes - saving, constants.position_period.min(TICK))
        };
        let aoi_radius = constants.max_aoi_radius;
        Self {
            bucket: scheme.bucket,
            aggregators: scheme.aggregators,
            overload: scheme.overload_pct / 100.0,
            underload: scheme.underload_pct / 100.0,
            first_sphere: Length::from_metres(aoi_radius.as_metres() * 0.6),
            largest_sphere: aoi_radius * 3,
            buffer: constants.top_speed * FORESIGHT + Length::from_cm(100),
            most_hops: u16::try_from(constants.peers * 2 + 16).unwrap_or(u16::MAX).min(4096),
            update_bytes: item(constants.event_bytes),
            site_bytes: item(constants.position_bytes),
            aoe_radius: constants.aoe_radius,
            top_speed: constants.top_speed,
            neighbour_cost: streams(0),
            sighting_cost: streams(HEADER_BYTES as u32),
        }
    }

    /// A peer whose AoI comes this near to a cell may have to hear of an event in it.
    pub fn margin(&self) -> Length {
        self.aoe_radius + self.buffer
    }

    /// Whether the site's AoI can have met the effect when the event happened, a short while before `now`.
    #[inline]
    pub fn may_see(&self, site: &Site, effect: Circle, now: Time) -> bool {
        let drift = self.top_speed * (now - site.report.time()).max(self.bucket * 2 + TRANSIT);
        site.id.peer().is_some() && site.interest().grown_by(drift).intersects(effect)
    }

    /// The share of `uplink` that an aggregator needs for a ward with so many neighbours.
    pub fn load_of_ward(&self, neighbours: usize, uplink: Bandwidth) -> f64 {
        (self.neighbour_cost + neighbours as f64 * self.sighting_cost) / uplink.as_bits_per_second() as f64
    }

    /// The share of `uplink` that a peer needs to arbitrate among so many neighbours.
    pub fn load_of_neighbours(&self, neighbours: usize, uplink: Bandwidth) -> f64 {
        neighbours as f64 * self.neighbour_cost / uplink.as_bits_per_second() as f64
    }
}
