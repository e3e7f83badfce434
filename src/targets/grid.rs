//! The cells that built-in bots use as topics.
//!
//! An event goes to the one cell of its centre. Sending it to all that its AoE touches would bring most bots several
//! copies. So a bot subscribes to each cell in which an event could concern it.

use crate::geometry::Point;
use crate::protocol::Constants;
use crate::units::{Length, Span};

pub(super) const MOST_CELLS: u64 = 1024;
/// What a subscription may take, besides the network's delay.
const SLACK: Span = Span::from_millis(500);

/// How far away an event can concern a bot, before the subscriptions from its next position hold.
pub(super) fn reach(constants: &Constants, aoi_radius: Length, longest_delay: Span) -> Length {
    aoi_radius
        + constants.aoe_radius
        + constants.top_speed * (constants.position_period + longest_delay * 2 + SLACK)
}

#[derive(Clone, Copy)]
pub(super) struct Grid {
    cell_cm: i64,
    /// Cells along a side. The outer ones also hold all that is beyond them.
    side: i64,
}

impl Grid {
    pub fn new(cell: Length, world_size: Length) -> Self {
        Self { cell_cm: cell.as_cm().into(), side: world_size.as_cm().div_ceil(cell.as_cm()).into() }
    }

    fn line(self, cm: i64) -> i64 {
        (cm / self.cell_cm).clamp(0, self.side - 1)
    }

    pub fn cell_of(self, point: Point) -> u64 {
        (self.line(point.y_cm().into()) * self.side + self.line(point.x_cm().into())) as u64
    }

    /// In rising order.
    pub fn cells_within(self, reach: Length, of: Point) -> Vec<u64> {
        let radius = i64::from(reach.as_cm());
        // Each row or column, with its squared distance.
        let lines = |cm: i64| {
            let cm = cm.clamp(0, self.side * self.cell_cm);
            (self.line(cm - radius)..=self.line(cm + radius)).map(move |line| {
                let nearest = cm.clamp(line * self.cell_cm, (line + 1) * self.cell_cm);
                (line, nearest.abs_diff(cm).pow(2))
            })
        };
        let row = |(row, dy): (i64, u64)| {
            let near = lines(of.x_cm().into()).filter(move |(_, dx)| dx + dy <= reach.squared());
            near.map(move |(column, _)| (row * self.side + column) as u64)
        };
        lines(of.y_cm().into()).flat_map(row).collect()
    }

    pub fn most_cells_within(self, reach: Length) -> u64 {
        ((2 * i64::from(reach.as_cm()) / self.cell_cm + 2).min(self.side) as u64).pow(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Seed;

    #[test]
    fn a_bot_has_the_cell_of_every_point_within_its_reach_also_outside_the_world() {
        let (mut rng, mut hits) = (Seed::of_run(1, 0).rng(), 0);
        for _ in 0..20_000 {
            let mut length = |most: u64| Length::from_cm(1 + rng.below(most) as u32);
            let (grid, reach) = (Grid::new(length(400) + Length::from_cm(20), length(1000)), length(600));
            let [bot, event] =
                [(); 2].map(|()| Point::from_cm(rng.below(1400) as i32 - 200, rng.below(1400) as i32 - 200));
            let cells = grid.cells_within(reach, bot);
            assert!(cells.is_sorted() && cells.len() as u64 <= grid.most_cells_within(reach));
            if bot.distance_squared(event) <= reach.squared() {
                assert!(cells.contains(&grid.cell_of(event)));
                hits += 1;
            }
        }
        assert!(hits > 2000);
    }

    #[test]
    fn a_corner_cell_out_of_reach_is_left_out() {
        let grid = Grid::new(Length::from_cm(100), Length::from_cm(300));
        assert_eq!(grid.cells_within(Length::from_cm(60), Point::from_cm(150, 150)), [1, 3, 4, 5, 7]);
    }
}
