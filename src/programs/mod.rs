//! Programs in any language, which speak JSON lines on their standard input and output.
//!
//! `child` is any such process, and `lines` is what it and the harness say. `process` calls a node program, and `node`
//! makes of that a scheme like any other. docs/programs.md is the contract.

mod child;
mod lines;
mod node;
mod process;
mod settings;
mod stderr;

pub(crate) use child::{Child, LONGEST_ANSWER, LONGEST_START, MAX_LINE_BYTES, quote};
pub(crate) use lines::{Complaint, Pose, Request, Velocity, microseconds, sighting};
pub(crate) use node::Running;
pub(crate) use settings::{
    Program, ProgramSettings, command_line, is_inside_folder, is_plain_name, validate_words,
};
