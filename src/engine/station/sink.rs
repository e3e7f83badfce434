//! Where a station's output goes.

use crate::ids::NodeId;
use crate::protocol::{Datagram, Following, Observation};
use crate::units::Time;

pub(crate) trait Sink {
    /// The datagram should arrive at `due`.
    fn send(&mut self, from: NodeId, due: Time, datagram: Datagram<'_>);
    fn observe(&mut self, now: Time, node: NodeId, observation: Observation);

    fn following(&self) -> Following {
        Following::Nothing
    }
}
