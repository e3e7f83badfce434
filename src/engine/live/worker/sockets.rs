//! A worker's UDP sockets, one for each of its nodes.

use std::io::{self, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt};
use nix::sys::time::{TimeVal, TimeValLike};
use rustc_hash::FxHashMap;

use crate::engine::live::clock;
use crate::engine::live::control::{Brief, Tag, Tally};
use crate::engine::live::system;
use crate::ids::NodeId;
use crate::protocol::{MAX_DATAGRAM_BYTES, TAG_BYTES};
use crate::units::Span;

/// Asked for, so that a stalled process loses nothing. The system may grant less.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
/// More than such a buffer holds, so that only a flood cuts the last reading short.
const MOST_LAST_READS: usize = 20_000;

/// What a socket held.
pub(super) enum Arrival {
    Nothing,
    Stray,
    /// Its frame is in [`Sockets::frame`].
    Datagram {
        from: NodeId,
        waited: Span,
    },
}

pub(super) struct Sockets {
    sockets: Vec<UdpSocket>,
    /// The run's tag, and the variant of it that marks a datagram for the tally.
    tags: [Tag; 2],
    addresses: Vec<SocketAddr>,
    nodes: FxHashMap<SocketAddr, NodeId>,
    /// The last datagram that was read. No datagram of a run fills it, since the limit counts the headers.
    buffer: Box<[u8; MAX_DATAGRAM_BYTES]>,
    length: usize,
    ancillary: Vec<u8>,
    dropped_on_arrival: Vec<u32>,
    refused: u64,
    outgoing: Vec<u8>,
    pub tally: Tally,
    pub strays: u64,
}

impl Sockets {
    /// Each socket's token is its index.
    pub fn bind(brief: &Brief, registry: &Registry) -> io::Result<Self> {
        let bind = |index| {
            let socket = brief.binding.bind(brief.first_socket + index)?;
            _ = setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER_BYTES);
            setsockopt(&socket, sockopt::ReceiveTimestamp, &true)?;
            system::count_drops(&socket)?;
            registry.register(&mut SourceFd(&socket.as_raw_fd()), Token(index), Interest::READABLE)?;
            Ok(socket)
        };
        Ok(Self {
            sockets: (0..brief.stations.len()).map(bind).collect::<io::Result<_>>()?,
            tags: [brief.tag, brief.tag.map(|byte| !byte)],
            addresses: Vec::new(),
            nodes: FxHashMap::default(),
            buffer: Box::new([0; MAX_DATAGRAM_BYTES]),
            length: 0,
            ancillary: nix::cmsg_space!(TimeVal, u32),
            dropped_on_arrival: vec![0; brief.stations.len()],
            refused: 0,
            outgoing: Vec::new(),
            tally: Tally::default(),
            strays: 0,
        })
    }

    pub fn ports(&self) -> io::Result<Vec<u16>> {
        self.sockets.iter().map(|socket| Ok(socket.local_addr()?.port())).collect()
    }

    pub fn learn(&mut self, addresses: Vec<SocketAddr>) {
        self.nodes = addresses.iter().copied().zip((0..).map(NodeId::from_index)).collect();
        self.addresses = addresses;
    }

    /// A datagram that the kernel refuses counts as dropped by it.
    pub fn send(&mut self, socket: usize, to: NodeId, frame: &[u8], is_tallied: bool) {
        self.outgoing.clear();
        self.outgoing.extend_from_slice(&self.tags[usize::from(is_tallied)]);
        self.outgoing.extend_from_slice(frame);
        let sent = self.sockets[socket].send_to(&self.outgoing, self.addresses[to.index()]);
        self.refused += u64::from(sent.is_err());
        self.tally.sent += u64::from(is_tallied);
    }

    pub fn read(&mut self, socket: usize) -> io::Result<Arrival> {
        let mut parts = [IoSliceMut::new(&mut self.buffer[..])];
        let (descriptor, ancillary) = (self.sockets[socket].as_raw_fd(), Some(&mut self.ancillary[..]));
        let message = match recvmsg::<SockaddrStorage>(descriptor, &mut parts, ancillary, MsgFlags::empty()) {
            Err(nix::Error::EAGAIN) => return Ok(Arrival::Nothing),
            message => message?,
        };
        let mut waited = Span::ZERO;
        for note in message.cmsgs()? {
            if let ControlMessageOwned::ScmTimestamp(came) = note {
                waited = clock::span(clock::wall() - came.num_nanoseconds());
            } else if let Some(drops) = system::drops_so_far(&note) {
                self.dropped_on_arrival[socket] = drops;
            }
        }
        let sender = message.address.and_then(plain_address).and_then(|source| self.nodes.get(&source));
        self.length = message.bytes;
        let [is_plain, is_tallied] = self.tags.map(|tag| self.buffer[..self.length].starts_with(&tag));
        let Some(&from) = sender.filter(|_| self.length < MAX_DATAGRAM_BYTES && (is_plain || is_tallied))
        else {
            self.strays += 1;
            return Ok(Arrival::Stray);
        };
        self.tally.read += u64::from(is_tallied);
        Ok(Arrival::Datagram { from, waited })
    }

    /// Counts what still lies in the sockets at the end, so that it does not pass for lost.
    pub fn read_out(&mut self) -> io::Result<()> {
        for socket in 0..self.sockets.len() {
            for _ in 0..MOST_LAST_READS {
                if matches!(self.read(socket)?, Arrival::Nothing) {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn frame(&self) -> &[u8] {
        &self.buffer[TAG_BYTES..self.length]
    }

    pub fn kernel_drops(&self) -> Option<u64> {
        let on_arrival: u64 = self.dropped_on_arrival.iter().copied().map(u64::from).sum();
        system::COUNTS_DROPS.then_some(on_arrival + self.refused)
    }
}

fn plain_address(address: SockaddrStorage) -> Option<SocketAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| (v4.ip(), v4.port()).into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| (v6.ip(), v6.port()).into()))
}
