//! What depends on the operating system. Linux has all of it; elsewhere timers are coarser, and drops and
//! PSS are not counted.

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sha2::{Digest, Sha256};

pub(crate) use self::native::*;

/// Raises a soft limit as far as it goes, and returns it.
pub(crate) fn raise_limit(resource: Resource) -> u64 {
    /// macOS calls its hard limit on files infinite, and grants this many.
    const OPEN_MAX: u64 = 10_240;
    let Ok((soft, hard)) = getrlimit(resource) else { return u64::MAX };
    let granted = |wanted: &u64| *wanted > soft && setrlimit(resource, *wanted, hard).is_ok();
    [hard, OPEN_MAX].into_iter().find(granted).unwrap_or(soft)
}

/// The time of all cores since the host started.
#[derive(Clone, Copy)]
pub(crate) struct Ticks {
    all: u64,
    /// What a hypervisor gave to other guests, though this one had work.
    stolen: u64,
}

impl Ticks {
    pub fn steal_pct_since(self, earlier: Self) -> Option<f64> {
        let all = self.all.checked_sub(earlier.all).filter(|all| *all > 0)?;
        Some(self.stolen.saturating_sub(earlier.stolen) as f64 * 100.0 / all as f64)
    }
}

/// `None` where there is no /proc.
pub(crate) fn ticks() -> Option<Ticks> {
    let statistics = std::fs::read_to_string("/proc/stat").ok()?;
    // user, nice, system, idle, iowait, irq, softirq and steal.
    let fields = statistics.split_whitespace().skip(1).take(8);
    let ticks: Vec<u64> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    Some(Ticks { all: ticks.iter().sum(), stolen: *ticks.get(7)? })
}

/// Names a binary by its content.
pub(crate) fn content_hash(binary: &[u8]) -> String {
    Sha256::digest(binary)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(target_os = "linux")]
mod native {
    use std::ffi::CString;
    use std::io;
    use std::net::UdpSocket;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use std::time::Duration;

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};
    use nix::sys::prctl;
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::signal::Signal;
    use nix::sys::signalfd::{SfdFlags, SignalFd};
    use nix::sys::socket::{ControlMessageOwned, setsockopt, sockopt};
    use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
    use thread_priority::{NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};

    pub const COUNTS_DROPS: bool = true;

    /// Shows the program's name in `ps`, and not `exe`.
    pub fn take_own_name() {
        let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        if let Some(name) = path.file_name().and_then(|name| CString::new(name.as_bytes()).ok()) {
            _ = prctl::set_name(&name);
        }
    }

    /// The signal comes when the parent's thread ends, so the parent must use one that lasts.
    pub fn die_with_parent(signal: Signal) {
        _ = prctl::set_pdeathsig(signal);
    }

    /// Root is exempt from the limit.
    pub fn raise_process_limit() -> u64 {
        let limit = super::raise_limit(nix::sys::resource::Resource::RLIMIT_NPROC);
        if nix::unistd::geteuid().is_root() { u64::MAX } else { limit }
    }

    /// Lets any other thread take this one's core from it.
    pub fn run_only_when_idle() -> io::Result<()> {
        let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        thread_priority::set_thread_priority_and_policy(
            thread_priority::thread_native_id(),
            ThreadPriority::Min,
            idle,
        )
        .map_err(io::Error::other)
    }

    pub fn count_drops(socket: &UdpSocket) -> io::Result<()> {
        Ok(setsockopt(socket, sockopt::RxqOvfl, &1)?)
    }

    /// How many datagrams the socket had dropped when this one came.
    pub fn drops_so_far(message: &ControlMessageOwned) -> Option<u32> {
        if let ControlMessageOwned::RxqOvfl(drops) = message { Some(*drops) } else { None }
    }

    pub fn pss_bytes(process: u32) -> Option<u64> {
        let rollup = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
        let kilobytes = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"))?;
        Some(kilobytes.trim().parse::<u64>().ok()? * 1024)
    }

    /// How often this thread has given up its core, or been stopped.
    pub fn times_blocked() -> i64 {
        getrusage(UsageWho::RUSAGE_THREAD).map_or(0, |usage| usage.voluntary_context_switches())
    }

    /// Sees the signal that follows each stop of this process, or of a child.
    pub struct StopWatcher(SignalFd);

    impl StopWatcher {
        /// Any other thread must block both signals too, and any later child would inherit that.
        pub fn new() -> io::Result<Self> {
            let signals = Signal::SIGCONT | Signal::SIGCHLD;
            signals.thread_block()?;
            Ok(Self(SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?))
        }

        /// Since it was last asked.
        pub fn was_stopped(&self) -> bool {
            std::iter::from_fn(|| self.0.read_signal().ok()?).count() > 0
        }
    }

    /// Ends a poll on time. A poll's own timeout is rounded up to a millisecond.
    pub struct Alarm(TimerFd);

    impl Alarm {
        pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
            registry.register(&mut SourceFd(&timer.as_fd().as_raw_fd()), token, Interest::READABLE)?;
            Ok(Self(timer))
        }

        /// Returns the timeout that the poll needs besides.
        pub fn set(&self, wait: Duration) -> io::Result<Option<Duration>> {
            self.0.set(Expiration::OneShot(wait.into()), TimerSetTimeFlags::empty())?;
            Ok(None)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod native {
    use std::io;
    use std::time::Duration;

    pub const COUNTS_DROPS: bool = false;

    pub fn take_own_name() {}

    pub fn die_with_parent(_: nix::sys::signal::Signal) {}

    pub fn raise_process_limit() -> u64 {
        u64::MAX
    }

    pub fn run_only_when_idle() -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn count_drops(_: &std::net::UdpSocket) -> io::Result<()> {
        Ok(())
    }

    pub fn drops_so_far(_: &nix::sys::socket::ControlMessageOwned) -> Option<u32> {
        None
    }

    pub fn pss_bytes(_: u32) -> Option<u64> {
        None
    }

    pub fn times_blocked() -> i64 {
        0
    }

    pub struct StopWatcher;

    impl StopWatcher {
        pub fn new() -> io::Result<Self> {
            Ok(Self)
        }

        pub fn was_stopped(&self) -> bool {
            false
        }
    }

    pub struct Alarm;

    impl Alarm {
        pub fn new(_: &mio::Registry, _: mio::Token) -> io::Result<Self> {
            Ok(Self)
        }

        pub fn set(&self, wait: Duration) -> io::Result<Option<Duration>> {
            Ok(Some(wait))
        }
    }
}
