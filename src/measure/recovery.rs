//! How long after each fault the world was as before it, and which peers never came back.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::column::{Column, Reading, Statistic, Tally, Unit, count};
use super::owed::Pair;
use super::sight::Sample;
use crate::ids::NodeId;
use crate::units::{Span, Time};
use crate::workload::{Fault, Workload};

/// What is normal is taken from so long before a fault.
const BASELINE: Span = Span::from_secs(5);
/// The world must be seen to stay normal for this long.
const SHORTEST_CALM: Span = Span::from_secs(1);
/// Events from this long before a fault may meet it on their way.
const ON_THE_WAY: Span = Span::from_millis(300);
/// Time is cut into slices this long, or in a long run into so many.
const FINEST_SLICE: Span = Span::from_millis(20);
const MOST_SLICES: u64 = 100_000;
/// A later spell counts as a relapse where its excess is that of so many seconds at the tolerance, of so many deliveries
/// or sightings at their worst, and so many times the largest of the baseline.
const RELAPSE_SECONDS: f64 = 5.0;
const RELAPSE_CASES: f64 = 10.0;
const RELAPSE_OVER_NOISE: f64 = 3.0;
/// The delay drifts as peers move. Once it has been normal for this long, a rise is no longer the fault's.
const DELAY_SETTLES: Span = Span::from_secs(10);
/// A peer that has lacked fewer deliveries or sightings may just have been unlucky.
const FEWEST_LACKED: u32 = 10;

/// Of one fault, or the worst of several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recovery {
    /// From the fault's end. `None` where it never was.
    pub back_to_normal: Option<Span>,
    pub peers_never_back: u64,
}

impl Tally for Recovery {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::new("back_to_normal_s", "Back to normal after (s)", Unit::Amount, Statistic::Rank), |it| it.back_to_normal.map(Span::as_secs_f64)),
        (Column::count("peers_never_back", "Peers that never came back"), |it| count(it.peers_never_back)),
    ];

    fn merge(&mut self, other: &Self) {
        self.back_to_normal =
            self.back_to_normal.zip(other.back_to_normal).map(|(ours, theirs)| ours.max(theirs));
        self.peers_never_back += other.peers_never_back;
    }
}

/// What must be as before.
#[derive(Clone, Copy, PartialEq)]
enum Signal {
    Missed,
    Unseen,
    /// In milliseconds: of deliveries, or in a run with no events the age of shown positions.
    Delay,
}

impl Signal {
    const ALL: [Self; 3] = [Self::Missed, Self::Unseen, Self::Delay];

    /// How far above its usual mean it is still normal.
    fn tolerance(self, usual: f64) -> f64 {
        match self {
            Self::Missed | Self::Unseen => usual * 0.2 + 0.01,
            Self::Delay => usual * 0.1 + 1.0,
        }
    }
}

/// One signal in one slice.
#[derive(Clone, Copy, Default)]
struct Cases {
    count: f64,
    sum: f64,
}

/// What a peer got and lacked once the last fault's aftermath was over.
#[derive(Clone, Copy, Default)]
struct Fortune {
    has_got: bool,
    lacked: u32,
}

pub(super) struct RecoveryRecorder<'w> {
    workload: &'w Workload,
    from: Time,
    slice: Span,
    slices: Vec<[Cases; 3]>,
    all_back_by: Time,
    /// By node: as a receiver, and as a sender.
    fortunes: Vec<[Fortune; 2]>,
    /// Whether sightings stand in for deliveries.
    has_no_deliveries: bool,
}

impl<'w> RecoveryRecorder<'w> {
    /// `None` for a run without faults.
    pub fn of(workload: &'w Workload) -> Option<Box<Self>> {
        let from = (workload.phases.faults.first()?.during.start - BASELINE).max(workload.window.opens());
        let length = workload.window.closes() - from;
        let slice = FINEST_SLICE.max(length / MOST_SLICES);
        Some(Box::new(Self {
            workload,
            from,
            slice,
            slices: vec![Default::default(); length.as_nanos().div_ceil(slice.as_nanos()) as usize],
            all_back_by: workload.phases.aftermaths().map(|aftermath| aftermath.end).max()?,
            fortunes: vec![Default::default(); workload.nodes()],
            has_no_deliveries: workload.events.rate == 0.0,
        }))
    }

