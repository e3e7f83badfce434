//! Raising this process's limits.

use std::net::UdpSocket;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{getsockopt, setsockopt, sockopt};

/// Asked for each socket, so that a stalled process loses nothing.
pub(crate) const RECEIVE_BUFFER_BYTES: usize = 4 << 20;

/// Raises a soft limit as far as it goes, and returns it.
pub(crate) fn raise_limit(resource: Resource) -> u64 {
    /// macOS calls its hard limit on files infinite, and grants this many.
    const OPEN_MAX: u64 = 10_240;
    let Ok((soft, hard)) = getrlimit(resource) else { return u64::MAX };
    let granted = |wanted: &u64| *wanted > soft && setrlimit(resource, *wanted, hard).is_ok();
    [hard, OPEN_MAX].into_iter().find(granted).unwrap_or(soft)
}

/// Returns what the system granted, where that is less than was asked.
pub(crate) fn ask_for_receive_buffer(socket: &UdpSocket, bytes: usize) -> Option<usize> {
    _ = setsockopt(socket, sockopt::RcvBuf, &bytes);
    // Linux doubles what it grants, for its own bookkeeping.
    let granted = getsockopt(socket, sockopt::RcvBuf).ok()? / if cfg!(target_os = "linux") { 2 } else { 1 };
    (granted < bytes).then_some(granted)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_capped_at_rmem_max() {
        let most: usize =
            std::fs::read_to_string("/proc/sys/net/core/rmem_max").unwrap().trim().parse().unwrap();
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        assert_eq!([most, most + 1].map(|bytes| ask_for_receive_buffer(&socket, bytes)), [None, Some(most)]);
    }
}
