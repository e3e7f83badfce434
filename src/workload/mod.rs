//! The true world: who is where, and who does what when. All of it follows from the seed, so every scheme
//! and both engines meet the same world.

mod census;
mod churn;
mod movement;
mod objects;
mod placement;
mod population;
mod settings;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;
mod track;
mod window;

pub(crate) use census::Census;
pub(crate) use movement::{Model, MovementSettings};
pub(crate) use objects::ObjectSettings;
pub(crate) use population::{Plan, Workload};
pub(crate) use settings::{ChurnSettings, EventSettings, Placement, PositionSettings, WorldSettings};
pub(crate) use timeline::{Cue, Timeline};
pub(crate) use trace::{MAX_WAYPOINTS, Replay, Trace, TraceSettings};
pub(crate) use window::Window;
