//! The schemes that every peerbench binary has.

use crate::registry::Registry;
use crate::schemes::aop::{Aop, ClientServer, PeerToPeer};
use crate::schemes::tick::Tick;
use crate::schemes::vsm::Vsm;

pub(crate) fn built_in() -> Registry {
    Registry::default().with::<Aop>().with::<ClientServer>().with::<PeerToPeer>().with::<Vsm>().with::<Tick>()
}
