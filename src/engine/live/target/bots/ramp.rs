//! How fast a worker's first bots log in. Each worker has its share of the run's limits.

use std::time::Instant;

/// Where no rate is given. More at once would overflow a server's queue of connections, which no game's players do.
const MOST_CONNECTING: f64 = 64.0;

pub(super) struct Ramp {
    most_connecting: usize,
    logins_per_second: Option<f64>,
    /// With the part of one by which it waits for other workers.
    logins: f64,
    began: Option<Instant>,
}

impl Ramp {
    /// `phase` is from 0 to 1.
    pub fn new(logins_per_second: Option<f64>, share: f64, phase: f64) -> Self {
        Self {
            most_connecting: ((MOST_CONNECTING * share) as usize).max(1),
            logins_per_second: logins_per_second.map(|rate| rate * share),
            logins: phase,
            began: None,
        }
    }

    pub fn has_room(&mut self, connecting: usize) -> bool {
        let elapsed = self.began.get_or_insert_with(Instant::now).elapsed().as_secs_f64();
        self.logins_per_second.map_or(connecting < self.most_connecting, |rate| self.logins <= rate * elapsed)
    }

    pub fn count_login(&mut self) {
        self.logins += 1.0;
    }
}
