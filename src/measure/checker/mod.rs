//! The state checker. Nodes say which versions they commit; it works out what that did to the world.

mod history;
mod keepers;
mod responses;
mod tally;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::{BTreeMap, BTreeSet};

use self::history::{History, TradeSide};
use self::keepers::{Fate, Keepers};
use self::responses::Responses;
pub(crate) use self::tally::StateTally;
use self::totals::Totals;
use super::delays::Delays;
use crate::ids::NodeId;
use crate::objects::{Attribute, Change, Event, GroupId, Object, ObjectId, Report, Trade};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// A run can end only once no trade has taken a step for this long and so many hops, and the last events have had as much.
const LEAST_QUIET: Span = Span::from_secs(2);
const QUIET_HOPS: u64 = 8;
/// How often it is worked out whether the run can end.
const REVIEW_PERIOD: Span = Span::from_millis(250);

/// What a trade did to the purses of the buyer and of the seller, and in which groups.
#[derive(Default)]
struct Outcome {
    gains: [(i64, i64); 2],
    groups: Vec<GroupId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Aborted,
    Committed,
    /// One side has settled, and the other has promised to.
    UnderWay,
    /// The same, but one of the two has failed with all its backups, or in a restart.
    InDoubt,
    Torn,
}

pub(super) struct Checker {
    latest_end: Time,
    quiet: Span,
    next_review: Time,
    is_at_rest: bool,
    keepers: Keepers,
    objects: BTreeMap<ObjectId, History>,
    trades: BTreeMap<Trade, Outcome>,
    totals: Totals,
    responses: Responses,
    /// For each crashed node, when the last of its objects had an owner again.
    recovered: BTreeMap<NodeId, Time>,
    handovers: Delays,
    unsettled_objects: BTreeSet<ObjectId>,
    unsettled_trades: BTreeSet<Trade>,
    /// Of a trade, or of the search for a stranded group's keepers.
    last_step: Time,
    updates: u64,
    /// A scheme that says nothing keeps no objects, and gets no verdict.
    has_heard: bool,
}

impl Checker {
    pub fn new(workload: &Workload, longest_hop: Span) -> Self {
        let quiet = LEAST_QUIET + longest_hop * QUIET_HOPS;
        let keepers = Keepers::new(workload);
        // A restarted server's losses come to light only once it has been missed.
        let has_restarted = keepers.last_start() > Time::START;
        Self {
            quiet,
            last_step: if has_restarted {
                keepers.last_start() + workload.phases.aftermath
            } else {
                Time::START
            },
            latest_end: workload.ends(),
            next_review: (workload.window.closes() + quiet).max(workload.window.drained()),
            is_at_rest: false,
            keepers,
            objects: BTreeMap::new(),
            trades: BTreeMap::new(),
            totals: Totals::default(),
            responses: Responses::default(),
            recovered: BTreeMap::new(),
            handovers: Delays::default(),
            unsettled_objects: BTreeSet::new(),
            unsettled_trades: BTreeSet::new(),
            updates: 0,
            has_heard: false,
        }
    }

    /// Whether the healing is over: all is in order or past help, or has had its time.
    pub fn is_done(&self, now: Time) -> bool {
        self.is_at_rest || now >= self.latest_end
    }

    pub fn next_review(&self) -> Time {
        self.next_review.min(self.latest_end)
    }

    #[inline]
    pub fn on_time(&mut self, now: Time) {
        if now < self.next_review {
            return;
        }
        self.next_review = now + REVIEW_PERIOD;
        let is_lost =
            |id: &ObjectId| self.owners(&self.objects[id]).count() == 0 && self.fate_of(*id) != Fate::Kept;
        let is_hopeless = |trade: &Trade| self.fate_of_trade(*trade) != Fate::Kept;
        let has_settled = now >= self.last_step + self.quiet
            && self.unsettled_objects.iter().all(is_lost)
            && self.unsettled_trades.iter().all(is_hopeless);
        self.is_at_rest = has_settled || !self.has_heard;
    }

    pub fn on_event(&mut self, now: Time, event: &Event) {
        self.responses.on_event(now, event);
        match event {
            // An item that a player asked for exists only once it has been committed.
            Event::Create(Object { id: id @ (ObjectId::Avatar(_) | ObjectId::Placed(_)), .. }) => {
                self.objects.entry(*id).or_default().created = now;
                self.review(*id);
            }
            Event::Trade(trade) => _ = self.trades.entry(*trade).or_default(),
            Event::Change { change: Change::Use { .. }, .. } => self.updates += 1,
            Event::Create(_) | Event::Change { .. } => {}
        }
    }

