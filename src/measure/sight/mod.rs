//! What peers show their players, held against the true world.
//!
//! `awareness` judges who is shown and where, and `ages` how old that is. `sightings` follows what peers show and
//! hide, and samples it by its own clock, with the help of `dating`.

mod ages;
mod awareness;
mod dating;
mod sightings;
#[cfg(test)]
mod tests;

pub(crate) use ages::Ages;
pub(crate) use awareness::Awareness;
pub(super) use awareness::true_position;
pub(super) use sightings::{Sample, Sightings};
