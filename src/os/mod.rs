//! Threads and child processes.

mod guarded;
mod own_binary;
mod threads;
mod tree;

pub(crate) use guarded::{GUARD, Guarded, NOT_STARTED, guard};
pub(crate) use own_binary::{own_binary, own_command};
pub(crate) use threads::{ensure_room_for_threads, spawn_thread};
pub(crate) use tree::ProcessTree;
