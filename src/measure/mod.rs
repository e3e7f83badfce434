//! Measurement. A scheme never grades itself: the referee holds what nodes report against the true world.

mod awareness;
mod checker;
mod delays;
mod doubts;
mod health;
mod intervals;
mod machine;
mod measurements;
mod members;
mod oracle;
mod referee;
mod saturation;
mod scene;
mod statistics;

pub(crate) use checker::StateTally;
pub(crate) use delays::Delays;
pub(crate) use health::{Health, HostLoad};
pub(crate) use intervals::Second;
pub(crate) use machine::Machine;
pub(crate) use measurements::{Measurements, Status};
pub(crate) use referee::{Referee, RunOutput};
pub(crate) use scene::{Frame, SampleEvent, Scene, Storyboard};
pub(crate) use statistics::ci95_half_width;
