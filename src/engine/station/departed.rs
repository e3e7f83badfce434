//! What stands in for a node that has left the world for good, so that its memory can be freed.

use crate::protocol::{Action, Arrival, CallError, Closing, Endpoint, Port, Shape, View};
use crate::units::Time;

/// Only its counts of messages are still wanted.
pub(super) struct Departed {
    sent_to_peers: u64,
    sent_without_link: u64,
}

impl Departed {
    pub fn after(Closing { sent_to_peers, sent_without_link, .. }: Closing) -> Self {
        Self { sent_to_peers, sent_without_link }
    }
}

impl Endpoint for Departed {
    fn act(&mut self, _: Time, _: Action, _: &mut dyn Port) -> Result<Time, CallError> {
        Ok(Time::NEVER)
    }

    fn receive(&mut self, _: Time, _: Arrival<'_>, _: &mut dyn Port) -> Result<Time, CallError> {
        Ok(Time::NEVER)
    }

    fn wake(&mut self, _: Time, _: &mut dyn Port) -> Result<Time, CallError> {
        Ok(Time::NEVER)
    }

    fn deadline(&self) -> Time {
        Time::NEVER
    }

    fn is_handing_over(&self) -> bool {
        false
    }

    fn observe(&self) -> Option<View> {
        None
    }

    fn shapes(&self) -> Vec<Shape> {
        Vec::new()
    }

    fn close(&self) -> Closing {
        let Self { sent_to_peers, sent_without_link } = *self;
        Closing { unacknowledged: Vec::new(), sent_to_peers, sent_without_link }
    }
}
