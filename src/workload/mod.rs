//! The true world: who is where, and who does what when. All of it follows from the seed, so every scheme
//! and both engines meet the same world.

mod aop_radii;
mod churn;
mod faults;
mod fixes;
mod headings;
mod movement;
mod objects;
mod phases;
mod placement;
mod population;
mod sampling;
mod settings;
mod spatial_index;
mod stages;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;
mod track;
mod window;

pub(crate) use faults::{Choice, Fault, FaultKind};
pub(crate) use fixes::Fix;
pub(crate) use movement::{Model, MovementSettings};
pub(crate) use phases::{Phases, SHORTEST_AFTERMATH, covered};
pub(crate) use spatial_index::{GRID_LIFE, SpatialIndex};
pub(crate) use stages::LoadSettings;

pub(crate) use population::{Peer, Workload, WorkloadSpec};
pub(crate) use settings::{
    ChurnSettings, EventSettings, MAX_NEWCOMERS, MAX_WAYPOINTS, ObjectSettings, Placement, PositionSettings,
    WorldSettings,
};
pub(crate) use timeline::{ScheduledAction, Timeline};
pub(crate) use trace::{Replay, Trace, TraceSettings};
pub(crate) use window::Window;
