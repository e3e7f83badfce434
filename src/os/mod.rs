//! Threads, child processes, and what the system tells of them.

mod cores;
mod guarded;
mod memory;
mod own_binary;
mod secret;
mod socket_table;
mod threads;
mod tree;

pub(crate) use cores::{OneCore, allowed_cores, tie_to};
pub(crate) use guarded::{GUARD, Guarded, NOT_STARTED, guard};
pub(crate) use memory::{go_first_when_out_of_memory, is_out_of_memory, peak_memory_bytes};
pub(crate) use own_binary::{own_binary, own_command};
pub(crate) use secret::{Secret, without};
pub(crate) use socket_table::{SocketRow, socket_table};
pub(crate) use threads::{ensure_room_for_threads, spawn_thread};
pub(crate) use tree::ProcessTree;
