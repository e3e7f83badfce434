//! The state checker. Nodes say which versions they commit; it works out what that did to the world.

mod history;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::history::{History, TradeSide};
use super::column::{Better, Column, Reading, Tally, count, millis, percent};
use super::delays::Delays;
use crate::ids::NodeId;
use crate::objects::{Attribute, Change, Event, GroupId, Object, ObjectId, Report, Trade};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// An owner and its backup have failed together if both crash within this.
pub(crate) const DOUBLE_FAILURE_WINDOW: Span = Span::from_secs(3);
/// The last events get at least this long before a run can end.
const LEAST_QUIET: Span = Span::from_secs(2);

/// The checker's findings, in a form that pools over repeats.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StateTally {
    pub double_owned: u64,
    pub objects_lost: u64,
    /// Of the lost, those whose owner and backup failed together.
    pub objects_lost_with_backup: u64,
    pub trades_committed: u64,
    pub trades_aborted: u64,
    pub trades_torn: u64,
    pub trades_in_doubt: u64,
    pub updates: u64,
    pub updates_applied: u64,
    /// One for each crash of a node that owned something.
    pub recovery: Delays,
}

impl Tally for StateTally {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::count("double_owned", "Objects owned twice"), |it| count(it.double_owned)),
        (Column::count("objects_lost", "Objects lost"), |it| count(it.objects_lost)),
        (Column::count("objects_lost_with_backup", "Objects lost with owner and backup"), |it| count(it.objects_lost_with_backup)),
        (Column::count("trades_committed", "Trades committed").better(Better::Higher), |it| count(it.trades_committed)),
        (Column::count("trades_aborted", "Trades aborted"), |it| count(it.trades_aborted)),
        (Column::count("trades_torn", "Trades torn"), |it| count(it.trades_torn)),
        (Column::count("trades_in_doubt", "Trades in doubt"), |it| count(it.trades_in_doubt)),
        (Column::time("recovery_p99_ms", "Recovery, 99th percentile (ms)"), |it| millis(it.recovery.percentile(99.0))),
        (Column::share("updates_applied_pct", "Object updates applied (%)").better(Better::Higher), |it| percent(it.updates_applied, it.updates)),
    ];

    fn merge(&mut self, other: &Self) {
        self.double_owned += other.double_owned;
        self.objects_lost += other.objects_lost;
        self.objects_lost_with_backup += other.objects_lost_with_backup;
        self.trades_committed += other.trades_committed;
        self.trades_aborted += other.trades_aborted;
        self.trades_torn += other.trades_torn;
        self.trades_in_doubt += other.trades_in_doubt;
        self.updates += other.updates;
        self.updates_applied += other.updates_applied;
        self.recovery.merge(&other.recovery);
    }
}

/// What a trade did to the purses of the buyer and of the seller, and in which groups.
#[derive(Default)]
struct Outcome {
    gains: [(i64, i64); 2],
    groups: Vec<GroupId>,
}

impl Outcome {
    fn is_void(&self) -> bool {
        self.gains == [(0, 0); 2]
    }

    fn is_whole(&self, trade: Trade) -> bool {
        self.gains == [trade.buyer, trade.seller].map(|side| trade.gain_of(side))
    }
}

pub(super) struct Checker {
    earliest_end: Time,
    latest_end: Time,
    /// When each node goes, and whether it crashes, by index.
    departures: Vec<(Time, bool)>,
    objects: BTreeMap<ObjectId, History>,
    trades: BTreeMap<Trade, Outcome>,
    /// Each group's latest owner and backup.
    keepers: BTreeMap<GroupId, [NodeId; 2]>,
    /// For each crashed node, when the last of its objects had an owner again.
    recovered: BTreeMap<NodeId, Time>,
    unsettled_objects: BTreeSet<ObjectId>,
    unsettled_trades: BTreeSet<Trade>,
    updates: u64,
    /// A scheme that says nothing keeps no objects, and gets no verdict.
    has_heard: bool,
}

