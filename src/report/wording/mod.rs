//! The words for what assessments, gates and searches find. The console, the column `note` and the page all take them
//! from here.

mod capacity;
mod finding;
mod gate;
mod harness;
mod moments;
mod voice;
mod warnings;

pub(crate) use finding::fact;
pub(super) use finding::{fact_of_phase, harm, settling};
pub(super) use moments::Story;
pub(crate) use voice::Voice;
