//! A whole trace, from the raw tracks of any format.

use std::path::Path;

use super::raw::{RawTrack, Sample};
use super::settings::Format;
use super::settings::TraceSettings;
use super::speeds::Speeds;
use super::{bonnmotion, ns2, table};
use crate::geometry::Point;
use crate::input::{self, Reading, Unreadable, quoted};
use crate::units::{Length, Span, Speed, Time};
use crate::words::{several, significant};

const MAX_MIB: u64 = 1024;

const LONGEST_TRACE_SECONDS: f64 = 100.0 * 365.0 * 86_400.0;

/// One peer's path, from the trace's first moment and from the corner of its extent.
pub(super) struct Recording {
    pub(super) name: String,
    pub(super) waypoints: Vec<(Time, Point)>,
    pub(super) departure: Time,
}

impl Recording {
    pub(super) fn arrival(&self) -> Time {
        self.waypoints[0].0
    }
}

pub(crate) struct Trace {
    /// In order of arrival, then of name.
    pub(super) recordings: Vec<Recording>,
    /// The far corner of the rectangle that holds every waypoint.
    pub(super) extent: Point,
    pub(super) last_waypoint: Time,
    /// The highest speed, jumps aside.
    pub(super) top_speed: Speed,
    pub reading: Reading,
}

impl Trace {
    pub fn read(settings: &TraceSettings) -> Result<Self, Unreadable> {
        let path = Path::new(&settings.file);
        let files = input::files_at(path)?;
        input::limit_size(path, &files, MAX_MIB)?;
        let mut reading = Reading::default();
        let tracks = match settings.format {
            Format::Table if path.extension().is_some_and(|extension| extension == "movements") => {
                let reason = "this is BonnMotion's extension; set movement.trace.format = \"bonnmotion\"";
                return Err(Unreadable::new(path, reason));
            }
            Format::Table => table::read(&files, settings, &mut reading)?,
            _ if path.is_dir() => return Err(Unreadable::new(path, "only tables can come as a folder")),
            Format::Ns2 => ns2::read(path, settings.seconds_per_unit)?,
            Format::Bonnmotion => bonnmotion::read(path, settings.seconds_per_unit)?,
        };
        Self::of(tracks, settings.metres_per_unit, reading).map_err(|reason| Unreadable::new(path, reason))
    }

    fn of(mut tracks: Vec<RawTrack>, metres_per_unit: f64, mut reading: Reading) -> Result<Self, String> {
        let lasts = |track: &RawTrack| track.stays || track.samples.len() > 1;
        let fleeting = tracks.iter().filter(|track| !lasts(track)).count();
        if tracks.is_empty() {
            return Err("it is empty".into());
        }
        if tracks.len() - fleeting < 2 {
            return Err(format!(
                "it has {}, {fleeting} of them with a single time; a run needs two that last for a while",
                several(tracks.len(), "track")
            ));
        }
        if let Some(first) = tracks.iter().find(|track| !lasts(track)) {
            let (tracks, name) = (several(fleeting, "track"), quoted(&first.name));
            reading
                .warnings
                .push(format!("{tracks} with a single time will never be in the world, such as {name}"));
        }
        let range = |part: fn(&Sample) -> f64| {
            let values = tracks.iter().flat_map(|track| &track.samples).map(part);
            values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)))
        };
        let ((start, end), (left, right), (bottom, top)) =
            (range(|it| it.time), range(|it| it.x), range(|it| it.y));
        let (width, height) = ((right - left) * metres_per_unit, (top - bottom) * metres_per_unit);
        if width.max(height) > Length::MAX.as_metres() {
            return Err(format!(
                "it spans {width:.3e} by {height:.3e} m, and no world is wider than {}; set metres_per_unit",
                Length::MAX
            ));
        }
        if !(0.0..=LONGEST_TRACE_SECONDS).contains(&(end - start)) {
            return Err("it spans over 100 years; set seconds_per_unit, or look for a stray time".into());
        }
        // Seconds since 1970 are only exact to a microsecond.
        let time =
            |seconds: f64| Time::START + Span::from_nanos(((seconds - start) * 1e6 + 0.5) as u64 * 1000);
        let place =
            |x: f64, y: f64| Point::from_metres((x - left) * metres_per_unit, (y - bottom) * metres_per_unit);
        let speeds = Speeds::of(&tracks, metres_per_unit);
        let rows = tracks.iter().map(|track| track.samples.len()).sum();
        reading.facts.extend([
            ("tracks", format!("{}, with {}", tracks.len(), several(rows, "position"))),
            ("time span", format!("{} s", significant(end - start))),
            ("longest gap", format!("{} s between two positions", significant(speeds.longest_leg_seconds))),
            ("extent", format!("{} by {} m", significant(width), significant(height))),
        ]);
        speeds.describe(&mut reading);

        let key = |track: &RawTrack| (time(track.samples[0].time), track.name.len());
        tracks.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.name.cmp(&b.name)));
        let recordings = tracks.into_iter().map(|RawTrack { name, samples, stays }| {
            let waypoints: Vec<_> = samples.iter().map(|it| (time(it.time), place(it.x, it.y))).collect();
            let departure = if stays { Time::NEVER } else { waypoints[waypoints.len() - 1].0 };
            Recording { name, waypoints, departure }
        });
        let (extent, last_waypoint) = (place(right, top), time(end));
        Ok(Self { recordings: recordings.collect(), extent, last_waypoint, top_speed: speeds.top, reading })
    }

    pub fn tracks(&self) -> u32 {
        self.recordings.len() as u32
    }

    pub fn waypoints(&self) -> usize {
        self.recordings.iter().map(|recording| recording.waypoints.len()).sum()
    }
}
