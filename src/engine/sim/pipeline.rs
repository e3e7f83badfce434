//! A run's rounds, each of which is planned from the timeline, run by every shard, and then judged by the referee.
//!
//! A shard stays on its thread, since a node need not be `Send`. Planning and judging need no node, so they are done
//! by whichever thread has nothing else to do, a few rounds ahead and behind.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use smallvec::SmallVec;

use super::calendar::Datagrams;
use super::log::Log;
use super::partition::Partition;
use super::shard::{Remains, Shard};
use crate::engine::station::NodeFailure;
use crate::measure::Referee;
use crate::protocol::Action;
use crate::units::{Span, Time};
use crate::workload::{ScheduledAction, Timeline, Window, Workload};

/// Planning is at most so many rounds ahead of judging.
const ROUNDS_OPEN: usize = 4;
const UNKNOWN: usize = usize::MAX;

/// Is told what share of the run is done, and answers whether to go on.
pub(crate) type OnProgress<'f> = &'f (dyn Fn(f64) -> bool + Sync);

/// On a cache line of its own, since other threads spin on it.
#[derive(Default)]
#[repr(align(128))]
struct Count(AtomicUsize);

impl Count {
    fn get(&self) -> usize {
        self.0.load(Ordering::Acquire)
    }

    fn set(&self, count: usize) {
        self.0.store(count, Ordering::Release);
    }
}

#[derive(Default)]
struct Plan {
    span: Range<Time>,
    /// The actions that the referee needs.
    judged: Vec<ScheduledAction>,
}

/// The counts decide whose turn it is at a round, so no one waits for these locks.
struct Round {
    plan: Mutex<Plan>,
    /// By shard.
    actions: Vec<Mutex<Vec<Option<ScheduledAction>>>>,
    logs: Vec<Mutex<Log>>,
}

struct Planner<'w> {
    timeline: Peekable<Timeline<'w>>,
    reached: Time,
}

pub(super) struct Judge<'w> {
    pub referee: Referee<'w>,
    pub reached: Time,
    pub is_over: bool,
}

pub(super) struct Pipeline<'w> {
    pub partition: Partition,
    window: Window,
    on_progress: OnProgress<'w>,
    planner: Mutex<Planner<'w>>,
    judge: Mutex<Judge<'w>>,
    rounds: [Round; ROUNDS_OPEN],
    /// By the parity of the round that it is for, its receiver and its sender.
    mail: [Vec<Vec<Mutex<Datagrams>>>; 2],
    /// No round goes past this before the referee has seen all up to it, since the run could end there.
    stop: Mutex<Time>,
    /// How many rounds each has done.
    planned: Count,
    ran: Vec<Count>,
    judged: Count,
    /// How many there are, once that is known.
    all: Count,
}

/// A panic ends the run anyway.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn several<T: Default>(count: usize) -> Vec<T> {
    (0..count).map(|_| T::default()).collect()
}

impl<'w> Pipeline<'w> {
    pub fn new(
        workload: &'w Workload,
        referee: Referee<'w>,
        partition: Partition,
        on_progress: OnProgress<'w>,
    ) -> Self {
        let shards = partition.shards;
        let round = |_| Round { plan: Mutex::default(), actions: several(shards), logs: several(shards) };
        Self {
            partition,
            window: workload.window,
            on_progress,
            planner: Mutex::new(Planner {
                timeline: Timeline::new(workload).peekable(),
                reached: Time::START,
            }),
            judge: Mutex::new(Judge { referee, reached: Time::START, is_over: false }),
            rounds: std::array::from_fn(round),
            mail: std::array::from_fn(|_| (0..shards).map(|_| several(shards)).collect()),
            stop: Mutex::default(),
            planned: Count::default(),
            ran: several(shards),
            judged: Count::default(),
            all: Count::default(),
        }
    }

    /// Lets [`work`](Self::work) begin.
    pub fn open(&self) {
        self.all.set(UNKNOWN);
        self.set_stop(&mut lock(&self.judge));
    }

    pub fn abandon(&self) {
        self.all.set(0);
    }

    /// The other threads would wait for ever.
    pub fn abandon_on_panic(&self) -> impl Drop {
        AbandonOnPanic(self)
    }

    fn set_stop(&self, judge: &mut Judge<'_>) {
        let earliest_end = judge.referee.earliest_end(judge.reached);
        judge.is_over = earliest_end <= judge.reached;
        if judge.is_over {
            self.all.0.fetch_min(self.judged.get(), Ordering::AcqRel);
        } else {
            *lock(&self.stop) = earliest_end;
        }
    }

    /// One thread's part. After a failure the other shards still finish that round, and may find an earlier one.
    pub fn work(&self, mut shard: Option<&mut Shard>) -> Result<(), NodeFailure> {
        let _unwinding = self.abandon_on_panic();
        let mut idle_turns = 0;
        loop {
            let (next, all) = (shard.as_ref().map(|shard| self.ran[shard.number].get()), self.all.get());
            if all != UNKNOWN && next.is_none_or(|next| next >= all) {
                return Ok(());
            }
            let ran = self.ran.iter().map(Count::get).min().unwrap_or(0);
            let planned = self.planned.get();
            let is_due = next == Some(ran) && ran < planned;
            if let Some(shard) = shard.as_mut().filter(|_| is_due) {
                if let Err(failure) = self.run(shard, ran) {
                    self.all.0.fetch_min(ran + 1, Ordering::AcqRel);
                    return Err(failure);
                }
                idle_turns = 0;
            } else if self.try_to_help(ran, planned) {
                idle_turns = 0;
            } else {
                idle_turns += 1;
                wait(idle_turns);
            }
        }
    }

