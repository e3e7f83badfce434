//! Keeps equal series visible: a line that another would hide runs beside it, and a marker shows around the other.

use super::style::Pixel;

/// Lines that are nearer than this hide each other.
const NEAR: f64 = 4.0;
const SAMPLES: usize = 40;
/// A line with fewer of them hidden shows well enough.
const SAMPLES_HIDDEN: usize = 34;

fn distance(a: Pixel, b: Pixel) -> f64 {
    libm::hypot(a.0 - b.0, a.1 - b.1)
}

fn between(from: Pixel, to: Pixel, share: f64) -> Pixel {
    (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share)
}

fn passes(path: &[Pixel], spot: Pixel) -> bool {
    path.windows(2).any(|ends| {
        let (from, to) = (ends[0], ends[1]);
        let along = (spot.0 - from.0) * (to.0 - from.0) + (spot.1 - from.1) * (to.1 - from.1);
        let share = (along / distance(from, to).powi(2).max(1e-9)).clamp(0.0, 1.0);
        distance(between(from, to, share), spot) < NEAR
    })
}

/// Evenly spaced along the path.
fn samples(path: &[Pixel]) -> Vec<Pixel> {
    let step = path.windows(2).map(|ends| distance(ends[0], ends[1])).sum::<f64>() / SAMPLES as f64;
    let (mut samples, mut ahead) = (Vec::new(), step / 2.0);
    for ends in path.windows(2) {
        let length = distance(ends[0], ends[1]);
        while ahead < length {
            samples.push(between(ends[0], ends[1], ahead / length));
            ahead += step;
        }
        ahead -= length;
    }
    samples
}

/// For each item, in the order of drawing, how many lie on it.
fn depths<T>(items: &[T], hides: impl Fn(&T, &T) -> bool) -> Vec<u32> {
    let mut depths = vec![0; items.len()];
    for lower in (0..items.len()).rev() {
        let above = (lower + 1..items.len()).filter(|upper| hides(&items[*upper], &items[lower]));
        depths[lower] = above.map(|upper| depths[upper] + 1).max().unwrap_or(0);
    }
    depths
}

/// `step`, or less where the deepest would else get over `most`.
fn step_for(depths: &[u32], step: f64, most: f64) -> f64 {
    step.min(most / f64::from(depths.iter().copied().max().unwrap_or(0).max(1)))
}

/// How far each path must move aside, to its left or its right in turn.
pub(super) fn offsets(paths: &[Vec<Pixel>]) -> Vec<f64> {
    let sampled: Vec<_> = paths.iter().map(|path| (path, samples(path))).collect();
    let depths = depths(&sampled, |(upper, _), (_, lower)| {
        lower.iter().filter(|spot| passes(upper, **spot)).count() >= SAMPLES_HIDDEN
    });
    let step = step_for(&depths, 5.0, 24.0);
    depths
        .iter()
        .map(|depth| f64::from(depth.div_ceil(2)) * if depth % 2 == 1 { step } else { -step })
        .collect()
}

/// The path so far to its left.
pub(super) fn beside(path: &[Pixel], offset: f64) -> Vec<Pixel> {
    let moved = |(place, &spot): (usize, &Pixel)| {
        let is_apart = |other: &&Pixel| distance(spot, **other) > NEAR;
        let normal = |from: Pixel, to: Pixel| {
            ((to.1 - from.1) / distance(from, to), (from.0 - to.0) / distance(from, to))
        };
        let before = path[..place].iter().rfind(is_apart).map(|from| normal(*from, spot));
        let after = path[place..].iter().find(is_apart).map(|to| normal(spot, *to));
        let (a, b) = (before.or(after).unwrap_or_default(), after.or(before).unwrap_or_default());
        // A corner lies further out than its two sides.
        let reach = offset / (1.0 + a.0 * b.0 + a.1 * b.1).max(0.5);
        (spot.0 + (a.0 + b.0) * reach, spot.1 + (a.1 + b.1) * reach)
    };
    if offset == 0.0 { path.into() } else { path.iter().enumerate().map(moved).collect() }
}

/// What the radius of each marker must grow by. Each comes with its series, which cannot hide itself.
pub(super) fn enlarging(markers: &[(usize, Pixel)]) -> Vec<f64> {
    let depths = depths(markers, |upper, lower| upper.0 != lower.0 && distance(upper.1, lower.1) < NEAR);
    let step = step_for(&depths, 5.0, 15.0);
    depths.into_iter().map(|depth| f64::from(depth) * step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_equal_lines_run_side_by_side_and_one_that_crosses_them_stays() {
        let (level, crossing) = (vec![(0.0, 50.0), (800.0, 50.0)], vec![(0.0, 0.0), (800.0, 500.0)]);
        assert_eq!(offsets(&[crossing, level.clone(), level.clone(), level]), [0.0, -5.0, 5.0, 0.0]);
        assert_eq!(
            beside(&[(0.0, 90.0), (0.0, 0.0), (50.0, 0.0)], 5.0),
            [(-5.0, 90.0), (-5.0, -5.0), (50.0, -5.0)]
        );
        assert_eq!(enlarging(&[(0, (1.0, 1.0)), (0, (50.0, 1.0)), (1, (2.0, 1.0))]), [5.0, 0.0, 0.0]);
    }
}
