//! The state checker. Nodes say which versions they commit; it works out what that did to the world.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::column::{Better, Column, Reading, Tally, count, millis, percent};
use super::delays::Delays;
use crate::ids::NodeId;
use crate::protocol::{Change, Event, Fact, LedgerId, Name, Object, ObjectId, Trade};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// An owner and its backup have failed together if both crash within this.
pub(crate) const DOUBLE_FAILURE_WINDOW: Span = Span::from_secs(3);
/// The last events get at least this long before a run can end.
const LEAST_QUIET: Span = Span::from_secs(2);
/// So many of an object's versions are kept, to hold a lagging second owner's against.
const VERSIONS_KEPT: usize = 32;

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

#[derive(Default)]
struct History {
    /// Oldest first.
    versions: VecDeque<Object>,
    /// Those that have not let go of it, dead or alive.
    holders: Vec<(NodeId, LedgerId)>,
    /// The ledger that last had it, and then those that expected it since.
    whereabouts: Vec<LedgerId>,
    has_forked: bool,
}

/// What a trade did to the purses of the buyer and of the seller, and in which ledgers.
#[derive(Default)]
struct Outcome {
    gains: [(i64, i64); 2],
    ledgers: Vec<LedgerId>,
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
    /// Each ledger's latest owner and backup.
    custody: BTreeMap<LedgerId, [NodeId; 2]>,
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
            custody: BTreeMap::new(),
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

    pub fn on_fact(&mut self, now: Time, node: NodeId, ledger: LedgerId, fact: Fact) {
        self.has_heard = true;
        match fact {
            Fact::Holds(object) => self.on_commit(now, (node, ledger), object),
            Fact::Released(id) => self.release(id, (node, ledger)),
            Fact::Expects(id) => self.objects.entry(id).or_default().whereabouts.push(ledger),
            Fact::KeptBy(pair) => _ = self.custody.insert(ledger, pair),
            Fact::Abandoned => self.held_by(node).into_iter().for_each(|id| self.release(id, (node, ledger))),
            #[cfg(test)]
            Fact::Crashed => {
                self.departures[node.index()] = (now, true);
                self.objects.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.review(id));
            }
        }
    }

    fn held_by(&self, node: NodeId) -> Vec<ObjectId> {
        let held = self.objects.iter().filter(|(_, it)| it.holders.iter().any(|holder| holder.0 == node));
        held.map(|(id, _)| *id).collect()
    }

    fn release(&mut self, id: ObjectId, holder: (NodeId, LedgerId)) {
        self.objects.entry(id).or_default().holders.retain(|it| *it != holder);
        self.review(id);
    }

    fn on_commit(&mut self, now: Time, holder: (NodeId, LedgerId), object: Object) {
        let (id, is_wanted) = (object.id, self.is_wanted(object.id, now));
        let is_in_custody = self.is_in_custody(holder);
        let history = self.objects.entry(id).or_default();
        for (gone, _) in history.holders.extract_if(.., |it| self.departures[it.0.index()].0 < now) {
            if is_wanted && self.departures[gone.index()].1 {
                self.recovered.insert(gone, now);
            }
        }
        if !history.holders.contains(&holder) {
            let is_rolled_back =
                history.versions.back().is_some_and(|latest| latest.version > object.version);
            history.has_forked |= is_rolled_back && is_in_custody;
            history.holders.push(holder);
        }
        if history.whereabouts.first() != Some(&holder.1) {
            history.whereabouts = vec![holder.1];
        }
        match history.versions.back() {
            Some(latest) if latest.version >= object.version => {
                let twin = history.versions.iter().find(|known| known.version == object.version);
                history.has_forked |= twin.is_some_and(|twin| *twin != object);
            }
            latest => {
                if let (Some(latest), Some(trade)) = (latest, object.last_trade) {
                    let (before, after) = (latest.purse(), object.purse());
                    let outcome = self.trades.entry(trade).or_default();
                    let gain = &mut outcome.gains[usize::from(id.player() != Some(trade.buyer))];
                    *gain = (gain.0 + after.0 - before.0, gain.1 + after.1 - before.1);
                    outcome.ledgers.extend((before != after).then_some(holder.1));
                    let is_open = !outcome.is_void() && !outcome.is_whole(trade);
                    set_member(&mut self.unsettled_trades, trade, is_open);
                }
                if history.versions.len() == VERSIONS_KEPT {
                    history.versions.pop_front();
                }
                history.versions.push_back(object);
            }
        }
        self.review(id);
    }

    /// Whether the object should have an owner at that time.
    fn is_wanted(&self, id: ObjectId, time: Time) -> bool {
        let latest = self.objects.get(&id).and_then(|history| history.versions.back());
        !latest.is_some_and(|latest| latest.is_destroyed)
            && id.player().is_none_or(|player| self.departures[player.index()].0 > time)
    }

    /// The holders that stay to the end.
    fn owners(&self, history: &History) -> impl Iterator<Item = (NodeId, LedgerId)> {
        history.holders.iter().copied().filter(|holder| self.departures[holder.0.index()].0 > self.latest_end)
    }

    /// An owner that the gateway has replaced may not have heard of it yet. Only what it commits can do harm.
    fn is_in_custody(&self, (node, ledger): (NodeId, LedgerId)) -> bool {
        self.custody.get(&ledger).is_none_or(|[owner, _]| *owner == node)
    }

    fn recoveries(&self) -> impl Iterator<Item = Span> {
        self.recovered.iter().map(|(node, time)| *time - self.departures[node.index()].0)
    }

    fn review(&mut self, id: ObjectId) {
        let is_open = self.is_wanted(id, self.latest_end) && self.owners(&self.objects[&id]).count() != 1;
        set_member(&mut self.unsettled_objects, id, is_open);
    }

    fn failed_with_backup(&self, ledger: &LedgerId) -> bool {
        self.custody.get(ledger).is_some_and(|pair| {
            let [(owner, owner_crashes), (backup, backup_crashes)] =
                pair.map(|node| self.departures[node.index()]);
            let together = (owner.min(backup) + DOUBLE_FAILURE_WINDOW).min(self.latest_end);
            owner_crashes && backup_crashes && owner.max(backup) <= together
        })
    }

    fn is_in_doubt(&self, trade: Trade, outcome: &Outcome) -> bool {
        let avatars = [trade.buyer, trade.seller].map(|side| self.objects.get(&ObjectId::Avatar(side)));
        let waiting = avatars.into_iter().zip(outcome.gains).filter(|(_, gain)| *gain == (0, 0));
        let waiting: Vec<_> = waiting.filter_map(|(avatar, _)| avatar?.whereabouts.first()).collect();
        waiting.len() == 1
            && waiting.into_iter().chain(&outcome.ledgers).any(|it| self.failed_with_backup(it))
    }

    pub fn finish(self) -> Option<StateTally> {
        let mut tally = StateTally { updates: self.updates, ..StateTally::default() };
        for (&id, history) in &self.objects {
            let is_wanted = self.is_wanted(id, self.latest_end);
            let rightful = self.owners(history).filter(|owner| self.is_in_custody(*owner)).count();
            tally.double_owned += u64::from(history.has_forked || is_wanted && rightful > 1);
            tally.updates_applied += history.versions.back().map_or(0, |it| it.int(Name::Uses) as u64);
            if is_wanted && self.owners(history).next().is_none() {
                tally.objects_lost += 1;
                let with_backup = history.whereabouts.iter().any(|it| self.failed_with_backup(it));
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
        self.recoveries().for_each(|recovery| tally.recovery.record(recovery));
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
