//! Tries all that some cases could have in common, and keeps what stands out most.

use std::collections::BTreeMap;
use std::f64::consts::E;

use itertools::Itertools;

use super::case::{Case, World, cell_steps, is_cell};
use super::chance::{Counts, LEAST_STRENGTH, Test, cluster_size};
use super::pattern::{Common, Measure, Pattern, Role, Symptom};
use crate::geometry::Point;
use crate::measure::groups::Grouping;
use crate::units::{Length, Span};

const MOST_PATTERNS: usize = 3;
const MOST_PEERS_KEPT: usize = 8;
/// A pattern has at least this share of the cases, and a rate so many times the rest's.
const LEAST_SHARE: f64 = 0.15;
const LEAST_RATIO: f64 = 3.0;
/// Where a pattern has so many controls for each case, a second condition is sought. It must keep nearly all the cases,
/// and leave out half of the controls.
const OPEN: f64 = 0.25;
const NEARLY_ALL: f64 = 0.95;
/// What often only stands in for a join, its time or the distance must do clearly better than those.
const STAND_IN: f64 = 0.8;
/// A slow peer is slow in most of its deliveries, and slows those to others too.
const LEAST_SLOW_RATE: f64 = 0.7;
const LEAST_SLOW_RATIO: f64 = 2.0;
/// The quantiles at which an edge is tried, and the logarithm of how many tries that makes.
const RANGE: (usize, f64) = (64, 8.0);
const BOX: (usize, f64) = (24, 14.0);
const GRID_TRIES: f64 = 9.0;
const BEATS_S: [u64; 10] = [1, 2, 3, 4, 5, 10, 15, 20, 30, 60];

/// Something in common, and the logarithm of the number of tries from which it was picked.
type Proposal = (Common, f64);

pub(super) struct Search<'s> {
    pub world: &'s World<'s>,
    pub symptom: Symptom,
    /// The cases, and the controls.
    pub samples: [Vec<Case>; 2],
    pub weights: Counts,
    /// For how long one mishap can hit a peer.
    pub mishap: Span,
}

