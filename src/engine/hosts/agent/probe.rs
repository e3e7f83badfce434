//! An agent's part in testing the UDP paths between hosts.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::sync::mpsc::UnboundedSender;

use crate::engine::hosts::control::{Notice, Tag};
use crate::engine::hosts::ports::Binding;
use crate::protocol::{HEADER_BYTES, MAX_DATAGRAM_BYTES, TAG_BYTES};

const PERIOD: Duration = Duration::from_millis(100);
const ROUNDS: usize = 50;
/// As large as a run's largest datagram.
const PROBE_BYTES: usize = MAX_DATAGRAM_BYTES - HEADER_BYTES + TAG_BYTES;

/// The address that datagrams to `towards` would come from. Nothing is sent.
pub(super) fn source_address(towards: IpAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(if towards.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect((towards, 9))?;
    Ok(socket.local_addr()?.ip())
}

/// Two sockets, because a stateful firewall would let in a probe that looks like an answer to ours.
pub(super) struct Probe {
    listener: UdpSocket,
    sender: UdpSocket,
}

impl Probe {
    pub fn open(binding: Binding) -> io::Result<(Self, Notice)> {
        let listener = binding.bind(binding.ports.map_or(0, |ports| ports.count() - 1))?;
        // A range may hold a single port.
        let sender = binding.bind(0).or_else(|_| listener.try_clone())?;
        let (listens_on, sends_from) = (listener.local_addr()?.port(), sender.local_addr()?.port());
        Ok((Self { listener, sender }, Notice::ProbeOpen { listens_on, sends_from }))
    }

    pub async fn run(
        self,
        tag: Tag,
        from: usize,
        targets: Vec<SocketAddr>,
        notices: UnboundedSender<Notice>,
    ) -> io::Result<()> {
        let listener = tokio::net::UdpSocket::from_std(self.listener)?;
        let mut probe = postcard::to_stdvec(&(tag, from)).map_err(io::Error::other)?;
        probe.resize(PROBE_BYTES, 0);
        let (mut heard, mut buffer) = (FxHashSet::default(), vec![0; PROBE_BYTES]);
        let (mut rounds, mut ticks) = (0, tokio::time::interval(PERIOD));
        while rounds < ROUNDS {
            tokio::select! {
                _ = ticks.tick() => {
                    rounds += 1;
                    // A probe that cannot be sent shows as one that was not heard.
                    for target in targets.iter() { _ = self.sender.send_to(&probe, target); }
                }
                arrival = listener.recv_from(&mut buffer) => {
                    let (length, source) = arrival?;
                    if let Ok((theirs, from)) = postcard::from_bytes::<(Tag, usize)>(&buffer[..length])
                        && theirs == tag
                        && heard.insert(from)
                    {
                        _ = notices.send(Notice::Heard { from, source });
                    }
                }
            }
        }
        Ok(())
    }
}
