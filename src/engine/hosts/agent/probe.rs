//! An agent's part in testing the UDP paths between hosts.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;

use crate::engine::hosts::control::{Notice, Tag};
use crate::engine::hosts::ports::{Binding, ProbePort};
use crate::protocol::{HEADER_BYTES, MAX_DATAGRAM_BYTES, TAG_BYTES};

const PERIOD: Duration = Duration::from_millis(100);
const ROUNDS: usize = 30;
/// As large as a run's largest datagram.
const PROBE_BYTES: usize = MAX_DATAGRAM_BYTES - HEADER_BYTES + TAG_BYTES;

/// The address that datagrams to `towards` would come from. Nothing is sent.
pub(super) fn source_address(towards: IpAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(if towards.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect((towards, 9))?;
    Ok(socket.local_addr()?.ip())
}

/// Two sockets, because a stateful firewall would let in a probe that looks like an answer to ours. Dropping it
/// closes them.
pub(super) struct Probe {
    sender: Arc<UdpSocket>,
    tag: Tag,
    tasks: JoinSet<io::Result<()>>,
}

impl Probe {
    pub fn open(
        binding: Binding,
        port: ProbePort,
        tag: Tag,
        notices: &UnboundedSender<Notice>,
    ) -> io::Result<Self> {
        let listener = binding.bind_for_probe(port)?;
        // A range may hold a single port.
        let sender = binding.bind(0).or_else(|_| listener.try_clone())?;
        let (listens_on, sends_from) = (listener.local_addr()?.port(), sender.local_addr()?.port());
        let mut tasks = JoinSet::new();
        tasks.spawn(listen(listener, tag, false, notices.clone()));
        if sends_from != listens_on {
            tasks.spawn(listen(sender.try_clone()?, tag, true, notices.clone()));
        }
        _ = notices.send(Notice::ProbeOpen { listens_on, sends_from });
        Ok(Self { sender: sender.into(), tag, tasks })
    }

    pub fn send(&mut self, from: usize, targets: Vec<SocketAddr>) -> io::Result<()> {
        let (sender, mut probe) =
            (self.sender.clone(), postcard::to_stdvec(&(self.tag, from)).map_err(io::Error::other)?);
        probe.resize(PROBE_BYTES, 0);
        // A probe that cannot be sent shows as one that was not heard.
        let send_round = move || targets.iter().for_each(|target| _ = sender.send_to(&probe, target));
        send_round();
        self.tasks.spawn(async move {
            for _ in 1..ROUNDS {
                tokio::time::sleep(PERIOD).await;
                send_round();
            }
            Ok(())
        });
        Ok(())
    }
}

async fn listen(
    socket: UdpSocket,
    tag: Tag,
    at_sender: bool,
    notices: UnboundedSender<Notice>,
) -> io::Result<()> {
    let socket = tokio::net::UdpSocket::from_std(socket)?;
    let (mut heard, mut buffer) = (FxHashSet::default(), vec![0; PROBE_BYTES]);
    loop {
        let (length, source) = socket.recv_from(&mut buffer).await?;
        if let Ok((theirs, from)) = postcard::from_bytes::<(Tag, usize)>(&buffer[..length])
            && theirs == tag
            && heard.insert(from)
        {
            _ = notices.send(Notice::Heard { from, source, at_sender });
        }
    }
}
