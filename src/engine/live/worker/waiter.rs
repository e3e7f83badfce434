//! Waits for a worker's sockets, its alarm and its orders at once.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};

use crate::engine::hosts::control_socket::ControlSocket;
use crate::os::{Alarm, platform};
use crate::units::Span;

pub(in crate::engine::live) const ALARM: Token = Token(usize::MAX - 1);
const CONTROL: Token = Token(usize::MAX - 2);

pub(in crate::engine::live) struct Waiter {
    poll: Poll,
    alarm: Alarm,
}

impl Waiter {
    pub fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Self { alarm: platform().alarm(poll.registry(), ALARM)?, poll })
    }

    pub fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    /// From now on an instruction ends a wait.
    pub fn listen_to(&self, control: &ControlSocket) -> io::Result<()> {
        self.registry().register(&mut SourceFd(&control.as_fd().as_raw_fd()), CONTROL, Interest::READABLE)
    }

    /// Returns whether an instruction has come.
    pub fn wait(&mut self, events: &mut Events, longest: Span) -> io::Result<bool> {
        let timeout =
            if longest == Span::ZERO { Some(Duration::ZERO) } else { (self.alarm)(longest.into())? };
        match self.poll.poll(events, timeout) {
            // As after a stop. What came meanwhile must be read before any timer fires.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                self.poll.poll(events, Some(Duration::ZERO))?
            }
            outcome => outcome?,
        }
        Ok(events.iter().any(|event| event.token() == CONTROL))
    }
}

/// The events of what the worker has registered itself.
pub(in crate::engine::live) fn of_sockets(events: &Events) -> impl Iterator<Item = &Event> {
    events.iter().filter(|event| ![ALARM, CONTROL].contains(&event.token()))
}