    /// Judging comes before planning, unless the shards are about to run out of rounds.
    fn try_to_help(&self, ran: usize, planned: usize) -> bool {
        let is_plan_short = planned <= ran + 1;
        if is_plan_short && self.try_to_plan() {
            return true;
        }
        self.try_to_judge(ran) || self.try_to_plan()
    }

    /// Most runs end just after their window. One that does not is likely to wait out its drain.
    fn share_at(&self, time: Time) -> f64 {
        let closes = self.window.closes();
        let end = if time < closes + Span::from_secs(1) { closes } else { self.window.drained() };
        time.since_start().as_secs_f64() / end.since_start().as_secs_f64()
    }

    fn try_to_plan(&self) -> bool {
        let has_room = || self.planned.get() < self.judged.get() + ROUNDS_OPEN;
        let Some(mut planner) = has_room().then(|| self.planner.try_lock().ok()).flatten() else {
            return false;
        };
        let (number, span) =
            (self.planned.get(), self.partition.round_from(planner.reached, *lock(&self.stop)));
        if span.is_empty() || !has_room() {
            return false;
        }
        let round = &self.rounds[number % ROUNDS_OPEN];
        let (mut plan, mut by_shard) =
            (lock(&round.plan), SmallVec::<[_; 8]>::from_iter(round.actions.iter().map(lock)));
        while let Some(scheduled) = planner.timeline.next_if(|scheduled| scheduled.time < span.end) {
            if matches!(scheduled.action, Action::Publish(_) | Action::Object(_)) {
                plan.judged.push(scheduled.clone());
            }
            by_shard[self.partition.locate(scheduled.node).0].push(Some(scheduled));
        }
        (planner.reached, plan.span) = (span.end, span);
        drop((plan, by_shard));
        self.planned.set(number + 1);
        true
    }

    fn open_step(&self, shard: &mut Shard, round: usize, start: Time) {
        shard.open_step(start);
        for (sender, mail) in self.mail[round % 2][shard.number].iter().enumerate() {
            if sender != shard.number {
                shard.collect(&mut lock(mail));
            }
        }
    }

    fn run(&self, shard: &mut Shard, number: usize) -> Result<(), NodeFailure> {
        let (round, own) = (&self.rounds[number % ROUNDS_OPEN], shard.number);
        let span = lock(&round.plan).span.clone();
        self.open_step(shard, number, span.start);
        shard.run(span.clone(), &mut lock(&round.actions[own]), &mut lock(&round.logs[own]))?;
        for (receiver, mail) in self.mail[(number + 1) % 2].iter().enumerate() {
            if receiver != own {
                shard.post(receiver, span.end, &mut lock(&mail[own]));
            }
        }
        self.ran[own].set(number + 1);
        Ok(())
    }

    fn try_to_judge(&self, ran: usize) -> bool {
        let has_work = || self.judged.get() < ran;
        let judge = has_work().then(|| self.judge.try_lock().ok()).flatten();
        let Some(mut judge) = judge.filter(|_| has_work()) else { return false };
        let number = self.judged.get();
        let round = &self.rounds[number % ROUNDS_OPEN];
        let (mut plan, mut logs) =
            (lock(&round.plan), SmallVec::<[_; 8]>::from_iter(round.logs.iter().map(lock)));
        Log::merge_into(
            &mut judge.referee,
            plan.span.start,
            self.partition.is_by_node,
            &mut plan.judged,
            &mut logs,
        );
        judge.reached = plan.span.end;
        drop((plan, logs));
        self.judged.set(number + 1);
        if !(self.on_progress)(self.share_at(judge.reached)) {
            self.abandon();
        } else if judge.reached == *lock(&self.stop) {
            self.set_stop(&mut judge);
        }
        true
    }

    /// `None` unless the run has come to its end.
    pub fn close(&self, mut shard: Shard) -> Result<Option<Remains>, NodeFailure> {
        let judge = lock(&self.judge);
        let (is_over, end, is_owed_anything) =
            (judge.is_over, judge.reached, judge.referee.is_owed_anything());
        drop(judge);
        if !is_over {
            return Ok(None);
        }
        self.open_step(&mut shard, self.judged.get(), end);
        shard.close(end, is_owed_anything).map(Some)
    }

    pub fn into_judge(self) -> Judge<'w> {
        self.judge.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A round can take less time than waking a thread does, so a short wait spins.
fn wait(idle_turns: u32) {
    match idle_turns {
        ..100 => std::hint::spin_loop(),
        100..2000 => std::thread::yield_now(),
        _ => std::thread::sleep(Duration::from_micros(100)),
    }
}

struct AbandonOnPanic<'p, 'w>(&'p Pipeline<'w>);

impl Drop for AbandonOnPanic<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abandon();
        }
    }
}
