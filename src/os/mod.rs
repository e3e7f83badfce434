//! Threads and child processes.

mod guarded;
mod own_binary;
mod threads;

pub(crate) use guarded::{GUARD, Guarded, guard};
pub(crate) use own_binary::{own_binary, own_command};
pub(crate) use threads::{ensure_room_for_threads, spawn_thread};
