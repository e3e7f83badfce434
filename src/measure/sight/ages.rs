//! How old the positions are that peers show, and how late a peer appears.

use serde::{Deserialize, Serialize};

use crate::measure::column::{Column, Reading, Statistic, Tally, Unit, millis, percent};
use crate::measure::delays::Delays;
use crate::units::Span;

/// Pooled over peers and samples.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ages<D = Delays> {
    /// Of the peers that were truly in an AoI and shown; of those in the inner and in the outer third of its radius.
    pub all: D,
    pub near: D,
    pub far: D,
    pub pop_ins: D,
    /// Those of `all` that came with a newer time than their position had.
    pub postdated: u64,
}

impl<D> Ages<D> {
    pub fn map<E>(&self, convert: impl Fn(&D) -> E) -> Ages<E> {
        let [all, near, far, pop_ins] = [&self.all, &self.near, &self.far, &self.pop_ins].map(convert);
        Ages { all, near, far, pop_ins, postdated: self.postdated }
    }
}

/// So that a histogram's lowest bucket reads as 0.
fn whole_microseconds(span: Span) -> Span {
    Span::from_nanos(span.as_nanos() / 1000 * 1000)
}

impl Tally for Ages {
    #[rustfmt::skip]
    const COLUMNS: &[Reading<Self>] = &[
        (Column::new("age_mean_ms", "Mean age of shown positions (ms)", Unit::Milliseconds, Statistic::Mean).age(), |it| millis(it.all.mean())),
        (Column::time("age_p99_ms", "99th percentile of age (ms)").age(), |it| millis(it.all.percentile(99.0))),
        (Column::time("age_near_p99_ms", "99th percentile of near peers' age (ms)").age(), |it| millis(it.near.percentile(99.0))),
        (Column::time("age_far_p99_ms", "99th percentile of far peers' age (ms)").age(), |it| millis(it.far.percentile(99.0))),
        (Column::time("pop_in_p99_ms", "99th percentile of pop-in (ms)"), |it| millis(it.pop_ins.percentile(99.0).map(whole_microseconds))),
        (Column::share("postdated_pct", "Positions shown with too new a time (%)"), |it| percent(it.postdated, it.all.count())),
    ];

    fn merge(&mut self, other: &Self) {
        self.all.merge(&other.all);
        self.near.merge(&other.near);
        self.far.merge(&other.far);
        self.pop_ins.merge(&other.pop_ins);
        self.postdated += other.postdated;
    }
}
