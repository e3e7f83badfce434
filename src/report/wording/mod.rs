//! The words for what assessments, gates and searches find. The console, the column `note` and the page all take them
//! from here.

mod capacity;
mod clue;
mod explanation;
mod finding;
mod gate;
mod harness;
mod moments;
mod trail;
mod voice;
mod warnings;

pub(super) use explanation::Account;
pub(crate) use explanation::longest_unseen;
pub(crate) use finding::fact;
pub(super) use finding::{fact_of_phase, harm, settling};
pub(super) use moments::Story;
pub(crate) use trail::trail;
pub(crate) use voice::Voice;
