//! The checker's findings, in a form that pools over repeats.

use serde::{Deserialize, Serialize};

use crate::measure::column::{Better, Column, Reading, Statistic, Tally, Unit, both, count, millis, percent};
use crate::measure::delays::Delays;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StateTally {
    pub double_owned: u64,
    pub objects_lost: u64,
    /// Of the lost, those whose owner and backups failed together.
    pub objects_lost_with_backup: u64,
    /// And those that a restart of the server took.
    pub objects_lost_in_restarts: u64,
    pub trades_committed: u64,
    pub trades_aborted: u64,
    pub trades_torn: u64,
    pub trades_in_doubt: u64,
    /// Older records have none of these three.
    pub trades_under_way: Option<u64>,
    /// How far the totals are off, either way.
    pub money_imbalance: Option<u64>,
    pub goods_imbalance: Option<u64>,
    /// The run ended before all had come to rest.
    pub was_cut_off: bool,
    pub updates: u64,
    pub updates_applied: u64,
    /// One for each crash of a node that owned something.
    pub recovery: Delays,
    /// One for each leaver that stayed on.
    pub handovers: Delays,
    /// From a player's action until it sees the result.
    pub update_delays: Delays,
    pub trade_delays: Delays,
}

const fn mean_time(name: &'static str, label: &'static str) -> Column {
    Column::new(name, label, Unit::Milliseconds, Statistic::Mean)
}

impl Tally for StateTally {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::count("double_owned", "Objects owned twice"), |it| count(it.double_owned)),
        (Column::count("objects_lost", "Objects lost"), |it| count(it.objects_lost)),
        (Column::count("objects_lost_with_backup", "Objects lost with owner and backups"), |it| count(it.objects_lost_with_backup)),
        (Column::count("objects_lost_in_restarts", "Objects lost in restarts of the server"), |it| count(it.objects_lost_in_restarts)),
        (Column::count("trades_committed", "Trades committed").better(Better::Higher), |it| count(it.trades_committed)),
        (Column::count("trades_aborted", "Trades aborted"), |it| count(it.trades_aborted)),
        (Column::count("trades_torn", "Trades torn"), |it| count(it.trades_torn)),
        (Column::count("trades_in_doubt", "Trades in doubt"), |it| count(it.trades_in_doubt)),
        (Column::count("trades_under_way", "Trades still under way at the end"), |it| count(it.trades_under_way?)),
        (Column::share("trades_committed_pct", "Trades committed (%)").better(Better::Higher), |it| percent(it.trades_committed, it.trades())),
        (Column::count("money_imbalance", "Money made or lost"), |it| count(it.money_imbalance?)),
        (Column::count("goods_imbalance", "Goods made or lost"), |it| count(it.goods_imbalance?)),
        (Column::time("recovery_p99_ms", "Recovery, 99th percentile (ms)"), |it| millis(it.recovery.percentile(99.0))),
        (Column::time("handover_p99_ms", "A leaver's stay, 99th percentile (ms)"), |it| millis(it.handovers.percentile(99.0))),
        (Column::share("updates_applied_pct", "Object updates applied (%)").better(Better::Higher), |it| percent(it.updates_applied, it.updates)),
        (mean_time("update_mean_ms", "Mean delay of object updates (ms)"), |it| millis(it.update_delays.mean())),
        (Column::time("update_p99_ms", "Object updates, 99th percentile (ms)"), |it| millis(it.update_delays.percentile(99.0))),
        (mean_time("trade_mean_ms", "Mean delay of trades (ms)"), |it| millis(it.trade_delays.mean())),
        (Column::time("trade_p99_ms", "Trades, 99th percentile (ms)"), |it| millis(it.trade_delays.percentile(99.0))),
    ];

    fn merge(&mut self, other: &Self) {
        self.double_owned += other.double_owned;
        self.objects_lost += other.objects_lost;
        self.objects_lost_with_backup += other.objects_lost_with_backup;
        self.objects_lost_in_restarts += other.objects_lost_in_restarts;
        self.trades_committed += other.trades_committed;
        self.trades_aborted += other.trades_aborted;
        self.trades_torn += other.trades_torn;
        self.trades_in_doubt += other.trades_in_doubt;
        self.trades_under_way = both(self.trades_under_way, other.trades_under_way);
        self.money_imbalance = both(self.money_imbalance, other.money_imbalance);
        self.goods_imbalance = both(self.goods_imbalance, other.goods_imbalance);
        self.was_cut_off |= other.was_cut_off;
        self.updates += other.updates;
        self.updates_applied += other.updates_applied;
        self.recovery.merge(&other.recovery);
        self.handovers.merge(&other.handovers);
        self.update_delays.merge(&other.update_delays);
        self.trade_delays.merge(&other.trade_delays);
    }
}

impl StateTally {
    fn trades(&self) -> u64 {
        let unfinished = self.trades_torn + self.trades_in_doubt + self.trades_under_way.unwrap_or(0);
        self.trades_committed + self.trades_aborted + unfinished
    }

    /// The lost objects that neither a restart nor a joint crash accounts for.
    pub fn lost_without_excuse(&self) -> u64 {
        self.objects_lost - self.objects_lost_with_backup - self.objects_lost_in_restarts
    }

    /// Of money and goods together.
    pub fn imbalance(&self) -> u64 {
        self.money_imbalance.unwrap_or(0) + self.goods_imbalance.unwrap_or(0)
    }

    /// Several runs' or points' as one.
    pub fn pooled<'t>(all: impl IntoIterator<Item = &'t Self>) -> Option<Self> {
        all.into_iter().cloned().reduce(|mut ours, theirs| {
            ours.merge(&theirs);
            ours
        })
    }
}