    fn index(&self, time: Time) -> usize {
        (((time - self.from).as_nanos() / self.slice.as_nanos()) as usize).min(self.slices.len())
    }

    fn add(&mut self, time: Time, signal: Signal, count: f64, sum: f64) {
        let index = self.index(time);
        if let Some(slice) = self.slices.get_mut(index).filter(|_| time >= self.from) {
            slice[signal as usize].count += count;
            slice[signal as usize].sum += sum;
        }
    }

    pub fn on_event(&mut self, due: Time, expected: u64) {
        self.add(due, Signal::Missed, expected as f64, 0.0);
    }

    pub fn on_delivered(&mut self, due: Time, (event, receiver): Pair, delay: Span) {
        self.add(due, Signal::Delay, 1.0, delay.as_millis_f64());
        if due >= self.all_back_by {
            self.fortunes[receiver.index()][0].has_got = true;
            self.fortunes[event.source.index()][1].has_got = true;
        }
    }

    pub fn on_missed(&mut self, due: Time) {
        self.add(due, Signal::Missed, 0.0, 1.0);
    }

    pub fn on_unexplained_miss(&mut self, due: Time, (event, receiver): Pair) {
        if due >= self.all_back_by {
            self.fortunes[receiver.index()][0].lacked += 1;
            self.fortunes[event.source.index()][1].lacked += 1;
        }
    }

    /// A fault has left this bot without a connection to the end.
    pub fn on_never_back(&mut self, bot: NodeId) {
        self.fortunes[bot.index()][0] = Fortune { has_got: false, lacked: FEWEST_LACKED };
    }

    pub fn on_sample(&mut self, time: Time, viewer: NodeId, sample: &Sample) {
        let seen = &sample.awareness;
        self.add(time, Signal::Unseen, seen.neighbours as f64, (seen.neighbours - seen.known) as f64);
        if !self.has_no_deliveries {
            return;
        }
        sample.ages().for_each(|age| self.add(time, Signal::Delay, 1.0, age.as_millis_f64()));
        if time >= self.all_back_by {
            let fortune = &mut self.fortunes[viewer.index()][0];
            fortune.has_got |= sample.ages().any(|age| time - age >= self.all_back_by);
            fortune.lacked += seen.neighbours as u32;
        }
    }

    /// The slices of the last seconds before a fault in which no earlier one was felt. A fault that opens the window
    /// has none.
    fn baseline(&self, fault: &Fault, disturbed: &[Range<usize>]) -> Vec<usize> {
        let calm = (0..self.index(fault.during.start - ON_THE_WAY)).rev();
        let calm = calm.filter(|index| !disturbed.iter().any(|spell| spell.contains(index)));
        calm.take((BASELINE.as_nanos() / self.slice.as_nanos()) as usize).collect()
    }

    /// The first of these slices from which a signal is normal to the last.
    fn normal_from(&self, signal: Signal, baseline: &[usize], after: Range<usize>) -> usize {
        let cases = |index: usize| self.slices[index][signal as usize];
        let mean = |slices: &[usize]| {
            let (count, sum) =
                slices.iter().fold((0.0, 0.0), |all, it| (all.0 + cases(*it).count, all.1 + cases(*it).sum));
            (count > 0.0).then(|| sum / count)
        };
        // With nothing to go by, no miss is usual, and the delay is what it comes to in the end.
        let last_second =
            Vec::from_iter(after.end.saturating_sub(self.index(self.from + SHORTEST_CALM))..after.end);
        let usual = mean(baseline).or(mean(&last_second).filter(|_| signal == Signal::Delay)).unwrap_or(0.0);
        let excess = |index: usize| cases(index).sum - cases(index).count * (usual + signal.tolerance(usual));

        let count_a_second = after.clone().map(|it| cases(it).count).sum::<f64>()
            / (self.slice * after.len() as u64).as_secs_f64();
        let noise = spells(baseline.iter().map(|index| excess(*index)))
            .iter()
            .map(|it| it.excess)
            .fold(0.0, f64::max);
        let relapse = (RELAPSE_SECONDS * count_a_second * signal.tolerance(usual))
            .max(RELAPSE_CASES * usual.max(1.0))
            .max(RELAPSE_OVER_NOISE * noise);
        let spells = spells(after.clone().map(excess));
        // What is left of the fault may take a few slices to show, where events are few.
        let follows_the_fault =
            |spell: &Spell| (after.start..after.start + spell.slices.start).all(|it| cases(it).count == 0.0);
        let mut normal = 0;
        for spell in spells.iter().filter(|spell| spell.excess > relapse || follows_the_fault(spell)) {
            if signal == Signal::Delay && self.slice * (spell.slices.start - normal) as u64 > DELAY_SETTLES {
                break;
            }
            normal = spell.slices.end;
        }
        after.start + normal
    }

