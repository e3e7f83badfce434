//! Shared game state, for schemes that keep it: objects, the events that change them, and the game's rules.
//!
//! Where an experiment has an `[objects]` table, nodes get [`Action::Object`](crate::Action::Object). A node that
//! owns an object applies its events with the methods of [`Object`], and passes each version that it regards as
//! final to [`Context::report_objects`](crate::Context::report_objects). The state checker works out from those
//! reports what was lost, owned twice or torn.

mod object;
mod report;

pub(crate) use object::{Attribute, FIRST_PURSE, Script};
pub use object::{Change, Event, NPC_PERIOD, Object, ObjectEvent, ObjectId, Trade, UseId};
pub use report::{GroupId, Report};
