//! What the runtime keeps for its node between calls.

use super::keepalive::Keepalives;
use super::reliable::Channel;
use super::timers::Timers;
use super::wire::Encoder;
use crate::ids::NodeId;
use crate::random::Rng;
use crate::units::Time;

/// What every call needs comes first, in one cache line.
#[repr(C)]
pub(super) struct Services<Timer> {
    /// Nothing is due before this.
    pub deadline: Time,
    /// The first rule that the node broke.
    pub fault: Option<Box<str>>,
    pub id: NodeId,
    pub encoder: Encoder,
    pub rng: Rng,
    pub timers: Timers<Timer>,
    /// Made on first use, like the keep-alives: a large simulation has many nodes that need neither.
    pub channel: Option<Box<Channel>>,
    pub keepalives: Option<Box<Keepalives>>,
}

impl<Timer: Ord> Services<Timer> {
    #[inline]
    pub fn note_message(&mut self, to: NodeId) {
        if let Some(keepalives) = &mut self.keepalives {
            keepalives.note_message(to);
        }
    }

    pub fn update_deadline(&mut self) {
        let timer = self.timers.deadline();
        let retry = self.channel.as_ref().map(|channel| channel.deadline());
        let keepalive = self.keepalives.as_ref().map(|keepalives| keepalives.deadline());
        self.deadline = [timer, retry, keepalive].into_iter().flatten().min().unwrap_or(Time::NEVER);
    }
}