    /// It must stay so until the next thing that is planned, and for a while at least.
    fn normal_again(&self, fault: &Fault, baseline: &[usize]) -> Option<Time> {
        let (phases, ends) = (&self.workload.phases, fault.during.end);
        let planned = phases.all().flat_map(|(_, during)| [during.start, during.end]);
        let mut bounds =
            Vec::from_iter(planned.chain([self.workload.window.closes()]).filter(|time| *time > ends));
        bounds.sort_unstable();
        bounds.into_iter().find_map(|bound| {
            let after = self.index(ends)..self.index(bound - ON_THE_WAY).max(self.index(ends));
            let slices = Signal::ALL.map(|signal| self.normal_from(signal, baseline, after.clone()));
            let first = slices.into_iter().max()?;
            // A world that has emptied is not back.
            let is_seen =
                self.slices[first..after.end].iter().any(|it| it[Signal::Delay as usize].count > 0.0);
            let normal = self.from + self.slice * first as u64;
            (is_seen && normal + SHORTEST_CALM <= bound).then_some(normal.max(ends))
        })
    }

    /// When a fault was over, and all that overlap it and ended before the world was `normal`.
    fn over_at(&self, fault: &Fault, normal: Time) -> Time {
        let ended = self.workload.phases.faults.iter().map(|it| &it.during).filter(|it| it.end <= normal);
        ended.fold(
            fault.during.end,
            |over, other| if other.start <= over { over.max(other.end) } else { over },
        )
    }

    /// Each fault's, in order. All peers that never came back are laid on the last.
    pub fn finish(self) -> Vec<Recovery> {
        let (mut recoveries, mut disturbed) = (Vec::new(), Vec::new());
        for fault in &self.workload.phases.faults {
            let normal = self.normal_again(fault, &self.baseline(fault, &disturbed));
            // One that is still going on is a part of what is normal for this one.
            let is_outlasted = |later: &Fault| {
                later.during.start > fault.during.start && later.during.end < fault.during.end
            };
            if !self.workload.phases.faults.iter().any(is_outlasted) {
                disturbed.push(
                    self.index(fault.during.start - ON_THE_WAY)..self.index(normal.unwrap_or(Time::NEVER)),
                );
            }
            recoveries.push(Recovery {
                back_to_normal: normal.map(|time| time - self.over_at(fault, time)),
                peers_never_back: 0,
            });
        }
        let is_lost = |fortune: &Fortune| !fortune.has_got && fortune.lacked >= FEWEST_LACKED;
        if let Some(last) = recoveries.last_mut() {
            last.peers_never_back =
                self.fortunes.iter().filter(|both| both.iter().any(is_lost)).count() as u64;
        }
        recoveries
    }
}

/// A run of slices in which a signal was above its tolerance, on the whole.
struct Spell {
    slices: Range<usize>,
    excess: f64,
}

/// Page's cumulative sum: a spell ends where the excess since its start is largest, once the slices after that have
/// made up for it.
fn spells(excesses: impl Iterator<Item = f64>) -> Vec<Spell> {
    let (mut spells, mut sum): (Vec<Spell>, f64) = (Vec::new(), 0.0);
    for (index, excess) in excesses.enumerate() {
        if sum == 0.0 && excess > 0.0 {
            spells.push(Spell { slices: index..index, excess: 0.0 });
        }
        sum = (sum + excess).max(0.0);
        if let Some(spell) = spells.last_mut().filter(|spell| sum > spell.excess) {
            (spell.slices.end, spell.excess) = (index + 1, sum);
        }
    }
    spells
}
