//! The command line: a file for each command.

mod capacity;
mod check;
mod commands;
mod compare;
mod conform;
mod conformance;
mod doctor;
mod engine;
mod explain;
mod export;
mod folders;
mod harness;
mod init;
mod junit;
mod options;
mod output;
mod plot;
mod replay;
mod report;
mod run;
pub(crate) mod schemes;
mod sensitivity;
mod signals;
mod targets;

pub use self::conformance::{Nonconformance, check_conformance};
pub use self::harness::Harness;
