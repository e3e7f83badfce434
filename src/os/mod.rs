//! Threads, child processes, and what the system tells of them.

mod blotter;
mod cgroup;
mod cores;
mod escapes;
mod excerpt;
mod frozen;
mod guarded;
mod last_command;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod memory;
mod native;
mod own_binary;
mod platform;
mod secret;
mod socket_table;
mod threads;
mod tree;

pub(crate) use blotter::{read_log, without};
pub(crate) use cores::OneCore;
pub(crate) use excerpt::Excerpt;
pub(crate) use frozen::Frozen;
pub(crate) use guarded::{GUARD, Guarded, NOT_STARTED, guard};
pub(crate) use last_command::LastCommand;
pub(crate) use limits::{RECEIVE_BUFFER_BYTES, ask_for_receive_buffer, raise_limit};
pub(crate) use memory::{is_out_of_memory, peak_memory_bytes, pss_bytes};
pub(crate) use native::platform;
pub(crate) use own_binary::own_command;
pub(crate) use platform::{Alarm, StopWatcher};
pub(crate) use secret::Secret;
pub(crate) use socket_table::{SocketRow, socket_table};
pub(crate) use threads::{ensure_room_for_threads, spawn_thread};
pub(crate) use tree::ProcessTree;
