//! Holds a worker's datagrams back for their modelled queue and flight, and then sends them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use smallvec::SmallVec;

use super::packet;
use crate::engine::hosts::clock::ClockMap;
use crate::engine::hosts::control::Tag;
use crate::engine::live::control::WorkerSpec;
use crate::ids::NodeId;
use crate::units::{Span, Time};
use crate::workload::Window;

/// An event of the paper's size needs no allocation.
pub(super) type FrameBytes = SmallVec<[u8; 40]>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Outgoing {
    pub due: Time,
    pub sequence: u64,
    pub socket: usize,
    pub to: NodeId,
    pub wire_bytes: u32,
    pub frame: FrameBytes,
}

pub(super) struct Sender {
    sockets: Arc<[UdpSocket]>,
    tag: Tag,
    window: Window,
    /// What is due from then on is never sent, so that it is known to be under way.
    ends: Time,
    queue: BinaryHeap<Reverse<Outgoing>>,
    buffer: Vec<u8>,
    pub addresses: Vec<SocketAddr>,
    pub clock: ClockMap,
    /// One for each datagram that was due in the window.
    pub timer_lags: Vec<Span>,
    /// Those that were due before the window closed.
    pub tallied: u64,
    /// Those that the kernel refused.
    pub refused: u64,
}

impl Sender {
    pub fn queue(&mut self, datagrams: impl Iterator<Item = Outgoing>) {
        self.queue.extend(datagrams.map(Reverse));
    }

    pub fn next_due(&self) -> Time {
        self.queue.peek().map(|next| next.0.due).filter(|due| *due < self.ends).unwrap_or(Time::NEVER)
    }

    pub fn send_due(&mut self) {
        while self.next_due() != Time::NEVER {
            let now = self.clock.run_time();
            if self.next_due() > now {
                return;
            }
            let Reverse(outgoing) = self.queue.pop().expect("one is due");
            self.send(&outgoing, now - outgoing.due);
        }
    }

    fn send(&mut self, outgoing: &Outgoing, lateness: Span) {
        if self.window.contains(outgoing.due) {
            self.timer_lags.push(lateness);
        }
        let is_tallied = outgoing.due < self.window.closes();
        let packet =
            packet::Packet { is_tallied, lateness, wire_bytes: outgoing.wire_bytes, frame: &outgoing.frame };
        packet.write(self.tag, &mut self.buffer);
        let sent = self.sockets[outgoing.socket].send_to(&self.buffer, self.addresses[outgoing.to.index()]);
        self.refused += u64::from(sent.is_err());
        self.tallied += u64::from(is_tallied);
    }

    pub fn take_unsent(&mut self) -> Vec<Outgoing> {
        self.queue.drain().map(|outgoing| outgoing.0).collect()
    }
}

/// The worker's own thread sends between calls. A node that computes for long would hold up what it has sent
/// already, so from its first such call a second thread sends too.
pub(super) struct SharedSender {
    shared: Arc<(Mutex<Sender>, Condvar)>,
    has_thread: bool,
}

const NOT_POISONED: &str = "sending does not panic";

impl SharedSender {
    pub fn new(sockets: Arc<[UdpSocket]>, spec: &WorkerSpec) -> Self {
        let sender = Sender {
            sockets,
            tag: spec.tag,
            window: spec.window,
            ends: spec.ends,
            queue: BinaryHeap::new(),
            buffer: Vec::new(),
            addresses: Vec::new(),
            clock: ClockMap::default(),
            timer_lags: Vec::new(),
            tallied: 0,
            refused: 0,
        };
        Self { shared: Arc::new((Mutex::new(sender), Condvar::new())), has_thread: false }
    }

    pub fn lock(&self) -> MutexGuard<'_, Sender> {
        self.shared.0.lock().expect(NOT_POISONED)
    }

    pub fn queue(&self, datagrams: &mut Vec<Outgoing>) {
        let mut sender = self.lock();
        let was_due = sender.next_due();
        sender.queue(datagrams.drain(..));
        if self.has_thread && sender.next_due() < was_due {
            self.shared.1.notify_one();
        }
    }

    pub fn start_thread(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_thread, true) {
            return Ok(());
        }
        let shared = Arc::clone(&self.shared);
        let send_for_ever = move || {
            let mut sender = shared.0.lock().expect(NOT_POISONED);
            loop {
                sender.send_due();
                let wait = (sender.next_due() - sender.clock.run_time()).min(Span::from_secs(1));
                sender = shared.1.wait_timeout(sender, wait.into()).expect(NOT_POISONED).0;
            }
        };
        crate::os::spawn_thread("sender", send_for_ever)
    }
}
