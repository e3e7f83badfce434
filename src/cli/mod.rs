//! The command line: a file for each command.

pub(crate) mod schemes;