impl Checker {
    pub fn new(workload: &Workload) -> Self {
        let peers = workload.peers().map(|(_, peer)| (peer.session.departure, peer.session.crashes));
        Self {
            earliest_end: workload.window.closes() + LEAST_QUIET,
            latest_end: workload.ends(),
            departures: [(Time::NEVER, false)].into_iter().chain(peers).collect(),
            objects: BTreeMap::new(),
            trades: BTreeMap::new(),
            keepers: BTreeMap::new(),
            recovered: BTreeMap::new(),
            unsettled_objects: BTreeSet::new(),
            unsettled_trades: BTreeSet::new(),
            updates: 0,
            has_heard: false,
        }
    }

    /// Whether the quiet spell is over: all is in order, or has had its time to become so.
    pub fn is_done(&self, now: Time) -> bool {
        let is_settled = self.unsettled_objects.is_empty() && self.unsettled_trades.is_empty();
        now >= self.latest_end || now >= self.earliest_end && (is_settled || !self.has_heard)
    }

    pub fn on_event(&mut self, event: &Event) {
        match event {
            // An item that a player asked for exists only once it has been committed.
            Event::Create(Object { id: id @ (ObjectId::Avatar(_) | ObjectId::Placed(_)), .. }) => {
                self.objects.entry(*id).or_default();
                self.review(*id);
            }
            Event::Trade(trade) => _ = self.trades.entry(*trade).or_default(),
            Event::Change { change: Change::Use { .. }, .. } => self.updates += 1,
            Event::Create(_) | Event::Change { .. } => {}
        }
    }

    pub fn on_report(&mut self, now: Time, node: NodeId, group: GroupId, report: Report) {
        self.has_heard = true;
        match report {
            Report::Holds(object) => self.on_commit(now, (node, group), object),
            Report::Released(id) => self.release(id, (node, group)),
            Report::Expects(id) => self.objects.entry(id).or_default().groups.push(group),
            Report::KeptBy(pair) => _ = self.keepers.insert(group, pair),
            Report::Abandoned => {
                for id in self.held_by(node) {
                    self.release(id, (node, group));
                }
            }
        }
    }

    pub fn on_crash(&mut self, now: Time, node: NodeId) {
        self.departures[node.index()] = (now, true);
        for id in self.objects.keys().copied().collect::<Vec<_>>() {
            self.review(id);
        }
    }

    /// When a node goes, and whether it crashes. A scheme can name one that was never there.
    fn departure(&self, node: NodeId) -> (Time, bool) {
        self.departures.get(node.index()).copied().unwrap_or((Time::START, false))
    }

    fn held_by(&self, node: NodeId) -> Vec<ObjectId> {
        let held = self.objects.iter().filter(|(_, it)| it.holders.iter().any(|holder| holder.0 == node));
        held.map(|(id, _)| *id).collect()
    }

    fn release(&mut self, id: ObjectId, holder: (NodeId, GroupId)) {
        self.objects.entry(id).or_default().holders.retain(|it| *it != holder);
        self.review(id);
    }

    fn on_commit(&mut self, now: Time, holder: (NodeId, GroupId), object: Object) {
        let id = object.id;
        self.note_recovery(now, id);
        let is_rightful = self.is_rightful_owner(holder);
        let history = self.objects.entry(id).or_default();
        history.note_holder(holder, &object, is_rightful);
        if history.has_version(&object) {
            history.compare(&object);
        } else {
            let trade = history.trade_in(&object);
            history.add(object);
            if let Some(side) = trade {
                self.note_trade(side, holder.1);
            }
        }
        self.review(id);
    }

    /// The object has an owner again, so the holders that have gone are done with it.
    fn note_recovery(&mut self, now: Time, id: ObjectId) {
        let is_wanted = self.is_wanted(id, now);
        let holders = &mut self.objects.entry(id).or_default().holders;
        for (gone, _) in holders.extract_if(.., |it| self.departures[it.0.index()].0 < now) {
            if is_wanted && self.departures[gone.index()].1 {
                self.recovered.insert(gone, now);
            }
        }
    }

