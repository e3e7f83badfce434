//! What passed through one node's queues.

use serde::{Deserialize, Serialize};

use super::queue::Queue;
use crate::units::{Span, Time};
use crate::workload::Window;

pub(crate) const LONG_WAIT: Span = Span::from_millis(100);
/// A queue that builds this much within the window is saturated, whatever it carries on average.
pub(crate) const LONG_BACKLOG: Span = Span::from_secs(1);

/// What every datagram touches comes first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Meter {
    /// Over the whole run.
    pub datagrams_sent: u64,
    pub bytes_sent: u64,
    /// The datagrams that came to a queue in the window: for the server, those received as well as those sent.
    pub datagrams_offered: u64,
    /// Those of them that waited longer than [`LONG_WAIT`].
    pub long_waits: u64,
    /// The bytes that got out in the window.
    pub bytes_out: u64,
    /// The datagrams for other peers in the window.
    pub to_peers: u64,
    /// On a peer's uplink, or on the server's FIFO.
    pub link: Demand,
    /// In the window: the bytes that got in, the datagrams that a full queue dropped, those that NAT forced through
    /// the server, and the introductions that it asked for.
    pub bytes_in: u64,
    pub dropped: u64,
    pub relayed: u64,
    pub introductions: u64,
    /// Where they are limited.
    pub downlink: Option<Box<Demand>>,
    pub server_uplink: Option<Box<Demand>>,
    /// On its processor: the time that a peer was charged, and the time that a live node really took.
    pub computing: Vec<Demand>,
    /// The server's modelled service time in each second of the window.
    pub busy: Vec<Span>,
    /// Where keep-alives are on, the messages to other peers, and those of them over no link that was held.
    pub sent_to_peers: u64,
    pub sent_without_link: u64,
}

impl Meter {
    /// Notes a datagram that came to the queue `now`, and is `through` then, unless it was dropped.
    #[inline]
    pub(super) fn note(&mut self, window: Window, now: Time, through: Option<Time>) {
        if window.contains(now) {
            self.datagrams_offered += 1;
            match through {
                Some(through) => self.long_waits += u64::from(through - now > LONG_WAIT),
                None => self.dropped += 1,
            }
        }
    }

    #[inline]
    pub(super) fn note_service(&mut self, window: Window, done: Time, service: Span) {
        if service > Span::ZERO && window.contains(done) {
            let second = ((done - window.opens()).as_nanos() / 1_000_000_000) as usize;
            if self.busy.len() <= second {
                self.busy.resize(second + 1, Span::ZERO);
            }
            self.busy[second] += service;
        }
    }
}

/// A spell in which a queue, or a real server, was behind with its work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backlog {
    pub from: Time,
    /// When it had caught up, or would have with no more work.
    pub until: Time,
    pub longest: Span,
    pub longest_at: Time,
}

impl Backlog {
    pub fn worse(ours: Option<Self>, theirs: Option<Self>) -> Option<Self> {
        ours.into_iter().chain(theirs).max_by_key(|backlog| backlog.longest)
    }
}

/// What one queue was asked to do, as time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Demand {
    /// The work that came in the window, whether it was done, is waiting or was dropped.
    pub offered: Span,
    /// What was left of the burst allowance when the window opened.
    pub allowance: Span,
    /// How long work that came then had to wait.
    pub opening_backlog: Span,
    /// Whether it dropped anything in the window.
    pub has_overflowed: bool,
    /// Whether anything has come in the window.
    is_open: bool,
    /// The last spell without rest that began before the window closed, to the end of the work that it had by then.
    busy_since: Time,
    busy_until: Time,
    /// When the window's own work would be done if none were dropped, and when that last had no backlog.
    owed_until: Time,
    level_at: Time,
    /// The worst that the window's own work built, where that was long, or overflowed for as long.
    pub backlog: Option<Box<Backlog>>,
}

impl Demand {
    /// Offers `queue` a datagram. Returns when it is through, or `None` if the queue is full.
    #[inline]
    pub(super) fn offer(
        &mut self,
        window: Window,
        now: Time,
        queue: &mut Queue,
        work: Span,
        limit: Span,
    ) -> Option<Time> {
        self.note(window, now, queue, work);
        let through = (queue.backlog(now) < limit).then(|| queue.add(now, work));
        if through.is_none() && window.contains(now) {
            self.has_overflowed = true;
            // A queue that is too short to hold a long backlog sheds it, with all the work that it would have made.
            if now - self.level_at >= LONG_BACKLOG {
                self.note_backlog(now, queue.backlog(now));
            }
        }
        through
    }

    /// Notes work that `queue` is about to be given.
    #[inline]
    pub(super) fn note(&mut self, window: Window, now: Time, queue: &Queue, work: Span) {
        if now >= window.closes() {
            return;
        }
        if queue.rests_from() <= now {
            self.busy_since = now;
        }
        self.busy_until = queue.rests_from().max(now) + work;
        if now >= window.opens() {
            if !std::mem::replace(&mut self.is_open, true) {
                self.allowance = queue.allowance(window.opens());
                self.opening_backlog = queue.backlog(window.opens());
            }
            self.offered += work;
            let wait = queue.backlog_if_paid_until(self.owed_until, now);
            self.owed_until = self.owed_until.max(now) + work;
            if wait == Span::ZERO {
                self.level_at = now;
            } else if wait >= LONG_BACKLOG || self.backlog.is_some() {
                self.note_backlog(now, wait);
            }
        }
    }

    #[cold]
    fn note_backlog(&mut self, now: Time, wait: Span) {
        let latest = Backlog { from: self.level_at, until: now + wait, longest: wait, longest_at: now };
        let worst = self.backlog.get_or_insert_with(|| Box::new(latest));
        if wait > worst.longest {
            **worst = latest;
        } else if worst.from == latest.from {
            worst.until = latest.until;
        }
    }

    pub fn busy_for(&self) -> Span {
        self.busy_until - self.busy_since
    }

    /// For a queue that fell so far behind that it saw only the work that came until `reached`. The rest of the
    /// window is taken to be like its last busy spell.
    pub(super) fn extrapolate(&mut self, window: Window, reached: Time) {
        let seen = (reached - self.busy_since).max(Span::from_millis(1));
        let unseen = window.closes() - reached.max(window.opens());
        self.offered +=
            Span::from_secs_f64(unseen.as_secs_f64() * self.busy_for().as_secs_f64() / seen.as_secs_f64());
    }
}
