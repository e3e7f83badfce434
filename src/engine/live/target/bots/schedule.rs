//! When each bot connects, acts and goes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::agenda::Agenda;
use super::clients::Clients;
use super::roster::{Roster, State};
use crate::engine::live::control::WorkerSpec;
use crate::engine::live::worker::failure::Failure;
use crate::protocol::Action;
use crate::units::{Span, Time};
use crate::workload::ScheduledAction;

/// A bot connects this long before it joins, which for the first ones is before the start. It stays as long after it
/// has left, besides its delay.
const LEAD: Span = Span::from_secs(1);
/// More at once would overflow a server's queue of connections, which no game's players do.
const MOST_CONNECTING: usize = 64;
const LONGEST_CONNECTING: Duration = Duration::from_secs(10);

pub(super) struct Schedule {
    actions: VecDeque<ScheduledAction>,
    /// Later actions have not come yet.
    pub known_until: Time,
    connections: Agenda<usize>,
    /// The bots that are connecting, each with the actions that have fallen due meanwhile.
    connecting: FxHashMap<usize, Vec<Action>>,
    last_success: Option<Instant>,
    cuts: Agenda<usize>,
    longest_delay: Span,
}

impl Schedule {
    pub fn new(spec: &WorkerSpec) -> Self {
        let mut cuts = Agenda::new();
        for (bot, station) in spec.stations.iter().enumerate().filter(|(_, it)| it.crashes_at != Time::NEVER)
        {
            cuts.add(station.crashes_at, bot);
        }
        Self {
            actions: VecDeque::new(),
            known_until: Time::START,
            connections: Agenda::new(),
            connecting: FxHashMap::default(),
            last_success: None,
            cuts,
            longest_delay: spec.server_link.longest_delay,
        }
    }

    pub fn add(&mut self, roster: &Roster, actions: Vec<ScheduledAction>, until: Time) {
        for join in actions.iter().filter(|scheduled| matches!(scheduled.action, Action::Join(_))) {
            self.connections.add(join.time - LEAD, roster.indices[&join.node]);
        }
        self.actions.extend(actions);
        self.known_until = until;
    }

    /// Whether all that are there from the start have connected, or have failed to.
    pub fn is_ready(&self) -> bool {
        self.connecting.is_empty() && self.connections.next_due() > Time::START
    }

    pub fn has_connected_any(&self) -> bool {
        self.last_success.is_some()
    }

    pub fn next_action(&self) -> Time {
        self.actions.front().map_or(Time::NEVER, |scheduled| scheduled.time).min(self.cuts.next_due())
    }

    pub fn catch_up(&mut self, roster: &mut Roster, clients: &mut dyn Clients) -> Result<(), Failure> {
        let now = roster.now();
        self.give_up_connecting(roster, clients);
        while let Some(bot) = roster.settled.pop() {
            self.last_success = roster.is_connected(bot).then(Instant::now).or(self.last_success);
            for action in self.connecting.remove(&bot).unwrap_or_default() {
                self.act(roster, clients, bot, now, action);
            }
        }
        while (self.connecting.len() < MOST_CONNECTING || now > Time::START)
            && let Some((_, bot)) = self.connections.pop_due(now)
        {
            roster.members[bot].state = State::Connecting { since: Instant::now() };
            self.connecting.insert(bot, Vec::new());
            clients.connect(roster, bot)?;
        }
        while self.next_action() < now {
            if let Some((_, bot)) = self.cuts.pop_due(self.next_action()) {
                self.connecting.remove(&bot);
                roster.members[bot].state = State::Gone;
                clients.cut(roster, bot);
            } else if let Some(ScheduledAction { time, node, action }) = self.actions.pop_front() {
                self.act(roster, clients, roster.indices[&node], time, action);
            }
        }
        Ok(())
    }

    fn act(
        &mut self,
        roster: &mut Roster,
        clients: &mut dyn Clients,
        bot: usize,
        time: Time,
        action: Action,
    ) {
        if let Some(held) = self.connecting.get_mut(&bot) {
            return held.push(action);
        }
        if !roster.is_connected(bot) {
            return;
        }
        clients.act(roster, bot, time, &action);
        if matches!(action, Action::Leave) {
            roster.members[bot].state = State::Leaving;
            self.cuts.add(time + self.longest_delay + LEAD, bot);
        }
    }

    /// Where a server has let no one in for that long, those that still wait for their turn give up too.
    fn give_up_connecting(&mut self, roster: &mut Roster, clients: &mut dyn Clients) {
        let is_overdue = |bot: &usize| matches!(roster.members[*bot].state, State::Connecting { since } if since.elapsed() > LONGEST_CONNECTING);
        let mut overdue: Vec<usize> = self.connecting.keys().copied().filter(is_overdue).collect();
        if !overdue.is_empty() && self.last_success.is_none_or(|last| last.elapsed() > LONGEST_CONNECTING / 2)
        {
            overdue.extend(std::iter::from_fn(|| Some(self.connections.pop_due(Time::START)?.1)));
        }
        for bot in overdue {
            let why = clients.why_unconnected(bot).map(|why| format!(": {why}")).unwrap_or_default();
            roster.note_closed(
                bot,
                &format!("it was not connected within {} s{why}", LONGEST_CONNECTING.as_secs()),
            );
            clients.cut(roster, bot);
        }
    }
}