    fn note_trade(&mut self, TradeSide { trade, is_seller, gain }: TradeSide, group: GroupId) {
        let outcome = self.trades.entry(trade).or_default();
        let total = &mut outcome.gains[usize::from(is_seller)];
        *total = (total.0 + gain.0, total.1 + gain.1);
        outcome.groups.extend((gain != (0, 0)).then_some(group));
        let is_open = !outcome.is_void() && !outcome.is_whole(trade);
        set_member(&mut self.unsettled_trades, trade, is_open);
    }

    /// Whether the object should have an owner at that time.
    fn is_wanted(&self, id: ObjectId, time: Time) -> bool {
        let latest = self.objects.get(&id).and_then(|history| history.versions.back());
        !latest.is_some_and(|latest| latest.is_destroyed)
            && id.player().is_none_or(|player| self.departure(player).0 > time)
    }

    /// The holders that stay to the end.
    fn owners(&self, history: &History) -> impl Iterator<Item = (NodeId, GroupId)> {
        history.holders.iter().copied().filter(|holder| self.departures[holder.0.index()].0 > self.latest_end)
    }

    /// An owner that has been replaced may not have heard of it yet. Only what it commits can do harm.
    fn is_rightful_owner(&self, (node, group): (NodeId, GroupId)) -> bool {
        self.keepers.get(&group).is_none_or(|[owner, _]| *owner == node)
    }

    fn recoveries(&self) -> impl Iterator<Item = Span> {
        self.recovered.iter().map(|(node, time)| *time - self.departures[node.index()].0)
    }

    fn review(&mut self, id: ObjectId) {
        let is_open = self.is_wanted(id, self.latest_end) && self.owners(&self.objects[&id]).count() != 1;
        set_member(&mut self.unsettled_objects, id, is_open);
    }

    fn failed_with_backup(&self, group: &GroupId) -> bool {
        self.keepers.get(group).is_some_and(|pair| {
            let [(owner, owner_crashes), (backup, backup_crashes)] = pair.map(|node| self.departure(node));
            let together = (owner.min(backup) + DOUBLE_FAILURE_WINDOW).min(self.latest_end);
            owner_crashes && backup_crashes && owner.max(backup) <= together
        })
    }

    fn is_in_doubt(&self, trade: Trade, outcome: &Outcome) -> bool {
        let avatars = [trade.buyer, trade.seller].map(|side| self.objects.get(&ObjectId::Avatar(side)));
        let waiting = avatars.into_iter().zip(outcome.gains).filter(|(_, gain)| *gain == (0, 0));
        let waiting: Vec<_> = waiting.filter_map(|(avatar, _)| avatar?.groups.first()).collect();
        waiting.len() == 1 && waiting.into_iter().chain(&outcome.groups).any(|it| self.failed_with_backup(it))
    }

    pub fn finish(self) -> Option<StateTally> {
        let mut tally = StateTally { updates: self.updates, ..StateTally::default() };
        for (&id, history) in &self.objects {
            let is_wanted = self.is_wanted(id, self.latest_end);
            let rightful = self.owners(history).filter(|owner| self.is_rightful_owner(*owner)).count();
            tally.double_owned += u64::from(history.has_forked || is_wanted && rightful > 1);
            tally.updates_applied += history.versions.back().map_or(0, |it| it.int(Attribute::Uses) as u64);
            if is_wanted && self.owners(history).next().is_none() {
                tally.objects_lost += 1;
                let with_backup = history.groups.iter().any(|it| self.failed_with_backup(it));
                tally.objects_lost_with_backup += u64::from(with_backup);
            }
        }
        for (&trade, outcome) in &self.trades {
            *match outcome {
                _ if outcome.is_void() => &mut tally.trades_aborted,
                _ if outcome.is_whole(trade) => &mut tally.trades_committed,
                _ if self.is_in_doubt(trade, outcome) => &mut tally.trades_in_doubt,
                _ => &mut tally.trades_torn,
            } += 1;
        }
        for recovery in self.recoveries() {
            tally.recovery.record(recovery);
        }
        self.has_heard.then_some(tally)
    }
}

fn set_member<T: Ord>(set: &mut BTreeSet<T>, value: T, is_member: bool) {
    if is_member {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}