    pub fn on_report(&mut self, now: Time, node: NodeId, group: GroupId, report: Report) {
        self.has_heard = true;
        let node = self.keepers.identify(now, node);
        let named = group;
        let group = self.keepers.identify_group(now, named);
        match report {
            Report::Holds(object) => self.on_commit(now, (node, group), object),
            Report::Passed(object) => self.on_version(now, group, object),
            Report::Released(id) => {
                self.objects.entry(id).or_default().released = Some(now);
                self.release(id, (node, group));
            }
            Report::Awaits { objects, trades } => {
                if !trades.is_empty() {
                    self.last_step = self.last_step.max(now);
                }
                self.keepers.on_promises((node, group), objects, trades);
            }
            Report::KeptBy(nodes) => self.keepers.on_kept_by(now, named, nodes),
            Report::Stranded => {
                self.last_step = self.last_step.max(now);
                self.keepers.on_stranded(now, (node, group));
            }
            Report::Abandoned => {
                let held = self.objects.iter().filter(|(_, it)| it.holders.contains(&(node, group)));
                for id in held.map(|(id, _)| *id).collect::<Vec<_>>() {
                    self.release(id, (node, group));
                }
            }
            Report::Sees(id, version) => self.responses.on_seen(now, node, id, version),
        }
    }

    pub fn on_handed_over(&mut self, after: Span) {
        self.handovers.record(after);
    }

    fn release(&mut self, id: ObjectId, holder: (NodeId, GroupId)) {
        self.objects.entry(id).or_default().holders.retain(|it| *it != holder);
        self.review(id);
    }

    fn on_commit(&mut self, now: Time, holder: (NodeId, GroupId), object: Object) {
        let id = object.id;
        self.note_recovery(now, id);
        let is_rightful = self.keepers.is_rightful_owner(holder);
        if is_rightful {
            self.keepers.on_rightful_commit(holder.1);
        }
        self.objects.entry(id).or_default().note_holder(holder, &object, is_rightful);
        self.on_version(now, holder.1, object);
    }

    fn on_version(&mut self, now: Time, group: GroupId, object: Object) {
        self.totals.on_version(&object);
        self.responses.on_version(&object);
        let (id, history) = (object.id, self.objects.entry(object.id).or_default());
        if history.has_version(&object) {
            history.compare(&object);
        } else {
            let trade = history.trade_in(&object);
            history.add(object);
            if let Some(side) = trade.filter(|side| side.gain != (0, 0)) {
                self.note_trade(side, group);
                self.last_step = self.last_step.max(now);
            }
        }
        self.review(id);
    }

    /// The object has an owner again, so the holders that have crashed are done with it.
    fn note_recovery(&mut self, now: Time, id: ObjectId) {
        let is_wanted = self.is_wanted(id, now);
        let holders = &mut self.objects.entry(id).or_default().holders;
        let has_crashed = |node| matches!(self.keepers.departure(node), (time, true) if time < now);
        for (gone, _) in holders.extract_if(.., |holder| has_crashed(holder.0)) {
            if is_wanted {
                self.recovered.insert(gone, now);
            }
        }
    }

    fn note_trade(&mut self, TradeSide { trade, is_seller, gain }: TradeSide, group: GroupId) {
        let outcome = self.trades.entry(trade).or_default();
        let total = &mut outcome.gains[usize::from(is_seller)];
        *total = (total.0 + gain.0, total.1 + gain.1);
        outcome.groups.push(group);
        let is_open = outcome.gains != [(0, 0); 2] && outcome.gains != whole(trade);
        set_member(&mut self.unsettled_trades, trade, is_open);
    }

    /// Whether the object should have an owner at that time.
    fn is_wanted(&self, id: ObjectId, time: Time) -> bool {
        let latest = self.objects.get(&id).and_then(|history| history.versions.back());
        !latest.is_some_and(|latest| latest.is_destroyed)
            && id.player().is_none_or(|player| self.keepers.departure(player).0 > time)
    }

    /// The holders that stay to the end.
    fn owners(&self, history: &History) -> impl Iterator<Item = (NodeId, GroupId)> {
        history.holders.iter().copied().filter(|holder| self.keepers.departure(holder.0).0 > self.latest_end)
    }

    fn review(&mut self, id: ObjectId) {
        let is_open = self.is_wanted(id, self.latest_end) && self.owners(&self.objects[&id]).count() != 1;
        set_member(&mut self.unsettled_objects, id, is_open);
    }

    fn worst_fate(&self, groups: impl Iterator<Item = GroupId>) -> Fate {
        groups.map(|group| self.keepers.fate(group)).max().unwrap_or(Fate::Kept)
    }

