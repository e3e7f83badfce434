//! When each bot connects, acts, tries again and goes.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::clients::{Clients, Step};
use super::ramp::Ramp;
use super::roster::{Roster, State};
use crate::engine::live::agenda::Agenda;
use crate::engine::live::control::WorkerSpec;
use crate::engine::live::worker::failure::Failure;
use crate::programs::Velocity;
use crate::protocol::{Action, PositionReport, TargetNews};
use crate::random::{Purpose, Rng};
use crate::targets::{BackOff, TargetSettings};
use crate::units::{Span, Time};
use crate::words::rounded;
use crate::workload::ScheduledAction;

/// A bot connects this long before it joins, which for the first ones is before the start. It stays as long after it
/// has left, besides its delay.
const LEAD: Span = Span::from_secs(1);
/// A datagram to a server that is down may get no word back. A bot that has reason to expect that waits only this long,
/// besides the round trip.
const LONGEST_UNANSWERED: Span = Span::from_secs(1);

/// What a bot needs to come back.
struct Comeback {
    /// Where it last was, or where it will join.
    report: Option<PositionReport>,
    has_joined: bool,
    /// The number of its last move among the worker's steps.
    last_move: Option<usize>,
    /// The loss of its connection, and each failed try since.
    setbacks: u32,
    rng: Rng,
}

pub(super) struct Schedule {
    /// Each with its time and its bot.
    steps: VecDeque<(Time, u32, Step)>,
    steps_taken: usize,
    /// Later actions have not come yet.
    pub known_until: Time,
    connections: Agenda<usize>,
    /// The bots that are connecting. Those that do so for the first time keep the actions that fall due meanwhile.
    connecting: FxHashMap<usize, Vec<Step>>,
    ramp: Ramp,
    connect_timeout: Span,
    last_success: Option<Instant>,
    cuts: Agenda<usize>,
    longest_delay: Span,
    back_off: Option<BackOff>,
    /// By bot.
    comebacks: Vec<Comeback>,
}

impl Schedule {
    pub fn new(spec: &WorkerSpec, settings: &TargetSettings) -> Self {
        let mut cuts = Agenda::new();
        for (bot, station) in spec.stations.iter().enumerate().filter(|(_, it)| it.crashes_at != Time::NEVER)
        {
            cuts.add(station.crashes_at, bot);
        }
        let comebacks = spec.stations.iter().map(|station| Comeback {
            report: None,
            has_joined: false,
            last_move: None,
            setbacks: 0,
            rng: station.seed.stream(Purpose::Reconnect, station.setup.id.index()),
        });
        Self {
            steps: VecDeque::new(),
            steps_taken: 0,
            known_until: Time::START,
            connections: Agenda::new(),
            connecting: FxHashMap::default(),
            ramp: Ramp::new(settings.connect_rate, spec.share_of_peers, spec.report_phase),
            connect_timeout: settings.connect_timeout(),
            last_success: None,
            cuts,
            longest_delay: spec.server_link.longest_delay,
            back_off: settings.reconnect.0,
            comebacks: comebacks.collect(),
        }
    }

    pub fn add(&mut self, roster: &Roster, actions: Vec<ScheduledAction>, until: Time) {
        self.steps.reserve_exact(actions.len());
        for ScheduledAction { time, node, action } in actions {
            let (bot, mut step) = (roster.indices[&node], Step::from(action));
            match step.action {
                Action::Join(report) => {
                    self.comebacks[bot].report = Some(report);
                    self.connections.add(time - LEAD, bot);
                }
                // Until its next move is known, it goes on as it came.
                Action::Move(report) => step.velocity = self.head_for(bot, report).unwrap_or_default(),
                _ => {}
            }
            self.steps.push_back((time, bot as u32, step));
        }
        self.known_until = until;
    }

    /// Gives the bot's last move the velocity that leads to its next, which is about to be added.
    fn head_for(&mut self, bot: usize, next: PositionReport) -> Option<Velocity> {
        let Comeback { last_move, report, .. } = &mut self.comebacks[bot];
        let place = last_move.replace(self.steps_taken + self.steps.len())?.checked_sub(self.steps_taken);
        let Some((.., Step { action: Action::Move(last), velocity })) =
            place.map(|place| &mut self.steps[place])
        else {
            return Some(Velocity::between((*report)?, next));
        };
        *velocity = Velocity::between(*last, next);
        Some(*velocity)
    }

    /// Whether all that are there from the start have connected, or have failed to.
    pub fn is_ready(&self) -> bool {
        self.connecting.is_empty() && self.connections.next_due() > Time::START
    }

    pub fn has_connected_any(&self) -> bool {
        self.last_success.is_some()
    }

    pub fn next_action(&self) -> Time {
        self.steps.front().map_or(Time::NEVER, |(time, ..)| *time).min(self.cuts.next_due())
    }

