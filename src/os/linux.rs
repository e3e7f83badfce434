//! The platform on Linux.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::prctl;
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage};
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{ControlMessageOwned, setsockopt, sockopt};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::unistd::{Pid, geteuid};
use thread_priority::{NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};

use super::limits::raise_limit;
use super::platform::{Alarm, Platform, StopWatcher};

const THIS_THREAD: Pid = Pid::from_raw(0);

pub(super) struct Linux;

impl Platform for Linux {
    /// It is still this binary if a build replaces the file in the middle of a sweep.
    fn own_binary(&self) -> io::Result<PathBuf> {
        Ok(PathBuf::from("/proc").join(std::fs::read_link("/proc/self")?).join("exe"))
    }

    fn take_own_name(&self) {
        let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        if let Some(name) = path.file_name().and_then(|name| CString::new(name.as_bytes()).ok()) {
            _ = prctl::set_name(&name);
        }
    }

    fn die_with_parent(&self, signal: Signal) {
        _ = prctl::set_pdeathsig(signal);
    }

    fn adopt_orphans(&self) -> io::Result<()> {
        Ok(prctl::set_child_subreaper(true)?)
    }

    fn go_first_when_out_of_memory(&self) {
        _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }

    fn process_limit(&self) -> Option<u64> {
        let (limit, _) = getrlimit(Resource::RLIMIT_NPROC).ok()?;
        (limit != nix::libc::RLIM_INFINITY).then_some(limit)
    }

    /// Root is exempt.
    fn raise_process_limit(&self) -> u64 {
        let limit = raise_limit(Resource::RLIMIT_NPROC);
        if geteuid().is_root() { u64::MAX } else { limit }
    }

    fn allowed_cores(&self) -> io::Result<Vec<usize>> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        Ok((0..CpuSet::count()).filter(|core| allowed.is_set(*core) == Ok(true)).collect())
    }

    fn current_core(&self) -> Option<usize> {
        sched_getcpu().ok()
    }

    fn tie_to(&self, cores: &[usize]) -> io::Result<()> {
        let mut set = CpuSet::new();
        cores.iter().try_for_each(|core| set.set(*core))?;
        Ok(sched_setaffinity(THIS_THREAD, &set)?)
    }

    fn run_only_when_idle(&self) -> io::Result<()> {
        let (thread, idle) = (thread_priority::thread_native_id(), NormalThreadSchedulePolicy::Idle);
        thread_priority::set_thread_priority_and_policy(
            thread,
            ThreadPriority::Min,
            ThreadSchedulePolicy::Normal(idle),
        )
        .map_err(io::Error::other)
    }

    fn count_drops(&self, socket: &UdpSocket) -> io::Result<bool> {
        Ok(setsockopt(socket, sockopt::RxqOvfl, &1).map(|()| true)?)
    }

    fn drops_so_far(&self, message: &ControlMessageOwned) -> Option<u32> {
        if let ControlMessageOwned::RxqOvfl(drops) = message { Some(*drops) } else { None }
    }

    fn times_blocked(&self) -> i64 {
        getrusage(UsageWho::RUSAGE_THREAD).map_or(0, |usage| usage.voluntary_context_switches())
    }

    fn stop_watcher(&self) -> io::Result<StopWatcher> {
        let signals = Signal::SIGCONT | Signal::SIGCHLD;
        signals.thread_block()?;
        let pending = SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Box::new(move || std::iter::from_fn(|| pending.read_signal().ok()?).count() > 0))
    }

    /// epoll's own timeout is rounded up to a millisecond.
    fn alarm(&self, registry: &Registry, token: Token) -> io::Result<Alarm> {
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        registry.register(&mut SourceFd(&timer.as_fd().as_raw_fd()), token, Interest::READABLE)?;
        Ok(Box::new(move |wait| {
            timer.set(Expiration::OneShot(wait.into()), TimerSetTimeFlags::empty())?;
            Ok(None)
        }))
    }

    fn statistics(&self, path: &str) -> Option<File> {
        File::open(format!("/proc/{path}")).ok()
    }
}