    /// Of the group that had it. If that has handed it on, those that were to take it count too.
    fn fate_of(&self, id: ObjectId) -> Fate {
        let history = &self.objects[&id];
        // It was on its way to the server, and has never been committed.
        if history.versions.is_empty() && history.created < self.keepers.last_start() {
            return Fate::Restarted;
        }
        self.worst_fate(history.group.into_iter().chain(self.keepers.awaiting_object(id)))
    }

    /// Whether it has only just been released, to a group that has promised to take it and still can.
    fn is_changing_hands(&self, id: ObjectId) -> bool {
        self.objects[&id].released.is_some_and(|released| self.latest_end < released + self.quiet)
            && self.keepers.awaiting_object(id).next().is_some()
            && self.fate_of(id) == Fate::Kept
    }

    fn fate_of_trade(&self, trade: Trade) -> Fate {
        self.worst_fate(self.keepers.awaiting_trade(trade).chain(self.trades[&trade].groups.iter().copied()))
    }

    fn verdict(&self, trade: Trade, outcome: &Outcome) -> Verdict {
        let [ours, theirs] = whole(trade);
        let is_half = [[ours, (0, 0)], [(0, 0), theirs]].contains(&outcome.gains);
        match outcome.gains {
            [(0, 0), (0, 0)] => Verdict::Aborted,
            gains if gains == whole(trade) => Verdict::Committed,
            _ if !is_half || self.keepers.awaiting_trade(trade).next().is_none() => Verdict::Torn,
            _ => match self.fate_of_trade(trade) {
                Fate::Kept => Verdict::UnderWay,
                Fate::CrashedTogether | Fate::Restarted => Verdict::InDoubt,
                Fate::CrashedInTurn => Verdict::Torn,
            },
        }
    }

    fn judge_objects(&self, tally: &mut StateTally) {
        for (&id, history) in &self.objects {
            let is_wanted = self.is_wanted(id, self.latest_end);
            let rightful =
                self.owners(history).filter(|owner| self.keepers.is_rightful_owner(*owner)).count();
            tally.double_owned += u64::from(history.has_forked || is_wanted && rightful > 1);
            tally.updates_applied += history.versions.back().map_or(0, |it| it.int(Attribute::Uses) as u64);
            if is_wanted && self.owners(history).next().is_none() && !self.is_changing_hands(id) {
                tally.objects_lost += 1;
                tally.objects_lost_with_backup += u64::from(self.fate_of(id) == Fate::CrashedTogether);
                tally.objects_lost_in_restarts += u64::from(self.fate_of(id) == Fate::Restarted);
            }
        }
    }

    fn judge_trades(&self, tally: &mut StateTally) {
        let verdicts: Vec<_> =
            self.trades.iter().map(|(trade, it)| (self.verdict(*trade, it), it.gains)).collect();
        let count = |wanted| verdicts.iter().filter(|(verdict, _)| *verdict == wanted).count() as u64;
        (tally.trades_aborted, tally.trades_committed) = (count(Verdict::Aborted), count(Verdict::Committed));
        (tally.trades_torn, tally.trades_in_doubt) = (count(Verdict::Torn), count(Verdict::InDoubt));
        tally.trades_under_way = Some(count(Verdict::UnderWay));
        let unfinished =
            verdicts.iter().filter(|(verdict, _)| matches!(verdict, Verdict::UnderWay | Verdict::InDoubt));
        let (money, goods) = self.totals.imbalance(unfinished.flat_map(|(_, gains)| *gains));
        (tally.money_imbalance, tally.goods_imbalance) = (Some(money), Some(goods));
    }

    pub fn finish(self) -> Option<StateTally> {
        let mut tally =
            StateTally { updates: self.updates, was_cut_off: !self.is_at_rest, ..StateTally::default() };
        self.judge_objects(&mut tally);
        self.judge_trades(&mut tally);
        for (node, time) in &self.recovered {
            tally.recovery.record(*time - self.keepers.departure(*node).0);
        }
        let Responses { updates: update_delays, trades: trade_delays, .. } = self.responses;
        self.has_heard.then_some(StateTally {
            handovers: self.handovers,
            update_delays,
            trade_delays,
            ..tally
        })
    }
}

/// What it gives the buyer and the seller.
fn whole(trade: Trade) -> [(i64, i64); 2] {
    [trade.buyer, trade.seller].map(|side| trade.gain_of(side))
}

fn set_member<T: Ord>(set: &mut BTreeSet<T>, value: T, is_member: bool) {
    if is_member {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}
