//! Ties threads to cores, where the system can.

use std::collections::BTreeSet;
use std::sync::Mutex;

pub(crate) use system::{allowed_cores, tie_to};

static TAKEN: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// While it lasts, this thread and the processes that it starts keep to a core that no other of its kind has.
pub(crate) struct OneCore {
    core: usize,
    allowed: Vec<usize>,
}

impl OneCore {
    pub fn take() -> Option<Self> {
        let (allowed, mut taken) = (allowed_cores().ok()?, TAKEN.lock().ok()?);
        // The system has put this thread where other programs leave room.
        let core = system::current_core().iter().chain(&allowed).copied().find(|it| taken.insert(*it))?;
        _ = tie_to(&[core]);
        Some(Self { core, allowed })
    }
}

impl Drop for OneCore {
    fn drop(&mut self) {
        _ = tie_to(&self.allowed);
        _ = TAKEN.lock().map(|mut taken| taken.remove(&self.core));
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::io;

    use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    use nix::unistd::Pid;

    const THIS_THREAD: Pid = Pid::from_raw(0);

    pub fn allowed_cores() -> io::Result<Vec<usize>> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        Ok((0..CpuSet::count()).filter(|core| allowed.is_set(*core) == Ok(true)).collect())
    }

    pub fn current_core() -> Option<usize> {
        sched_getcpu().ok()
    }

    pub fn tie_to(cores: &[usize]) -> io::Result<()> {
        let mut set = CpuSet::new();
        cores.iter().try_for_each(|core| set.set(*core))?;
        Ok(sched_setaffinity(THIS_THREAD, &set)?)
    }

    #[test]
    fn a_thread_gets_its_cores_back() {
        let before = allowed_cores().unwrap();
        let one = super::OneCore::take().unwrap();
        assert_eq!(allowed_cores().unwrap(), [one.core]);
        drop(one);
        assert_eq!(allowed_cores().unwrap(), before);
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    pub fn allowed_cores() -> io::Result<Vec<usize>> {
        Err(io::Error::other("that needs Linux"))
    }

    pub fn current_core() -> Option<usize> {
        None
    }

    pub fn tie_to(_: &[usize]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
