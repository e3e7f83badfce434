//! A whole trace, from the raw tracks of any format.

use std::path::Path;

use super::raw::{RawTrack, range};
use super::settings::{Format, TraceSettings};
use super::speeds::Speeds;
use super::{degrees, formats};
use crate::geometry::Point;
use crate::input::{Reading, Unreadable, quoted};
use crate::units::{Length, Span, Speed, Time};
use crate::words::{several, significant};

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
    /// What `start` has left out.
    pub(super) skipped: Span,
    /// The median time between two positions, where the format samples them.
    pub(super) usual_step: Option<Span>,
    /// Whether nodes are in the world before their first orders.
    pub(super) has_waiting_nodes: bool,
    pub reading: Reading,
}

impl Trace {
    pub fn read(settings: &TraceSettings) -> Result<Self, Unreadable> {
        let mut reading = Reading::default();
        let (tracks, is_projected) = formats::read(settings, &mut reading)?;
        let may_be_degrees =
            !is_projected && settings.coordinates.is_none() && degrees::could_be_degrees(&tracks);
        Self::of(tracks, settings, may_be_degrees, reading)
            .map_err(|it| Unreadable::new(Path::new(&settings.file), it))
    }

    fn of(
        mut tracks: Vec<RawTrack>,
        settings: &TraceSettings,
        may_be_degrees: bool,
        mut reading: Reading,
    ) -> Result<Self, String> {
        let (metres_per_unit, format) = (settings.metres_per_unit.get(), settings.format_of_file());
        let lasts = |track: &RawTrack| track.stays || track.samples.len() > 1;
        let fleeting = tracks.iter().filter(|track| !lasts(track)).count();
        if tracks.is_empty() {
            return Err("it is empty".into());
        }
        if tracks.len() - fleeting < 2 {
            let columns = reading.facts.iter().find(|fact| fact.0 == "columns");
            let columns = columns.map(|it| {
                format!(". It was read with {}; if that is wrong, set movement.trace.columns", it.1)
            });
            return Err(format!(
                "it has {}, {fleeting} of them with a single time; a run needs two that last for a while{}",
                several(tracks.len(), "track"),
                columns.unwrap_or_default()
            ));
        }
        if let Some(first) = tracks.iter().find(|track| !lasts(track)) {
            let (tracks, name) = (several(fleeting, "track"), quoted(&first.name));
            reading
                .warnings
                .push(format!("{tracks} with a single time will never be in the world, such as {name}"));
        }
        let ((start, end), (left, right), (bottom, top)) =
            (range(&tracks, |it| it.time), range(&tracks, |it| it.x), range(&tracks, |it| it.y));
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
        speeds.describe(may_be_degrees, &mut reading);
        let is_sampled = matches!(format, Format::Table | Format::SumoFcd);
        let usual_step = is_sampled.then(|| median_step(&tracks));

        let key = |track: &RawTrack| (time(track.samples[0].time), track.name.len());
        tracks.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.name.cmp(&b.name)));
        let recordings = tracks.into_iter().map(|RawTrack { name, samples, stays }| {
            let waypoints: Vec<_> = samples.iter().map(|it| (time(it.time), place(it.x, it.y))).collect();
            let departure = if stays { Time::NEVER } else { waypoints[waypoints.len() - 1].0 };
            Recording { name, waypoints, departure }
        });
        let (extent, last_waypoint) = (place(right, top), time(end));
        Ok(Self {
            recordings: recordings.collect(),
            extent,
            last_waypoint,
            top_speed: speeds.top,
            skipped: settings.start.unwrap_or_default(),
            usual_step,
            has_waiting_nodes: format == Format::Ns2 && settings.presence.is_none(),
            reading,
        })
    }

    pub fn tracks(&self) -> u32 {
        self.recordings.len() as u32
    }

    pub fn waypoints(&self) -> usize {
        self.recordings.iter().map(|recording| recording.waypoints.len()).sum()
    }
}

/// Of each track's middle step, which is enough and needs no copy of them all.
fn median_step(tracks: &[RawTrack]) -> Span {
    let middle = |track: &RawTrack| {
        track
            .samples
            .windows(2)
            .nth(track.samples.len() / 2 - usize::from(track.samples.len() == 2))
            .map(|leg| leg[1].time - leg[0].time)
    };
    let mut steps: Vec<f64> = tracks.iter().filter_map(middle).collect();
    steps.sort_by(f64::total_cmp);
    Span::from_secs_f64(steps.get(steps.len() / 2).copied().unwrap_or_default())
}
