//! Who went short, where and when. It is gathered in every run, in memory that does not grow with the misses.
//!
//! `causes` and `peers` count exactly. A `reservoir` keeps a random sample of what went wrong, and another of what went
//! right; `search` then looks for the `pattern` that tells the two apart, and `chance` says whether that is luck.
//! `spells` and `stalls` follow what lasts, and `trails` the way of single updates.

mod case;
mod causes;
mod chance;
mod details;
mod pattern;
mod peers;
mod recorder;
mod reservoir;
mod search;
mod spells;
mod stalls;
#[cfg(test)]
mod tests;
mod trails;

pub(crate) use causes::{Cause, Causes, Holder};
pub(crate) use details::{Details, Layer};
pub(crate) use pattern::{Common, Measure, Pattern, Role, Symptom};
pub(crate) use peers::{PeerRecorder, PeerRow, Ranking, WorstPeers};
pub(crate) use recorder::Evidence;
pub(super) use recorder::EvidenceRecorder;
pub(crate) use spells::Spell;
pub(crate) use stalls::{Growth, Stalls};
pub(super) use trails::TrailRecorder;
pub(crate) use trails::{Receiver, Step, Trail};
