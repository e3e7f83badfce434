//! What only Linux has. The provided methods are what any other Unix, such as macOS, does instead.

use std::fs::File;
use std::io;
use std::net::UdpSocket;
use std::path::PathBuf;
use std::time::Duration;

use mio::{Registry, Token};
use nix::sys::signal::Signal;
use nix::sys::socket::ControlMessageOwned;

/// Ends a poll on time: given how long to wait, it returns the timeout that the poll needs besides.
pub(crate) type Alarm = Box<dyn Fn(Duration) -> io::Result<Option<Duration>>>;
/// Tells whether this process, or a child, has been stopped since it was last asked.
pub(crate) type StopWatcher = Box<dyn Fn() -> bool>;

fn needs_linux<T>() -> io::Result<T> {
    Err(io::Error::other("that needs Linux"))
}

pub(crate) trait Platform: Sync {
    /// A path by which this process, and any other, can run this binary.
    fn own_binary(&self) -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    /// Shows the program's name in `ps`, whatever path it was started by.
    fn take_own_name(&self) {}

    /// The signal comes when the parent's thread ends, so the parent must use one that lasts.
    fn die_with_parent(&self, _: Signal) {}

    /// Becomes the parent of any descendant that loses its own.
    fn adopt_orphans(&self) -> io::Result<()> {
        Ok(())
    }

    /// Asks to be ended before any other process when memory runs out.
    fn go_first_when_out_of_memory(&self) {}

    /// That on a user's processes and threads, where there is one.
    fn process_limit(&self) -> Option<u64> {
        None
    }

    /// As far as it goes. Returns the limit that then holds.
    fn raise_process_limit(&self) -> u64 {
        u64::MAX
    }

    fn allowed_cores(&self) -> io::Result<Vec<usize>> {
        needs_linux()
    }

    fn current_core(&self) -> Option<usize> {
        None
    }

    /// This thread, and what it starts.
    fn tie_to(&self, _cores: &[usize]) -> io::Result<()> {
        needs_linux()
    }

    /// Lets any other thread take this one's core from it.
    fn run_only_when_idle(&self) -> io::Result<()> {
        needs_linux()
    }

    /// Returns whether it can.
    fn count_drops(&self, _: &UdpSocket) -> io::Result<bool> {
        Ok(false)
    }

    /// How many datagrams the socket had dropped when this one came.
    fn drops_so_far(&self, _: &ControlMessageOwned) -> Option<u32> {
        None
    }

    /// How often this thread has given up its core, or been stopped.
    fn times_blocked(&self) -> i64 {
        0
    }

    /// Any other thread must block SIGCONT and SIGCHLD too, and any later child would inherit that.
    fn stop_watcher(&self) -> io::Result<StopWatcher> {
        Ok(Box::new(|| false))
    }

    fn alarm(&self, _: &Registry, _: Token) -> io::Result<Alarm> {
        Ok(Box::new(|wait| Ok(Some(wait))))
    }

    /// A file of the kernel's statistics, by its path under /proc.
    fn statistics(&self, _path: &str) -> Option<File> {
        None
    }

    fn read_statistics(&self, path: &str) -> Option<String> {
        io::read_to_string(self.statistics(path)?).ok()
    }
}
