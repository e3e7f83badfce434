//! Sockets that never block, and whose reads are dated by the kernel.

use std::io::{self, IoSliceMut, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr};
use std::os::fd::AsRawFd;

use mio::net::{TcpStream, UdpSocket};
use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, SockaddrStorage, recvmsg};
use nix::sys::time::TimeVal;

use crate::engine::hosts::ports::free_port_at_close;
use crate::engine::live::worker::sockets::{ask_for_dates, plain_address, time_in_socket};
use crate::units::Span;

/// One direction of a connection holds no more, besides what the kernel does.
pub(super) const MOST_PENDING_BYTES: usize = 256 << 10;

pub(super) struct Received<'r> {
    pub bytes: &'r [u8],
    /// How long the last of them had lain in the socket.
    pub waited: Span,
    pub source: Option<SocketAddr>,
    /// Whether they filled the buffer.
    pub is_cut_short: bool,
}

pub(super) struct Reader {
    buffer: Vec<u8>,
    ancillary: Vec<u8>,
}

impl Reader {
    pub fn new() -> Self {
        Self { buffer: vec![0; 1 << 16], ancillary: nix::cmsg_space!(TimeVal) }
    }

    /// `None` where nothing has come.
    pub fn read(&mut self, socket: &impl AsRawFd) -> io::Result<Option<Received<'_>>> {
        let mut parts = [IoSliceMut::new(&mut self.buffer)];
        let message = match recvmsg::<SockaddrStorage>(
            socket.as_raw_fd(),
            &mut parts,
            Some(&mut self.ancillary),
            MsgFlags::empty(),
        ) {
            Err(Errno::EAGAIN) => return Ok(None),
            message => message?,
        };
        let waited = message.cmsgs()?.find_map(|note| time_in_socket(&note)).unwrap_or_default();
        let (length, source) = (message.bytes, message.address.and_then(plain_address));
        Ok(Some(Received {
            bytes: &self.buffer[..length],
            waited,
            source,
            is_cut_short: length == self.buffer.len(),
        }))
    }
}

/// It hears only that server.
pub(super) fn datagram_socket(server: SocketAddr) -> io::Result<UdpSocket> {
    let own: IpAddr = match server.ip() {
        ip if ip.is_loopback() => ip,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((own, 0).into())?;
    socket.connect(server).map(|()| socket)
}

/// A TCP connection, with what it has not taken yet.
pub(super) struct Stream {
    pub socket: TcpStream,
    pub unsent: Vec<u8>,
    pub is_open: bool,
    /// Whether it ends once all is sent.
    pub is_closing: bool,
}

impl Stream {
    /// The outer error is this host's own, and the inner one is no fault of the harness's.
    pub fn connect(
        server: SocketAddr,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Result<Self, String>> {
        match TcpStream::connect(server) {
            Ok(socket) => {
                // Runs in a row would use up the ports. On loopback, the kernel takes them again at once.
                if !server.ip().is_loopback() {
                    free_port_at_close(&socket);
                }
                Self::new(socket, registry, token).map(Ok)
            }
            Err(error) => match error.raw_os_error().map(Errno::from_raw) {
                Some(Errno::EMFILE | Errno::ENFILE) => Err(error),
                Some(Errno::EADDRNOTAVAIL) => Err(io::Error::other(format!(
                    "its host has no address to reach {server} from, or has run out of ephemeral ports; widen net.ipv4.ip_local_port_range, or add hosts"
                ))),
                _ => Ok(Err(format!("cannot connect to {server}: {error}"))),
            },
        }
    }

    pub fn new(mut socket: TcpStream, registry: &Registry, token: Token) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        ask_for_dates(&socket)?;
        registry.register(&mut socket, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self { socket, unsent: Vec::new(), is_open: false, is_closing: false })
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.unsent.extend_from_slice(bytes);
        self.flush()
    }

    /// Also finds out whether connecting has ended.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.is_open {
            self.socket.take_error()?.map_or(Ok(()), Err)?;
            self.is_open = self.socket.peer_addr().is_ok();
        }
        while self.is_open && !self.unsent.is_empty() {
            match self.socket.write(&self.unsent) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                written => drop(self.unsent.drain(..written?)),
            }
        }
        if self.is_open && self.is_closing {
            _ = self.socket.shutdown(Shutdown::Write);
        }
        Ok(())
    }
}
