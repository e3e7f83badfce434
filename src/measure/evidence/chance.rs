//! Whether some cases stand out from chance, against controls: a sample of what went right.

use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Chance reaches a strength of s, past the logarithm of the number of tries, about once in e^s times.
pub(super) const LEAST_STRENGTH: f64 = 10.0;
/// Fewer independent cases are an incident, and no pattern.
const FEWEST_CASES: f64 = 5.0;

/// Cases, and controls.
pub(super) type Counts = [f64; 2];

pub(super) struct Test {
    pub all: Counts,
    /// How many each stands for.
    pub weights: Counts,
    /// So many cases come together for one reason, as do the misses of one lost event. They count as one.
    pub cluster: f64,
    /// What a pattern needs to be worth telling: of the cases, of its own rate, and of that over the rest's.
    pub fewest_cases: f64,
    pub least_rate: f64,
    pub least_ratio: f64,
}

impl Test {
    pub fn has_enough_cases(&self) -> bool {
        self.are_enough(self.all[0])
    }

    pub fn are_enough(&self, cases: f64) -> bool {
        cases >= self.fewest_cases.max(FEWEST_CASES * self.cluster)
    }

    /// Inside, and outside.
    pub fn rates(&self, inside: Counts) -> [f64; 2] {
        let rate = |[cases, controls]: Counts| {
            cases * self.weights[0] / (cases * self.weights[0] + controls * self.weights[1])
        };
        [rate(inside), rate([self.all[0] - inside[0], self.all[1] - inside[1]])]
    }

    /// The logarithm of how much likelier the counts are with two rates than with one. `None` if it is not worth telling.
    pub fn strength(&self, inside: Counts) -> Option<f64> {
        let [own, other] = self.are_enough(inside[0]).then(|| self.rates(inside))?;
        let clusters = [self.cluster, (self.cluster * self.weights[0] / self.weights[1]).max(1.0)];
        let entropy = |counts: Counts| {
            let [a, b] = [0, 1].map(|kind| counts[kind] / clusters[kind]);
            [a, b].into_iter().filter(|it| *it > 0.0).map(|it| it * libm::log((a + b) / it)).sum::<f64>()
        };
        (own >= self.least_rate && own >= other * self.least_ratio).then(|| {
            entropy(self.all) - entropy(inside) - entropy([self.all[0] - inside[0], self.all[1] - inside[1]])
        })
    }

    /// The lower and the upper corner of the strongest box around some cases. Its edges are tried at so many quantiles.
    pub fn strongest_box(&self, samples: [&[[i64; 2]]; 2], steps: [usize; 2]) -> Option<[[i64; 2]; 2]> {
        let cuts = [0, 1].map(|axis| {
            let values = Vec::from_iter(samples[0].iter().map(|point| point[axis]).sorted_unstable());
            let quantiles = (0..steps[axis]).map(|step| values[step * values.len() / steps[axis]]);
            Vec::from_iter(quantiles.chain([values[values.len() - 1] + 1]).dedup())
        });
        // Each entry counts what lies from the first cuts up to its own.
        let mut sums = vec![vec![[0.0; 2]; cuts[1].len() + 1]; cuts[0].len() + 1];
        for (kind, points) in samples.into_iter().enumerate() {
            for point in points {
                let [x, y] = [0, 1].map(|axis| cuts[axis].partition_point(|cut| *cut <= point[axis]));
                sums[x][y][kind] += f64::from(x > 0 && y > 0);
            }
        }
        for (x, y, kind) in itertools::iproduct!(1..sums.len(), 1..cuts[1].len() + 1, 0..2) {
            sums[x][y][kind] += sums[x - 1][y][kind] + sums[x][y - 1][kind] - sums[x - 1][y - 1][kind];
        }
        let spans = |axis: usize| (0..cuts[axis].len()).array_combinations::<2>();
        let scored = spans(0).cartesian_product(spans(1)).filter_map(|([left, right], [low, high])| {
            let count = |kind| {
                let sum = |x: usize, y: usize| -> f64 { sums[x][y][kind] };
                sum(right, high) - sum(left, high) - sum(right, low) + sum(left, low)
            };
            Some((self.strength([0, 1].map(count))?, [[left, right], [low, high]]))
        });
        let (_, edges) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let is_inside = |point: &&[i64; 2]| {
            (0..2).all(|axis| (cuts[axis][edges[axis][0]]..cuts[axis][edges[axis][1]]).contains(&point[axis]))
        };
        let extent =
            |axis: usize| samples[0].iter().filter(is_inside).map(|it| it[axis]).minmax().into_option();
        let ((left, right), (low, high)) = (extent(0)?, extent(1)?);
        Some([[left, low], [right, high]])
    }
}

/// With how many others, itself included, an item shares its key on average.
pub(super) fn cluster_size<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> f64 {
    let mut sizes = FxHashMap::<K, u64>::default();
    keys.for_each(|key| *sizes.entry(key).or_default() += 1);
    sizes.values().map(|size| size * size).sum::<u64>() as f64 / sizes.values().sum::<u64>().max(1) as f64
}
