//! What drivers and scripts, which run in the worker, and a bot program have in common.

use mio::event::Event;

use super::roster::Roster;
use crate::engine::live::worker::failure::Failure;
use crate::os::ProcessTree;
use crate::programs::Velocity;
use crate::protocol::{Action, PositionReport};
use crate::units::{Span, Time};

pub(super) struct Step {
    pub action: Action,
    /// That of a move.
    pub velocity: Velocity,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, velocity: Velocity::default() }
    }
}

/// The connections of a worker's bots. They tell the roster what becomes of each.
pub(super) trait Clients {
    /// Whether bots can be asked to connect yet.
    fn is_ready(&self) -> bool {
        true
    }

    /// Any earlier connection of the bot has been cut. It will join where the report has it.
    fn connect(&mut self, roster: &mut Roster, bot: usize, report: PositionReport) -> Result<(), Failure>;

    /// The action is due at `time`, which may have passed.
    fn act(&mut self, roster: &mut Roster, bot: usize, time: Time, step: &Step) -> Result<(), Failure>;

    /// Where it got further than to a server that does not answer.
    fn why_unconnected(&self, bot: usize) -> Option<String>;

    /// Ends its connection without a word.
    fn cut(&mut self, roster: &mut Roster, bot: usize);

    /// The worker has not looked at its sockets for `unwatched`.
    fn on_ready(&mut self, roster: &mut Roster, event: &Event, unwatched: Span) -> Result<(), Failure>;

    /// Does all that is due, and returns how long it is until there is more.
    fn catch_up(&mut self, roster: &mut Roster) -> Result<Span, Failure>;

    /// Whether a socket or an action can wait a little with no harm, since the kernel dates what comes, and a bot is told
    /// when its action was due.
    fn keeps_time(&self) -> bool {
        false
    }

    /// Those that run the bots, where this one does not.
    fn processes(&self) -> Option<ProcessTree> {
        None
    }

    fn finish(&mut self, _: &mut Roster) {}
}