    pub fn catch_up(&mut self, roster: &mut Roster, clients: &mut dyn Clients) -> Result<(), Failure> {
        let now = roster.now();
        self.give_up_connecting(roster, clients);
        while let Some(bot) = roster.changed.pop_first() {
            self.follow_change(roster, clients, bot, now)?;
        }
        while (now > Time::START || self.ramp.has_room(self.connecting.len()))
            && let Some((_, bot)) = self.connections.pop_due(now)
        {
            if matches!(roster.members[bot].state, State::Waiting | State::Away)
                && let Some(report) = self.comebacks[bot].report
            {
                roster.note_connecting(bot);
                self.connecting.insert(bot, Vec::new());
                self.ramp.count_login();
                clients.connect(roster, bot, report)?;
            }
        }
        while self.next_action() < now && !roster.is_turn_over() {
            if let Some((_, bot)) = self.cuts.pop_due(self.next_action()) {
                self.remove(roster, clients, bot);
            } else if let Some((time, bot, step)) = self.steps.pop_front() {
                self.steps_taken += 1;
                self.act(roster, clients, bot as usize, time, step)?;
            }
        }
        Ok(())
    }

    /// The bot has got a connection, been refused one, or lost one.
    fn follow_change(
        &mut self,
        roster: &mut Roster,
        clients: &mut dyn Clients,
        bot: usize,
        now: Time,
    ) -> Result<(), Failure> {
        let Comeback { report, has_joined, setbacks, rng, .. } = &mut self.comebacks[bot];
        match roster.members[bot].state {
            State::Connected => {
                (self.last_success, *setbacks) = (Some(Instant::now()), 0);
                if let Some(report) = report.filter(|_| *has_joined) {
                    roster.note_action(bot, now, &Action::Join(report));
                    clients.act(roster, bot, now, &Action::Join(report).into())?;
                }
            }
            State::Away => {
                clients.cut(roster, bot);
                *setbacks += 1;
                self.back_off
                    .inspect(|back_off| self.connections.add(now + back_off.wait(*setbacks, rng), bot));
            }
            _ => {}
        }
        let held = self.connecting.remove(&bot).unwrap_or_default();
        held.into_iter().try_for_each(|step| self.act(roster, clients, bot, now, step))
    }

    fn act(
        &mut self,
        roster: &mut Roster,
        clients: &mut dyn Clients,
        bot: usize,
        time: Time,
        mut step: Step,
    ) -> Result<(), Failure> {
        let comeback = &mut self.comebacks[bot];
        if let Some(held) = self.connecting.get_mut(&bot).filter(|_| comeback.setbacks == 0) {
            held.push(step);
            return Ok(());
        }
        if let Action::Join(report) | Action::Move(report) = step.action {
            (comeback.report, comeback.has_joined) = (Some(report), true);
        }
        roster.note_action(bot, time, &step.action);
        roster.steer(bot, time, &mut step.action, &mut step.velocity);
        match (roster.is_connected(bot), &step.action) {
            (true, Action::Leave) => {
                roster.members[bot].state = State::Leaving;
                clients.act(roster, bot, time, &step)?;
                roster.report(roster.now(), bot, TargetNews::Gone);
                self.cuts.add(time + self.longest_delay + LEAD, bot);
            }
            (true, _) => clients.act(roster, bot, time, &step)?,
            (false, Action::Leave) => self.remove(roster, clients, bot),
            (false, _) => {}
        }
        Ok(())
    }

    fn remove(&mut self, roster: &mut Roster, clients: &mut dyn Clients, bot: usize) {
        self.connecting.remove(&bot);
        if std::mem::replace(&mut roster.members[bot].state, State::Gone) != State::Leaving {
            roster.report(roster.now(), bot, TargetNews::Gone);
        }
        clients.cut(roster, bot);
    }

    /// The limit, if the bot has been connecting for longer.
    fn exceeded_patience(&self, roster: &Roster, clients: &dyn Clients, bot: usize) -> Option<Span> {
        let State::Connecting { since } = roster.members[bot].state else { return None };
        let (waited, short) = (Span::from(since.elapsed()), LONGEST_UNANSWERED + self.longest_delay * 2);
        let may_be_unheard = || {
            roster.may_go_unheard(self.comebacks[bot].setbacks > 0, waited)
                && clients.why_unconnected(bot).is_none()
        };
        (waited > short && may_be_unheard())
            .then_some(short)
            .or((waited > self.connect_timeout).then_some(self.connect_timeout))
    }

    /// Where a server has let no one in for that long, those that still wait for their turn give up too.
    fn give_up_connecting(&mut self, roster: &mut Roster, clients: &mut dyn Clients) {
        let with_patience = |bot: &usize| Some((*bot, self.exceeded_patience(roster, clients, *bot)?));
        let mut overdue = Vec::from_iter(self.connecting.keys().filter_map(with_patience));
        let is_shut =
            self.last_success.is_none_or(|last| Span::from(last.elapsed()) > self.connect_timeout / 2);
        if !overdue.is_empty() && is_shut {
            overdue.extend(std::iter::from_fn(|| {
                Some((self.connections.pop_due(Time::START)?.1, self.connect_timeout))
            }));
        }
        let in_the_rush = (!is_shut && roster.now() == Time::START).then_some(
            "others were still being let in, so the limit may be logins a second and not players; set `connect_rate`",
        );
        for (bot, patience) in overdue {
            let why = in_the_rush
                .map(String::from)
                .or(clients.why_unconnected(bot))
                .map(|why| format!(": {why}"))
                .unwrap_or_default();
            roster.note_closed(
                bot,
                &format!("it was not connected within {} s{why}", rounded(patience.as_secs_f64())),
            );
        }
    }
}
