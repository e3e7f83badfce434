//! The part of a trace that one run plays.

use std::cmp::Reverse;
use std::sync::Arc;

use super::part::{self, seconds};
use super::recorded::{Recording, Stay, Trace};
use crate::geometry::Point;
use crate::input::quoted;
use crate::invalid::Invalid;
use crate::units::{Length, Speed, Time};
use crate::words::significant;
use crate::workload::Window;
use crate::workload::track::Track;

#[derive(Clone)]
pub(crate) struct Replay {
    pub trace: Arc<Trace>,
    window: Window,
    world: Length,
    /// How many tracks were asked for, and how many of those begin before the run ends.
    wanted: u32,
    playing: u32,
    /// The track whose first stay covers most of the counted window.
    measuring: usize,
}

impl Replay {
    /// Plays the first `peers` tracks to arrive.
    pub fn new(trace: Arc<Trace>, peers: u32, world: Length, window: Window) -> Result<Self, Invalid> {
        let Some(chosen) = trace.recordings.get(..peers as usize) else {
            let reason = format!(
                "the trace has only {} tracks; give at most that, or leave peers out",
                trace.tracks()
            );
            return Err(Invalid::new("peers", reason));
        };
        let (width, height) = trace.extent.as_metres();
        if width.max(height) > world.as_metres() {
            let reason = format!(
                "the trace spans {width} by {height} m and does not fit a world of {world}; raise world.size to {}, or set movement.trace.metres_per_unit",
                width.max(height).ceil()
            );
            return Err(Invalid::new("world.size", reason));
        }
        let playing = chosen.partition_point(|recording| recording.arrival() < window.drained());
        if playing < 2 {
            let reason = format!(
                "the trace's second track begins after {} s, when the run is over; raise duration, or set movement.trace.start or seconds_per_unit",
                seconds(chosen[1].arrival())
            );
            return Err(Invalid::new("duration", reason));
        }
        let measuring = (0..playing).min_by_key(|index| Reverse(chosen[*index].stays[0].counted(window)));
        let (playing, measuring) = (playing as u32, measuring.unwrap_or_default());
        Ok(Self { trace, window, world, wanted: peers, playing, measuring })
    }

    pub fn peers(&self) -> u32 {
        self.playing
    }

    pub fn top_speed(&self) -> Speed {
        self.trace.top_speed
    }

    /// The measuring node has the first slot, and the others follow in their order.
    fn recording(&self, slot: usize) -> &Recording {
        &self.trace.recordings[match slot {
            0 => self.measuring,
            _ => slot - usize::from(slot <= self.measuring),
        }]
    }

    /// A slot's stays from a time on.
    fn stays(&self, slot: usize, from: Time) -> &[Stay] {
        let stays = &self.recording(slot).stays;
        &stays[stays.partition_point(|stay| stay.arrival() < from)..]
    }

    /// When a slot's peer next comes from a time on, and when it goes, if it does within the run.
    pub fn stay(&self, slot: usize, from: Time) -> (Time, Option<Time>) {
        let stay = &self.stays(slot, from)[0];
        (stay.arrival(), Some(stay.departure).filter(|time| *time < self.window.drained()))
    }

    /// When it is back after that stay, if it is within the run.
    pub fn comeback(&self, slot: usize, from: Time) -> Option<Time> {
        self.stays(slot, from).get(1).map(Stay::arrival).filter(|time| *time < self.window.drained())
    }

    /// Of that stay. The trace lies in the middle of the world, so that the edge cuts off as few events as it can.
    pub(in crate::workload) fn track(&self, slot: usize, from: Time) -> Track {
        let (waypoints, extent) = (&self.stays(slot, from)[0].waypoints, self.trace.extent);
        let margin = |extent: i32| (self.world.as_cm() as i32 - extent) / 2;
        let shifted = |point: Point| {
            Point::from_cm(point.x_cm() + margin(extent.x_cm()), point.y_cm() + margin(extent.y_cm()))
        };
        let needed = waypoints.partition_point(|waypoint| waypoint.0 < self.window.drained()) + 1;
        let mut track = Track::starting(waypoints[0].0, shifted(waypoints[0].1));
        for &(time, point) in waypoints.iter().take(needed).skip(1) {
            track.push(time, shifted(point));
        }
        track
    }

    fn playing(&self) -> &[Recording] {
        &self.trace.recordings[..self.playing as usize]
    }

    /// What `check` says of this run's part.
    pub fn summary(&self) -> String {
        let present = significant(part::mean_present(self.playing(), self.window));
        format!("{present} at once on average, measured at track {}", quoted(&self.recording(0).name))
    }

    pub fn warnings(&self) -> Vec<String> {
        let (end, run) = (seconds(self.trace.last_waypoint), seconds(self.window.drained()));
        let latecomers = (self.playing < self.wanted).then(|| {
            format!(
                "only {} of {} tracks begin within the run's {run} s; raise duration to play more of the trace's {end} s, or set movement.trace.start",
                self.playing, self.wanted
            )
        });
        latecomers.into_iter().chain(part::warnings(&self.trace, self.playing(), self.window)).collect()
    }
}
