//! A worker's UDP sockets, one for each of its nodes, and reading from them.

use std::io::{self, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt};
use nix::sys::time::{TimeVal, TimeValLike};
use rustc_hash::FxHashMap;

use super::nodes::Incoming;
use super::packet::Packet;
use crate::engine::hosts::clock::{self, ClockMap};
use crate::engine::hosts::control::Tag;
use crate::engine::hosts::system;
use crate::engine::live::control::WorkerSpec;
use crate::ids::NodeId;

use crate::units::Span;

/// Asked for, so that a stalled process loses nothing. The system may grant less.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
/// UDP carries no more.
const LARGEST_PACKET_BYTES: usize = 1 << 16;

/// What a socket held.
pub(super) enum Read {
    Nothing,
    Stray,
    Datagram(Incoming),
}

pub(super) struct Sockets {
    pub sockets: Arc<[UdpSocket]>,
    tag: Tag,
    nodes: FxHashMap<SocketAddr, NodeId>,
    buffer: Vec<u8>,
    ancillary: Vec<u8>,
    dropped_on_arrival: Vec<u32>,
    read: u64,
    pub tallied: u64,
    pub strays: u64,
}

impl Sockets {
    /// Each socket's token is its index.
    pub fn bind(spec: &WorkerSpec, registry: &Registry) -> io::Result<Self> {
        let bind = |index| {
            let socket = spec.binding.bind(spec.first_socket + index)?;
            _ = setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER_BYTES);
            ask_for_dates(&socket)?;
            system::count_drops(&socket)?;
            registry.register(&mut SourceFd(&socket.as_raw_fd()), Token(index), Interest::READABLE)?;
            Ok(socket)
        };
        Ok(Self {
            sockets: (0..spec.stations.len()).map(bind).collect::<io::Result<_>>()?,
            tag: spec.tag,
            nodes: FxHashMap::default(),
            buffer: vec![0; LARGEST_PACKET_BYTES],
            ancillary: nix::cmsg_space!(TimeVal, u32),
            dropped_on_arrival: vec![0; spec.stations.len()],
            read: 0,
            tallied: 0,
            strays: 0,
        })
    }

    pub fn ports(&self) -> io::Result<Vec<u16>> {
        self.sockets.iter().map(|socket| Ok(socket.local_addr()?.port())).collect()
    }

    pub fn learn(&mut self, addresses: &[SocketAddr]) {
        self.nodes = addresses.iter().copied().zip((0..).map(NodeId::from_index)).collect();
    }

    pub fn read(&mut self, socket: usize, clock: ClockMap) -> io::Result<Read> {
        let mut parts = [IoSliceMut::new(&mut self.buffer[..])];
        let (descriptor, ancillary) = (self.sockets[socket].as_raw_fd(), Some(&mut self.ancillary[..]));
        let message = match recvmsg::<SockaddrStorage>(descriptor, &mut parts, ancillary, MsgFlags::empty()) {
            Err(nix::Error::EAGAIN) => return Ok(Read::Nothing),
            message => message?,
        };
        let (now, mut waited) = (clock.run_time(), Span::ZERO);
        for note in message.cmsgs()? {
            if let Some(since) = time_in_socket(&note) {
                waited = since;
            } else if let Some(drops) = system::drops_so_far(&note) {
                self.dropped_on_arrival[socket] = drops;
            }
        }
        let sender = message.address.and_then(plain_address).and_then(|source| self.nodes.get(&source));
        let length = message.bytes;
        let Some((&from, packet)) = sender.zip(Packet::read(self.tag, &self.buffer[..length])) else {
            self.strays += 1;
            return Ok(Read::Stray);
        };
        self.read += 1;
        self.tallied += u64::from(packet.is_tallied);
        let (came, Packet { lateness, wire_bytes, frame, .. }) = (now - waited, packet);
        let (sequence, frame) = (self.read, frame.into());
        Ok(Read::Datagram(Incoming { came, sequence, node: socket, from, lateness, wire_bytes, frame }))
    }

    /// Those that a full socket dropped before a later one came.
    pub fn drops(&self) -> Option<u64> {
        system::COUNTS_DROPS.then(|| self.dropped_on_arrival.iter().copied().map(u64::from).sum())
    }
}

/// Has the kernel date all that comes to it.
pub(super) fn ask_for_dates(socket: &impl AsFd) -> io::Result<()> {
    Ok(setsockopt(socket, sockopt::ReceiveTimestamp, &true)?)
}

/// How long a message has lain there, if this note is its date.
pub(super) fn time_in_socket(note: &ControlMessageOwned) -> Option<Span> {
    let ControlMessageOwned::ScmTimestamp(came) = note else { return None };
    Some(clock::span(clock::wall() - came.num_nanoseconds()))
}

pub(super) fn plain_address(address: SockaddrStorage) -> Option<SocketAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| (v4.ip(), v4.port()).into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| (v6.ip(), v6.port()).into()))
}
