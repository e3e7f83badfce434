//! Ties threads to cores, where the system can.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::native::platform;

static TAKEN: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// While it lasts, this thread and the processes that it starts keep to a core that no other of its kind has.
pub(crate) struct OneCore {
    core: usize,
    allowed: Vec<usize>,
}

impl OneCore {
    pub fn take() -> Option<Self> {
        let (allowed, mut taken) = (platform().allowed_cores().ok()?, TAKEN.lock().ok()?);
        // The system has put this thread where other programs leave room.
        let core = platform().current_core().iter().chain(&allowed).copied().find(|it| taken.insert(*it))?;
        _ = platform().tie_to(&[core]);
        Some(Self { core, allowed })
    }
}

impl Drop for OneCore {
    fn drop(&mut self) {
        _ = platform().tie_to(&self.allowed);
        _ = TAKEN.lock().map(|mut taken| taken.remove(&self.core));
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_gets_its_cores_back() {
        let allowed = || platform().allowed_cores().unwrap();
        let (before, one) = (allowed(), OneCore::take().unwrap());
        assert_eq!(allowed(), [one.core]);
        drop(one);
        assert_eq!(allowed(), before);
    }
}
