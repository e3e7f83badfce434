//! The words for what assessments, gates and searches find. The console, the column `note` and the page all take them
//! from here.

mod capacity;
mod finding;
mod gate;
mod harness;
mod voice;
mod warnings;

pub(crate) use finding::fact;
pub(super) use finding::{harm, settling};
pub(crate) use voice::Voice;
