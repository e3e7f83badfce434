//! The scheme's parameters, and whom a client is told of.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::schemes::batch::Packing;
use crate::schemes::directory::Member;
use crate::{Bandwidth, Circle, Constants, HEADER_BYTES, Invalid, Length, Span};

/// The `[schemes.tick]` table.
#[derive(Clone, Copy, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tick {
    #[default(20.0)]
    rate: f64,
    #[default(Interest::Radius)]
    interest: Interest,
    #[default(Length::from_metres(250.0))]
    cell: Length,
    /// For each client.
    #[default(Bandwidth::UNLIMITED)]
    budget: Bandwidth,
    /// The size of a position in a snapshot, if not that of a report.
    pub(super) entry_bytes: Option<u32>,
    pub(super) cost_per_tick: Span,
    pub(super) cost_per_entity: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Interest {
    Radius,
    Grid,
}

impl Tick {
    pub(super) fn period(&self) -> Span {
        Span::from_secs_f64(1.0 / self.rate)
    }

    /// `None` where there is no budget.
    pub(super) fn bytes_per_tick(&self) -> Option<f64> {
        (self.budget != Bandwidth::UNLIMITED)
            .then(|| self.budget.as_bits_per_second() as f64 / 8.0 / self.rate)
    }

    pub(super) fn packing(&self, constants: &Constants) -> Packing {
        let usual = Packing::new(constants);
        Packing {
            position_bytes: self.entry_bytes.map_or(usual.position_bytes, |bytes| bytes as usize),
            ..usual
        }
    }

    pub(super) fn positions_in_budget(&self, constants: &Constants) -> Option<f64> {
        Some((self.bytes_per_tick()? - HEADER_BYTES as f64) / self.packing(constants).position_bytes as f64)
    }

    /// How far past an AoI the interest can reach.
    pub(super) fn overreach(&self) -> Length {
        if self.interest == Interest::Grid { self.cell } else { Length::ZERO }
    }

    /// What a client's cone is cut from. A grid has its own reach, so there only the angle counts.
    pub(super) fn bound(&self, client: &Member) -> Circle {
        client.interest.grown_by(if self.interest == Interest::Grid {
            Length::from_cm(u32::MAX)
        } else {
            Length::ZERO
        })
    }

    /// Whether a client that may be `margin` from where it was seen is told of what is in `area`.
    #[inline]
    pub(super) fn concerns(&self, client: &Member, margin: Length, area: Circle) -> bool {
        if self.interest == Interest::Radius {
            return client.may_want(area, margin);
        }
        let (own, cell) = (client.interest.grown_by(margin), i64::from(self.cell.as_cm()));
        let cells = |middle: i32, radius: Length| {
            [-1, 1].map(|side| (i64::from(middle) + side * i64::from(radius.as_cm())).div_euclid(cell))
        };
        let overlap = |ours, theirs| {
            let ([first, last], [from, to]) = (cells(ours, own.radius), cells(theirs, area.radius));
            first <= to && from <= last
        };
        overlap(own.centre.x_cm(), area.centre.x_cm()) && overlap(own.centre.y_cm(), area.centre.y_cm())
    }

    pub(super) fn validate_in(&self, constants: &Constants) -> Result<(), Invalid> {
        let costs = Span::ZERO..=Span::from_secs(1);
        Invalid::unless_within("schemes.tick.rate", self.rate, 0.1..=1000.0)?;
        Invalid::unless_within("schemes.tick.cell", self.cell.as_metres(), 1.0..=1e6)?;
        Invalid::unless_within("schemes.tick.entry_bytes", self.entry_bytes.unwrap_or(1), 1..=1000)?;
        Invalid::unless_within("schemes.tick.cost_per_tick", self.cost_per_tick, costs.clone())?;
        Invalid::unless_within("schemes.tick.cost_per_entity", self.cost_per_entity, costs)?;
        if self.positions_in_budget(constants).is_some_and(|room| room < 1.0) {
            let least =
                ((HEADER_BYTES + self.packing(constants).position_bytes) as f64 * 8.0 * self.rate).ceil();
            let reason = format!(
                "{} has no room for one position in each of {} snapshots a second; give at least {least}bit/s",
                self.budget, self.rate
            );
            return Err(Invalid::new("schemes.tick.budget", reason));
        }
        Ok(())
    }
}
