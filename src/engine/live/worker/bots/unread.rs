//! Sees whether a bot program leaves data lying in its sockets. One that does can still answer its pings on time, and
//! its delay would then pass for the server's.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::os;
use crate::targets::Transport;

/// In step with no usual tick.
const PERIOD: Duration = Duration::from_millis(107);
/// No socket of a program that keeps up is found unread so often in a row.
const LONGEST_STREAK: u32 = 10;

#[derive(Default)]
struct Shared {
    ports: Mutex<FxHashSet<u16>>,
    has_found: AtomicBool,
}

pub(super) struct UnreadWatch(Arc<Shared>);

impl UnreadWatch {
    /// The table takes the kernel milliseconds, so it is read on a thread of its own.
    pub fn start(transport: Transport) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let watch = Self(Arc::clone(&shared));
        os::spawn_thread("unread", move || {
            let mut streaks = FxHashMap::<u16, u32>::default();
            while let Some(table) = os::socket_table(transport.name()) {
                let ports = shared.ports.lock().expect("it is only filled");
                let unread = table.into_iter().filter(|(port, bytes)| *bytes > 0 && ports.contains(port));
                streaks = unread.map(|(port, _)| (port, streaks.get(&port).unwrap_or(&0) + 1)).collect();
                drop(ports);
                shared
                    .has_found
                    .fetch_or(streaks.values().any(|it| *it >= LONGEST_STREAK), Ordering::Relaxed);
                std::thread::sleep(PERIOD);
            }
        })?;
        Ok(watch)
    }

    /// The bot's own.
    pub fn watch(&self, port: u16) {
        self.0.ports.lock().expect("it is only filled").insert(port);
    }

    /// Since it was last asked.
    pub fn has_found(&self) -> bool {
        self.0.has_found.swap(false, Ordering::Relaxed)
    }
}
