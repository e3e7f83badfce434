//! A datagram that waits for its node.

use crate::protocol::Arrival;
use crate::units::Time;

pub(super) struct Queued {
    pub through: Time,
    frame: Vec<u8>,
    arrival: Arrival<'static>,
}

impl Queued {
    pub fn new(through: Time, arrival: Arrival<'_>) -> Self {
        Self { through, frame: arrival.frame.into(), arrival: Arrival { frame: &[], ..arrival } }
    }

    pub fn arrival(&self) -> Arrival<'_> {
        Arrival { frame: &self.frame, ..self.arrival }
    }
}
