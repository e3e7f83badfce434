//! Sees whether a bot program leaves data lying in its sockets, or lets them overflow. One that does can still answer its
//! pings on time, and its delay and its misses would then pass for the server's.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::os::{self, SocketRow};
use crate::targets::Transport;

/// In step with no usual tick.
const PERIOD: Duration = Duration::from_millis(107);
/// A look at many sockets is costly. So until one has been found unread so often in a row, it rests so many times as long as it
/// looked, up to the longest rest.
const IDLE: (u32, u32) = (3, 100);
const LONGEST_REST: Duration = Duration::from_millis(743);
/// No socket of a program that keeps up is found unread so often in a row.
const LONGEST_STREAK: u32 = 10;

#[derive(Default)]
pub(super) struct Findings {
    pub is_left_unread: bool,
    pub drops: u64,
}

#[derive(Default)]
struct Watched {
    streak: u32,
    drops: u64,
}

#[derive(Default)]
struct Shared {
    ports: FxHashMap<u16, Watched>,
    findings: Findings,
}

#[derive(Clone, Default)]
pub(super) struct UnreadWatch(Arc<Mutex<Shared>>);

impl UnreadWatch {
    /// The table takes the kernel milliseconds, so it is read on a thread of its own.
    pub fn start(transport: Transport) -> io::Result<Self> {
        let watch = Self::default();
        let reader = watch.clone();
        os::spawn_thread("unread", move || {
            while let (began, Some(table)) = (Instant::now(), os::socket_table(transport.socket_kind())) {
                let rest = if reader.take_in(&table) < IDLE.0 { began.elapsed() * IDLE.1 } else { PERIOD };
                std::thread::sleep(rest.clamp(PERIOD, LONGEST_REST));
            }
        })?;
        Ok(watch)
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().expect("nothing that holds it can fail")
    }

    /// Returns the longest streak.
    fn take_in(&self, table: &[SocketRow]) -> u32 {
        let mut longest = 0;
        let Shared { ports, findings } = &mut *self.shared();
        for row in table {
            let Some(watched) = ports.get_mut(&row.port) else { continue };
            let streak = if row.has_unread { watched.streak + 1 } else { 0 };
            findings.is_left_unread |= streak >= LONGEST_STREAK;
            findings.drops += row.drops.saturating_sub(watched.drops);
            *watched = Watched { streak, drops: row.drops.max(watched.drops) };
            longest = longest.max(streak);
        }
        longest
    }

    /// A bot's own, or the relay's.
    pub fn watch(&self, port: u16) {
        self.shared().ports.insert(port, Watched::default());
    }

    /// Since it was last asked.
    pub fn findings(&self) -> Findings {
        std::mem::take(&mut self.shared().findings)
    }
}
