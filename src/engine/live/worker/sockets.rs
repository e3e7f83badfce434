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
use super::packet::{self, Packet};
use crate::engine::hosts::clock::{self, ClockMap};
use crate::engine::hosts::control::Tag;
use crate::engine::live::control::WorkerSpec;
use crate::ids::NodeId;
use crate::os::{self, platform};
use crate::units::Span;

/// UDP carries no more.
const LARGEST_PACKET_BYTES: usize = 1 << 16;

/// What a socket held.
pub(super) enum Read {
    Nothing,
    Stray,
    Greeting(NodeId, SocketAddr),
    Datagram(Incoming),
}

pub(super) struct Sockets {
    pub sockets: Arc<[UdpSocket]>,
    tag: Tag,
    nodes: FxHashMap<SocketAddr, NodeId>,
    buffer: Vec<u8>,
    ancillary: Vec<u8>,
    /// By socket, where the system counts them: how many it had dropped when its first datagram came, and its latest.
    /// Greetings that found no room before that are no loss.
    drops: Option<Vec<Option<(u32, u32)>>>,
    read: u64,
    pub tallied: u64,
    pub strays: u64,
}

impl Sockets {
    /// Each socket's token is its index.
    pub fn bind(spec: &WorkerSpec, registry: &Registry) -> io::Result<Self> {
        let mut counts_drops = true;
        let bind = |index| {
            let socket = spec.binding.bind(spec.first_socket + index)?;
            os::ask_for_receive_buffer(&socket, os::RECEIVE_BUFFER_BYTES);
            ask_for_dates(&socket)?;
            counts_drops &= platform().count_drops(&socket)?;
            registry.register(&mut SourceFd(&socket.as_raw_fd()), Token(index), Interest::READABLE)?;
            Ok(socket)
        };
        Ok(Self {
            sockets: (0..spec.stations.len()).map(bind).collect::<io::Result<_>>()?,
            tag: spec.tag,
            nodes: FxHashMap::default(),
            buffer: vec![0; LARGEST_PACKET_BYTES],
            ancillary: nix::cmsg_space!(TimeVal, u32),
            drops: counts_drops.then(|| vec![None; spec.stations.len()]),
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
        let (now, mut waited, mut dropped) = (clock.run_time(), Span::ZERO, 0);
        for note in message.cmsgs()? {
            if let Some(since) = time_in_socket(&note) {
                waited = since;
            } else if let Some(drops) = platform().drops_so_far(&note) {
                dropped = drops;
            }
        }
        let (source, length) = (message.address.and_then(plain_address), message.bytes);
        let (sender, bytes) = (source.and_then(|source| self.nodes.get(&source)), &self.buffer[..length]);
        let Some((&from, packet)) = sender.zip(Packet::read(self.tag, bytes)) else {
            let greeting = packet::greeter(self.tag, bytes).zip(source);
            self.strays += u64::from(greeting.is_none());
            return Ok(greeting.map_or(Read::Stray, |(node, source)| Read::Greeting(node, source)));
        };
        if let Some(drops) = &mut self.drops {
            drops[socket].get_or_insert((dropped, dropped)).1 = dropped;
        }
        self.read += 1;
        self.tallied += u64::from(packet.is_tallied);
        let (came, Packet { lateness, wire_bytes, frame, .. }) = (now - waited, packet);
        let (sequence, frame) = (self.read, frame.into());
        Ok(Read::Datagram(Incoming { came, sequence, node: socket, from, lateness, wire_bytes, frame }))
    }

    /// All that the first socket holds, before the start.
    pub fn read_greetings(&mut self) -> io::Result<Vec<(NodeId, SocketAddr)>> {
        let mut greetings = Vec::new();
        loop {
            match self.read(0, ClockMap::default())? {
                Read::Nothing => return Ok(greetings),
                Read::Greeting(node, source) => greetings.push((node, source)),
                Read::Stray | Read::Datagram(_) => {}
            }
        }
    }

    /// Those that a full socket dropped before a later one came.
    pub fn drops(&self) -> Option<u64> {
        Some(self.drops.as_ref()?.iter().flatten().map(|(before, latest)| u64::from(latest - before)).sum())
    }
}

/// Has the kernel date all that comes to it.
pub(in crate::engine::live) fn ask_for_dates(socket: &impl AsFd) -> io::Result<()> {
    Ok(setsockopt(socket, sockopt::ReceiveTimestamp, &true)?)
}

/// How long a message has lain there, if this note is its date.
pub(in crate::engine::live) fn time_in_socket(note: &ControlMessageOwned) -> Option<Span> {
    let ControlMessageOwned::ScmTimestamp(came) = note else { return None };
    Some(clock::span(clock::wall() - came.num_nanoseconds()))
}

pub(in crate::engine::live) fn plain_address(address: SockaddrStorage) -> Option<SocketAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| (v4.ip(), v4.port()).into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| (v6.ip(), v6.port()).into()))
}
