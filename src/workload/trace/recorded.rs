//! A whole trace, from the raw tracks of any format.

use std::path::Path;

use super::raw::{Found, RawTrack, range};
use super::settings::{Format, TraceSettings};
use super::{formats, speeds};
use crate::geometry::Point;
use crate::input::{Reading, Unreadable, quoted};
use crate::units::{Length, Span, Speed, Time};
use crate::words::{several, significant};

const LONGEST_TRACE_SECONDS: f64 = 100.0 * 365.0 * 86_400.0;

/// One visit of a peer, from the trace's first moment and from the corner of its extent.
pub(super) struct Stay {
    pub(super) waypoints: Vec<(Time, Point)>,
    pub(super) departure: Time,
}

impl Stay {
    pub(super) fn arrival(&self) -> Time {
        self.waypoints[0].0
    }
}

pub(super) struct Recording {
    pub(super) name: String,
    /// In order of time, and at least one.
    pub(super) stays: Vec<Stay>,
}

impl Recording {
    pub(super) fn arrival(&self) -> Time {
        self.stays[0].arrival()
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
    /// Whether nodes are in the world before their first orders.
    pub(super) has_waiting_nodes: bool,
    pub reading: Reading,
}

impl Trace {
    pub fn read(settings: &TraceSettings) -> Result<Self, Unreadable> {
        let mut reading = Reading::default();
        let (path, found) = (Path::new(&settings.file), formats::read(settings, &mut reading)?);
        let mut trace = Self::of(found, settings, reading).map_err(|it| Unreadable::new(path, it))?;
        trace.reading.refuse_doubts(path, settings.rules)?;
        Ok(trace)
    }

    fn of(found: Found, settings: &TraceSettings, mut reading: Reading) -> Result<Self, String> {
        let Found { mut tracks, assumed, .. } = found;
        let (metres_per_unit, format) = (settings.metres_per_unit.unwrap_or(1.0), settings.format_of_file());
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
            reading.tell("never there", format!("{tracks} with a single time, such as {name}"));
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
        let rows = tracks.iter().map(|track| track.samples.len()).sum();
        let steps = tracks.iter().flat_map(RawTrack::legs).map(|leg| leg[1].time - leg[0].time);
        let longest_step = significant(steps.fold(0.0, f64::max));
        reading.tell("tracks", format!("{}, with {}", tracks.len(), several(rows, "position")));
        reading.tell("time span", format!("{} s", significant(end - start)));
        reading.tell("longest step", format!("{longest_step} s between two positions"));
        reading.tell("extent", format!("{} by {} m", significant(width), significant(height)));
        let top_speed = speeds::survey(&tracks, assumed, settings, &mut reading);

        let key = |track: &RawTrack| (time(track.samples[0].time), track.name.len());
        tracks.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.name.cmp(&b.name)));
        let recordings = tracks.into_iter().map(|track| {
            let stays = track.stretches().map(|samples| Stay {
                waypoints: samples.iter().map(|it| (time(it.time), place(it.x, it.y))).collect(),
                departure: time(samples[samples.len() - 1].time),
            });
            let mut stays: Vec<Stay> = stays.collect();
            if let Some(last) = stays.last_mut().filter(|_| track.stays) {
                last.departure = Time::NEVER;
            }
            Recording { name: track.name, stays }
        });
        Ok(Self {
            recordings: recordings.collect(),
            extent: place(right, top),
            last_waypoint: time(end),
            top_speed,
            skipped: settings.start.unwrap_or_default(),
            has_waiting_nodes: format == Format::Ns2 && settings.presence.is_none(),
            reading,
        })
    }

    pub fn tracks(&self) -> u32 {
        self.recordings.len() as u32
    }

    pub fn waypoints(&self) -> usize {
        self.recordings.iter().flat_map(|it| &it.stays).map(|stay| stay.waypoints.len()).sum()
    }
}
