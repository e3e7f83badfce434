//! The socket between a worker and its agent. It is the worker's standard input, which leaves a
//! scheme free to print.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use bytes::BytesMut;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use crate::engine::hosts::control;

pub(crate) struct ControlSocket {
    stream: UnixStream,
    codec: LengthDelimitedCodec,
    unread: BytesMut,
}

impl AsFd for ControlSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

impl ControlSocket {
    pub fn open() -> io::Result<Self> {
        let stream = io::stdin().as_fd().try_clone_to_owned()?.into();
        Ok(Self { stream, codec: control::codec(), unread: BytesMut::new() })
    }

    pub fn send(&mut self, report: &impl Serialize) -> io::Result<()> {
        control::write_frame(&mut self.stream, report)
    }

    pub fn wait<M: DeserializeOwned>(&mut self) -> io::Result<M> {
        self.read(MsgFlags::empty())?.ok_or(io::ErrorKind::WouldBlock.into())
    }

    pub fn poll<M: DeserializeOwned>(&mut self) -> io::Result<Option<M>> {
        self.read(MsgFlags::MSG_DONTWAIT)
    }

    fn read<M: DeserializeOwned>(&mut self, flags: MsgFlags) -> io::Result<Option<M>> {
        let mut chunk = [0; 8192];
        loop {
            if let Some(frame) = self.codec.decode(&mut self.unread)? {
                return control::decode(&frame).map(Some);
            }
            match recv(self.stream.as_raw_fd(), &mut chunk, flags) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(length) => self.unread.extend_from_slice(&chunk[..length]),
                Err(Errno::EINTR) => {}
                Err(Errno::EAGAIN) => return Ok(None),
                Err(errno) => return Err(errno.into()),
            }
        }
    }
}
