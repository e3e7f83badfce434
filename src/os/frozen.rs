//! Processes that are stopped for a while, and that go on however this one ends.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::tree::ProcessTree;

/// It reads ids until its input closes, as that does even where this process is killed.
const WAKER: &str =
    r#"trap '' HUP INT TERM; ids=; while read -r id; do ids="$ids $id"; done; kill -CONT $ids"#;
/// One may start another before it is stopped.
const MOST_ROUNDS: usize = 10;

/// Dropping it lets them go on.
pub(crate) struct Frozen {
    ids: Vec<Pid>,
    waker: Child,
}

impl Frozen {
    /// Why these processes cannot be stopped, if so.
    pub fn objection_to(tree: &ProcessTree) -> Option<String> {
        if tree.members().any(|id| id == std::process::id()) {
            return Some("peerbench itself is among its descendants".into());
        }
        let root = Pid::from_raw(tree.members().next()? as i32);
        kill(root, None).err().map(|errno| format!("this user may not signal it ({})", errno.desc()))
    }

    pub fn new(tree: &mut ProcessTree) -> io::Result<Self> {
        let mut waker = Command::new("/bin/sh");
        waker.args(["-c", WAKER]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut frozen = Self { ids: Vec::new(), waker: waker.process_group(0).spawn()? };
        for _ in 0..MOST_ROUNDS {
            tree.find_members();
            let members = tree.members().map(|id| Pid::from_raw(id as i32));
            let running = Vec::from_iter(members.filter(|id| !frozen.ids.contains(id)));
            if running.is_empty() {
                break;
            }
            running.into_iter().try_for_each(|id| frozen.stop(id))?;
        }
        Ok(frozen)
    }

    fn stop(&mut self, id: Pid) -> io::Result<()> {
        self.waker.stdin.as_ref().expect("it is piped").write_all(format!("{id}\n").as_bytes())?;
        self.ids.push(id);
        // It may have ended since it was found.
        _ = kill(id, Signal::SIGSTOP);
        Ok(())
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.ids.iter().for_each(|id| _ = kill(*id, Signal::SIGCONT));
        _ = self.waker.kill();
        _ = self.waker.wait();
    }
}
