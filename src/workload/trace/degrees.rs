//! From longitude and latitude to metres east and north, on the plane that touches the Earth in the trace's middle.

use super::raw::{RawTrack, Sample, range};
use crate::input::quoted;

/// Of the WGS 84 ellipsoid.
const EQUATOR_METRES: f64 = 6_378_137.0;
const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_14e-3;
/// Up to here the plane shortens no distance by over 0.3%.
const FARTHEST_METRES: f64 = 500e3;

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The directions east, north and up at a place.
fn directions(Sample { x, y, .. }: Sample) -> [Vector; 3] {
    let ((sin_x, cos_x), (sin_y, cos_y)) = (libm::sincos(x.to_radians()), libm::sincos(y.to_radians()));
    [[-sin_x, cos_x, 0.0], [-sin_y * cos_x, -sin_y * sin_x, cos_y], [cos_y * cos_x, cos_y * sin_x, sin_y]]
}

/// From the Earth's centre.
fn in_space(place: Sample) -> Vector {
    let [x, y, z] = directions(place)[2];
    let radius = EQUATOR_METRES / (1.0 - ECCENTRICITY_SQUARED * z * z).sqrt();
    [radius * x, radius * y, radius * z * (1.0 - ECCENTRICITY_SQUARED)]
}

pub(super) fn could_be_degrees(tracks: &[RawTrack]) -> bool {
    let ((west, east), (south, north)) = (range(tracks, |it| it.x), range(tracks, |it| it.y));
    -180.0 <= west && east <= 360.0 && -90.0 <= south && north <= 90.0
}

/// Whether they could be degrees that [`project`] takes.
pub(super) fn could_be_one_area(tracks: &[RawTrack]) -> bool {
    let (south, north) = range(tracks, |it| it.y);
    could_be_degrees(tracks) && north - south < 5.0
}

/// A receiver without a fix reports 0° and 0°, where only a made-up trace plays. Returns how many did.
pub(super) fn drop_unfixed(tracks: &mut Vec<RawTrack>) -> usize {
    let is_unfixed = |sample: &Sample| sample.x == 0.0 && sample.y == 0.0;
    let samples = || tracks.iter().flat_map(|track| &track.samples);
    if samples().any(|it| !is_unfixed(it) && it.x.abs().max(it.y.abs()) < 4.0) {
        return 0;
    }
    let count = samples().filter(|it| is_unfixed(it)).count();
    tracks.iter_mut().for_each(|track| track.samples.retain(|it| !is_unfixed(it)));
    tracks.retain(|track| !track.samples.is_empty());
    count
}

/// Returns where the plane touches.
pub(super) fn project(tracks: &mut [RawTrack]) -> Result<Option<Sample>, String> {
    if !could_be_degrees(tracks) {
        return Err("x must be a longitude from -180 to 360, and y a latitude from -90 to 90; check movement.trace.columns, \
            or set movement.trace.coordinates = \"planar\""
            .into());
    }
    // A median place is near the others, whatever a stray fix says, and on either side of the date line.
    let mut places: Vec<Sample> = tracks.iter().map(|track| track.samples[track.samples.len() / 2]).collect();
    places.sort_by(|a, b| a.y.total_cmp(&b.y).then(a.x.total_cmp(&b.x)));
    let Some(&middle) = places.get(places.len() / 2) else { return Ok(None) };
    let (origin, [east, north, _]) = (in_space(middle), directions(middle));
    for RawTrack { name, samples, .. } in tracks {
        for sample in samples {
            let place = in_space(*sample);
            let offset = [0, 1, 2].map(|axis| place[axis] - origin[axis]);
            if dot(offset, offset) > FARTHEST_METRES * FARTHEST_METRES {
                let (name, Sample { x, y, .. }) = (quoted(name), sample);
                return Err(format!(
                    "the track {name} is at longitude {x} and latitude {y}, over 500 km from the others' {} and {}; remove stray fixes, or give one area",
                    middle.x, middle.y
                ));
            }
            (sample.x, sample.y) = (dot(offset, east), dot(offset, north));
        }
    }
    Ok(Some(middle))
}
