//! Starting threads, which count against a user's limit on processes.

use std::io;
use std::sync::{Arc, RwLock};
use std::thread::Builder;

use super::native::platform;

fn refusal(error: &io::Error) -> io::Error {
    let limit = platform().process_limit().map(|limit| format!(", which is {limit}")).unwrap_or_default();
    io::Error::other(format!(
        "cannot start a thread: {error}. All of a user's processes and threads count against `ulimit -u`{limit}; \
         raise it, or the limit on tasks of this container or job"
    ))
}

pub(crate) fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    Builder::new().name(name.into()).spawn(work).map(drop).map_err(|error| refusal(&error))
}

/// Refuses where so many more cannot run at once. The libraries that start them later would panic.
pub(crate) fn ensure_room_for_threads(count: usize) -> io::Result<()> {
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write();
    let start = |_| {
        let gate = Arc::clone(&gate);
        Builder::new().spawn(move || drop(gate.read()))
    };
    let started: io::Result<Vec<_>> = (0..count).map(start).collect();
    drop(closed);
    for thread in started.map_err(|error| refusal(&error))? {
        _ = thread.join();
    }
    Ok(())
}
