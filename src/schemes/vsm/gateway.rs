//! The server's part: it is where peers join, and it runs the virtual peers.

use std::collections::VecDeque;

use super::aggregation::SphereRegistry;
use super::overlay::{Contact, Overlay, Site, SiteId};
use crate::{Length, Point, PositionReport, Span, Time};

/// For this long a newcomer is taken to be alive and near where it joined.
const RECENT: Span = Span::from_secs(2);
const MOST_RECENT: usize = 4096;

pub(super) struct Gateway {
    virtual_peers: Vec<Point>,
    newcomers: VecDeque<(Time, Contact)>,
    pub spheres: SphereRegistry,
}

impl Gateway {
    pub fn new(world: Length, grid: u32) -> Self {
        let middle =
            |strip: u32| (u64::from(world.as_cm()) * u64::from(2 * strip + 1) / u64::from(2 * grid)) as i32;
        let place = |number| Point::from_cm(middle(number % grid), middle(number / grid));
        let virtual_peers = (0..grid * grid).map(place).collect();
        Self { virtual_peers, newcomers: VecDeque::new(), spheres: SphereRegistry::default() }
    }

    pub fn report_virtual_peers(&self, now: Time, overlay: &mut Overlay) {
        for (number, &position) in (0..).zip(&self.virtual_peers) {
            let (id, report) = (SiteId::of_virtual_peer(number), PositionReport::new(position, now));
            overlay.place(now, Site { id, aoi_radius: Length::ZERO, report });
        }
    }

    /// Notes a newcomer, and returns the nearest of those just before it. When many join at once, starting
    /// each walk there keeps them from all passing the few neighbours of the virtual peers.
    pub fn admit(&mut self, now: Time, newcomer: &Contact) -> Option<Contact> {
        let has_expired = |(joined, _): &(Time, Contact)| now - *joined > RECENT;
        while self.newcomers.front().is_some_and(has_expired) || self.newcomers.len() > MOST_RECENT {
            self.newcomers.pop_front();
        }
        let earlier = self.newcomers.iter().map(|(_, contact)| contact);
        let nearest = earlier.min_by_key(|it| it.position().distance_squared(newcomer.position())).copied();
        self.newcomers.push_back((now, *newcomer));
        nearest
    }
}
