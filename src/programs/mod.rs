//! Node programs: schemes in any language, which speak JSON lines on their standard input and output.
//!
//! `process` is one such process, `lines` is what it and the harness say, and `node` makes of that a scheme like
//! any other. docs/programs.md is the contract.

mod lines;
mod node;
mod process;
mod settings;

pub(crate) use node::Running;
pub(crate) use settings::{Program, ProgramSettings};
