//! The server's part as the entry point, and as the host of the virtual peers.

use std::collections::VecDeque;

use super::aggregation::Posts;
use super::overlay::{Contact, Overlay, Site, SiteId};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::protocol::PositionReport;
use crate::units::{Length, Span, Time};

/// For this long a newcomer is taken to be alive and near where it joined.
const RECENT: Span = Span::from_secs(2);
const MOST_RECENT: usize = 4096;

pub(super) struct Gateway {
    virtual_peers: Vec<Point>,
    newcomers: VecDeque<(Time, NodeId, Point)>,
    pub posts: Posts,
}

impl Gateway {
    pub fn new(world: Length, grid: u32) -> Self {
        let middle =
            |strip: u32| (u64::from(world.as_cm()) * u64::from(2 * strip + 1) / u64::from(2 * grid)) as i32;
        let place = |number| Point::from_cm(middle(number % grid), middle(number / grid));
        let virtual_peers = (0..grid * grid).map(place).collect();
        Self { virtual_peers, newcomers: VecDeque::new(), posts: Posts::default() }
    }

    pub fn report_virtual_peers(&self, now: Time, overlay: &mut Overlay) {
        for (number, &position) in (0..).zip(&self.virtual_peers) {
            let (id, report) = (SiteId::of_virtual_peer(number), PositionReport::new(position, now));
            overlay.place(now, Site { id, aoi_radius: Length::ZERO, report });
        }
    }

    /// Notes a newcomer, and returns the nearest of those just before it, with its place. When many join at
    /// once, starting each walk there keeps them from all passing the few neighbours of the virtual peers.
    pub fn admit(&mut self, now: Time, newcomer: &Contact) -> Option<(NodeId, Point)> {
        while self.newcomers.front().is_some_and(|it| now - it.0 > RECENT)
            || self.newcomers.len() > MOST_RECENT
        {
            self.newcomers.pop_front();
        }
        let spot = newcomer.position();
        let nearest =
            self.newcomers.iter().min_by_key(|it| it.2.distance_squared(spot)).map(|it| (it.1, it.2));
        self.newcomers.push_back((now, newcomer.host, spot));
        nearest
    }
}
