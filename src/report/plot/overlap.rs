//! Keeps equal series visible: one that others would hide is drawn wider, so that it shows around them.

use super::canvas::Pixel;

/// Lines that are nearer than this hide each other.
const NEAR: f64 = 4.0;
const SAMPLES: usize = 40;
/// Lines that only cross share fewer samples.
const SAMPLES_HIDDEN: usize = 8;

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

/// For each item, in the order of drawing, how much larger it must be. No more than `most`, in steps of up to `step`.
fn growth<T>(items: &[T], step: f64, most: f64, hides: impl Fn(&T, &T) -> bool) -> Vec<f64> {
    let mut depths = vec![0; items.len()];
    for lower in (0..items.len()).rev() {
        let above = (lower + 1..items.len()).filter(|upper| hides(&items[*upper], &items[lower]));
        depths[lower] = above.map(|upper| depths[upper] + 1).max().unwrap_or(0);
    }
    let step = step.min(most / f64::from(depths.iter().copied().max().unwrap_or(0).max(1)));
    depths.into_iter().map(|depth| f64::from(depth) * step).collect()
}

/// What each path's width must grow by.
pub(super) fn widening(paths: &[Vec<Pixel>]) -> Vec<f64> {
    let sampled: Vec<_> = paths.iter().map(|path| (path, samples(path))).collect();
    growth(&sampled, 6.0, 20.0, |(upper, _), (_, lower)| {
        lower.iter().filter(|spot| passes(upper, **spot)).count() >= SAMPLES_HIDDEN
    })
}

/// What the radius of each marker must grow by. Each comes with its series, which cannot hide itself.
pub(super) fn enlarging(markers: &[(usize, Pixel)]) -> Vec<f64> {
    growth(markers, 5.0, 15.0, |upper, lower| upper.0 != lower.0 && distance(upper.1, lower.1) < 1.5 * NEAR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_three_equal_lines_is_wider_than_those_on_it_and_one_that_crosses_is_not() {
        let (level, crossing) = (vec![(0.0, 50.0), (800.0, 50.0)], vec![(0.0, 0.0), (800.0, 500.0)]);
        assert_eq!(widening(&[crossing, level.clone(), level.clone(), level]), [0.0, 12.0, 6.0, 0.0]);
        assert_eq!(enlarging(&[(0, (1.0, 1.0)), (0, (50.0, 1.0)), (1, (2.0, 1.0))]), [5.0, 0.0, 0.0]);
    }
}