impl Search<'_> {
    /// The strongest first. Each is of what those before it have left.
    pub fn patterns(mut self) -> Vec<Pattern> {
        let whole = self.samples.each_ref().map(|sample| sample.len() as f64);
        let mut patterns = Vec::new();
        while patterns.len() < MOST_PATTERNS
            && let Some(test) = Some(self.test(whole[0])).filter(Test::has_enough_cases)
            && let Some(common) = self.strongest(&test)
        {
            let common = Vec::from_iter(self.refinement(&common, &test).into_iter().chain([common]).rev());
            let is_in = |case: &mut Case| common.iter().all(|common| self.world.has(common, case));
            let covered = self.samples.each_mut().map(|sample| Vec::from_iter(sample.extract_if(.., is_in)));
            let (inside, [cases, _]) = (covered.each_ref().map(|sample| sample.len() as f64), covered);
            let distances = cases.iter().map(|case| self.world.distance(case)).minmax().into_option();
            let everything = whole[0] * self.weights[0] + whole[1] * self.weights[1];
            let first = cases.iter().min_by_key(|case| (case.time, case.receiver));
            patterns.push(Pattern {
                symptom: self.symptom,
                common: common.into_iter().map(shortened).collect(),
                share_pct: inside[0] * 100.0 / whole[0],
                rates_pct: test.rates(inside).map(|rate| rate * 100.0),
                harm_pct: inside[0] * self.weights[0] * 100.0 / everything,
                distances: distances.unwrap_or_default().into(),
                delay: cases.iter().map(|case| case.delay).sorted().nth(cases.len() / 2).unwrap_or_default(),
                example: first.and_then(|case| Some((case.event?, case.receiver))),
            });
        }
        patterns
    }

    /// What nearly all the cases that have `common` also have, and its controls do not.
    fn refinement(&self, common: &Common, test: &Test) -> Option<Common> {
        let has_it =
            |sample: &Vec<Case>| sample.iter().filter(|case| self.world.has(common, case)).copied().collect();
        let within = Search { samples: self.samples.each_ref().map(has_it), ..*self };
        let all = within.samples.each_ref().map(|sample| sample.len() as f64);
        let test = Test { all, fewest_cases: all[0] * NEARLY_ALL, ..*test };
        let is_open = all[1] * self.weights[1] > all[0] * self.weights[0] * OPEN;
        let narrows = |second: &Common| {
            within.samples[1].iter().filter(|case| self.world.has(second, case)).count() * 2
                <= within.samples[1].len()
        };
        (is_open && !self.is_of_delays()).then(|| within.strongest(&test))?.filter(narrows)
    }

    fn is_of_delays(&self) -> bool {
        matches!(self.symptom, Symptom::Slow { .. })
    }

    fn test(&self, first_cases: f64) -> Test {
        let cases = &self.samples[0];
        let cluster_of = |role| {
            let moment = |case: &Case| case.time.since_start().as_nanos() / self.mishap.as_nanos();
            cluster_size(cases.iter().map(|case| (case.peer(role), moment(case))))
        };
        let (least_rate, least_ratio) =
            if self.is_of_delays() { (LEAST_SLOW_RATE, LEAST_SLOW_RATIO) } else { (0.0, LEAST_RATIO) };
        Test {
            all: self.samples.each_ref().map(|sample| sample.len() as f64),
            weights: self.weights,
            cluster: (cluster_of(Role::Receiver) + cluster_of(Role::Sender) - 1.0).max(1.0),
            fewest_cases: first_cases * LEAST_SHARE,
            least_rate,
            least_ratio,
        }
    }

    /// Of equals, the one that is proposed first.
    fn strongest(&self, test: &Test) -> Option<Common> {
        let groups = Role::BOTH.into_iter().cartesian_product(Grouping::OF_PEERS);
        let mut proposals = Vec::from_iter(groups.filter_map(|(role, by)| self.group(test, role, by)));
        proposals.extend(self.world.instances.first().map(|_| (Common::OtherInstance, 1.0)));
        proposals.extend(Role::BOTH.into_iter().filter_map(|role| self.peers(test, role)));
        proposals.extend(Role::BOTH.into_iter().filter_map(|role| self.place(test, role)));
        if !self.is_of_delays() {
            let kinds =
                Role::BOTH.map(Common::Latecomer).into_iter().chain([true, false].map(Common::Reliable));
            proposals.extend(kinds.map(|common| (common, 1.0)).chain(self.cell(test)));
            proposals.extend(self.measures().into_iter().filter_map(|measure| self.range(test, measure)));
        }
        let scored = proposals.into_iter().rev().filter_map(|(common, tries)| {
            let count =
                |sample: &Vec<Case>| sample.iter().filter(|it| self.world.has(&common, it)).count() as f64;
            let inside = self.samples.each_ref().map(count);
            let stands_in =
                matches!(common, Common::Range { measure: Measure::FirstReach | Measure::Id(_), .. });
            Some((test.strength(inside)? * if stands_in { STAND_IN } else { 1.0 } - tries, common))
        });
        scored.filter(|it| it.0 >= LEAST_STRENGTH).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    }

    fn tally<K: Ord>(&self, key: impl Fn(&Case) -> K) -> BTreeMap<K, Counts> {
        let mut counts = BTreeMap::<K, Counts>::new();
        for (kind, sample) in self.samples.iter().enumerate() {
            sample.iter().for_each(|case| counts.entry(key(case)).or_default()[kind] += 1.0);
        }
        counts
    }

    fn group(&self, test: &Test, role: Role, by: Grouping) -> Option<Proposal> {
        let groups = self.tally(|case| self.world.group(by, case.peer(role)));
        let scored = groups.iter().filter_map(|(name, counts)| Some((test.strength(*counts)?, (*name)?)));
        let (_, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((Common::Group { role, by, name: name.clone() }, libm::log(groups.len() as f64)))
    }

    /// The worst few, or the worst many.
    fn peers(&self, test: &Test, role: Role) -> Option<Proposal> {
        let mut ranked =
            Vec::from_iter(self.tally(|case| case.peer(role)).into_iter().filter(|it| it.1[0] > 0.0));
        let odds = |[cases, controls]: Counts| cases / (controls + 0.5);
        ranked.sort_by(|a, b| odds(b.1).total_cmp(&odds(a.1)));
        let everyone = self.world.workload.nodes() as f64;
        let tries = |count: usize| count as f64 * libm::log(E * everyone / count as f64);
        let mut inside = [0.0; 2];
        let scored = (1..).zip(&ranked).filter_map(|(count, (_, [cases, controls]))| {
            inside = [inside[0] + cases, inside[1] + controls];
            Some((test.strength(inside)? - tries(count), count))
        });
        let (_, count) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let peers = ranked[..count].iter().map(|it| it.0).sorted().collect();
        Some((Common::Peers { role, peers, count }, tries(count)))
    }

    fn strongest_box(
        &self,
        test: &Test,
        steps: [usize; 2],
        at: impl Fn(&Case) -> [i64; 2],
    ) -> Option<[[i64; 2]; 2]> {
        let [cases, controls] = self.samples.each_ref().map(|sample| Vec::from_iter(sample.iter().map(&at)));
        test.strongest_box([&cases, &controls], steps)
    }

    fn place(&self, test: &Test, role: Role) -> Option<Proposal> {
        let corners = self.strongest_box(test, [BOX.0; 2], |case| {
            let place = self.world.place(case, role);
            [place.x_cm().into(), place.y_cm().into()]
        })?;
        Some((
            Common::Place { role, corners: corners.map(|[x, y]| Point::from_cm(x as i32, y as i32)) },
            BOX.1,
        ))
    }

    fn range(&self, test: &Test, measure: Measure) -> Option<Proposal> {
        let corners = self.strongest_box(test, [RANGE.0, 1], |case| [self.world.value(measure, case), 0])?;
        let of_periods =
            if matches!(measure, Measure::Beat { .. }) { libm::log(BEATS_S.len() as f64 * 2.0) } else { 0.0 };
        Some((Common::Range { measure, bounds: corners.map(|corner| corner[0]) }, RANGE.1 + of_periods))
    }

    /// Those that say something of their own in this world.
    fn measures(&self) -> Vec<Measure> {
        let (world, workload, cases) = (self.world, self.world.workload, &self.samples[0]);
        let mut measures = vec![Measure::Reach];
        if !cases.iter().chain(&self.samples[1]).map(|case| world.reach(case)).all_equal() {
            measures.push(Measure::Distance);
        }
        if cases.iter().any(|case| world.position(case.sender, case.time) != case.subject.centre) {
            measures.push(Measure::Separation);
        }
        measures.extend([0, -180].map(|from_degrees| Measure::Direction { from_degrees }));
        measures.extend([Measure::Audience, Measure::Time]);
        if workload.churns() {
            measures.extend(
                Role::BOTH.into_iter().flat_map(|it| [Measure::SinceJoin(it), Measure::JoinTime(it)]),
            );
        }
        measures.extend(Role::BOTH.map(Measure::Id));
        measures.extend((!workload.is_frozen()).then_some(Measure::FirstReach));
        for period in
            BEATS_S.map(Span::from_secs).into_iter().filter(|it| *it * 2 <= workload.window.duration)
        {
            measures.extend([Span::ZERO, period / 2].map(|offset| Measure::Beat { period, offset }));
        }
        measures
    }

    /// The sides that someone might choose for the cells of a grid.
    fn sides(&self) -> impl Iterator<Item = Length> {
        let constants = &self.world.workload.constants;
        let (size, aoi) = (constants.world_size.as_cm(), constants.max_aoi_radius.as_cm());
        let reach = aoi + constants.aoe_radius.as_cm();
        let round =
            [100, 500, 1000, 5000, 50_000].into_iter().flat_map(|unit| (1..=40).map(move |it| it * unit));
        let others = (0..14).map(|power| 100 << power).chain((2..=32).map(move |cells| size / cells));
        let all = round.chain(others).chain([aoi, 2 * aoi, reach, 2 * reach]).unique();
        all.filter(move |side| (aoi / 2..size).contains(side) && *side > 0).map(Length::from_cm)
    }

    /// One neighbouring cell, a whole row or column of them, or every other cell.
    fn cell(&self, test: &Test) -> Option<Proposal> {
        let ends = |case: &Case| [self.world.place(case, Role::Receiver), case.subject.centre];
        let [cases, controls] = self.samples.each_ref().map(|sample| Vec::from_iter(sample.iter().map(ends)));
        let choices = || [None, Some(-1), Some(1), Some(0), Some(-2), Some(2)];
        let mut scored = Vec::new();
        for side in self.sides() {
            let steps_in = |sample: &[[Point; 2]]| {
                let mut counts = [[0.0; 7]; 7];
                for [x, y] in sample.iter().map(|ends| cell_steps(side, *ends).map(|it| it.clamp(-3, 3) + 3))
                {
                    counts[x as usize][y as usize] += 1.0;
                }
                counts
            };
            let tables = [steps_in(&cases), steps_in(&controls)];
            for steps in choices().into_iter().cartesian_product(choices()).map(<[_; 2]>::from) {
                let cells = (0..7).cartesian_product(0..7).filter(|&(x, y)| is_cell(steps, [x - 3, y - 3]));
                let count =
                    |table: &[[f64; 7]; 7]| cells.clone().map(|(x, y)| table[x as usize][y as usize]).sum();
                let strength = test.strength(tables.each_ref().map(count));
                scored.extend(strength.map(|strength| (strength, Common::Cell { side, steps })));
            }
        }
        scored.into_iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, common)| (common, GRID_TRIES))
    }
}

fn shortened(mut common: Common) -> Common {
    if let Common::Peers { peers, .. } = &mut common {
        peers.truncate(MOST_PEERS_KEPT);
    }
    common
}
