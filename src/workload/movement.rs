//! The `[movement]` table, and the models that turn it into tracks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::TraceSettings;
use super::sampling::{anywhere, within};
use super::settings::{HIGHEST_SPEED, MAX_WAYPOINTS};
use super::track::Track;
use crate::geometry::{Circle, Point};
use crate::invalid::Invalid;
use crate::random::{Purpose, Rng, Seed};
use crate::units::{Length, Span, SpanOrOff, Speed, Time, TurnRate};

/// Shorter legs are stretched to this.
const SHORTEST_LEG: Span = Span::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Model {
    Static,
    Waypoint,
    Hotspots,
    Trace,
}

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MovementSettings {
    #[default(Model::Static)]
    pub model: Model,
    #[default(Speed::from_metres_per_second(5.0))]
    pub speed: Speed,
    #[default(TurnRate::from_degrees_per_second(90.0))]
    pub turn_rate: TurnRate,
    pub hotspots: HotspotSettings,
    pub trace: Option<TraceSettings>,
}

#[derive(Clone, Debug, PartialEq, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HotspotSettings {
    #[default(1)]
    pub count: u32,
    #[default(Length::from_metres(400.0))]
    pub radius: Length,
    /// The share of the peers that the hotspots draw. The others follow random waypoints.
    #[default(40.0)]
    pub share_pct: f64,
    /// How fast a hotspot travels between random waypoints, with its crowd.
    #[default(Speed::ZERO)]
    pub speed: Speed,
    /// Whether the crowd is there from the start. Walking there takes minutes.
    #[default(true)]
    pub gathered: bool,
    /// When the crowd sets out, counted from the start of the run. Until then it wanders like the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gather_at: Option<Span>,
    /// When the crowd leaves for random waypoints, counted from the start of the run.
    pub disperse_at: SpanOrOff,
}

impl MovementSettings {
    /// A trace has its own.
    pub fn top_speed(&self) -> Speed {
        if matches!(self.model, Model::Waypoint | Model::Hotspots) { self.speed } else { Speed::ZERO }
    }

    /// How often a hotspot turns. Refuses one that cannot travel as it should.
    fn turns_per_second(&self, world: Length) -> Result<f64, Invalid> {
        let HotspotSettings { speed, radius, .. } = self.hotspots;
        if self.model != Model::Hotspots || speed == Speed::ZERO {
            return Ok(0.0);
        }
        let (pace, walk) = (speed.as_metres_per_second(), self.speed.as_metres_per_second());
        let room = world.as_metres() - radius.as_metres() * 2.0;
        let reason = if pace >= walk {
            format!(
                "a crowd that walks at {walk} m/s cannot keep up with {pace} m/s; give less than movement.speed"
            )
        } else if room < 1.0 {
            format!(
                "a hotspot of radius {radius} has no room to travel in a world {world} wide; give a smaller radius or a larger world"
            )
        } else {
            return Ok(pace / (room / 2.0));
        };
        Err(Invalid::new("movement.hotspots.speed", reason))
    }

    /// Refuses a run whose tracks would not fit in memory.
    pub fn limit_waypoints(&self, peers: u32, world: Length, run: Span) -> Result<(), Invalid> {
        let room = if self.model == Model::Hotspots { world.min(self.hotspots.radius * 2) } else { world };
        // Two random points of a square or a disc are about half its width apart.
        let legs_per_second = self.top_speed().as_metres_per_second() / (room.as_metres() / 2.0);
        let waypoints =
            f64::from(peers) * run.as_secs_f64() * (legs_per_second + self.turns_per_second(world)?);
        if waypoints > MAX_WAYPOINTS as f64 {
            let reason = format!(
                "the peers would pass about {waypoints:.0} waypoints, and the limit is {MAX_WAYPOINTS}; lower the speed, peers or duration, or give them more room"
            );
            return Err(Invalid::new("movement.speed", reason));
        }
        Ok(())
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("movement.speed", self.speed.as_metres_per_second(), 0.0..=HIGHEST_SPEED)?;
        Invalid::unless_within("movement.turn_rate", self.turn_rate.as_degrees_per_second(), 0.0..=3600.0)?;
        let pace = self.hotspots.speed.as_metres_per_second();
        Invalid::unless_within("movement.hotspots.speed", pace, 0.0..=HIGHEST_SPEED)?;
        Invalid::unless_within("movement.hotspots.count", self.hotspots.count, 1..=10_000)?;
        Invalid::unless_within(
            "movement.hotspots.radius",
            self.hotspots.radius.as_metres(),
            1.0..=Length::MAX.as_metres(),
        )?;
        if let Some((gathers, disperses)) = self.hotspots.gather_at.zip(self.hotspots.disperse_at.0)
            && gathers >= disperses
        {
            let reason = format!(
                "the crowd would set out at {gathers}, when disperse_at has let it go; give an earlier time"
            );
            return Err(Invalid::new("movement.hotspots.gather_at", reason));
        }
        Invalid::unless_within("movement.hotspots.share_pct", self.hotspots.share_pct, 0.0..=100.0)
    }
}

/// Makes the tracks of one run.
pub(super) struct Mover<'s> {
    settings: &'s MovementSettings,
    world: Length,
    /// The way of each hotspot's centre.
    centres: Vec<Track>,
    /// The hotspot that draws each slot's peers, if one does.
    hotspots: Vec<Option<usize>>,
}

impl<'s> Mover<'s> {
    /// No peer stays beyond `end`.
    pub fn new(settings: &'s MovementSettings, world: Length, slots: usize, end: Time, seed: Seed) -> Self {
        let (mut centres, mut hotspots) = (Vec::new(), vec![None; slots]);
        if settings.model == Model::Hotspots {
            let HotspotSettings { count, radius, share_pct, speed, .. } = settings.hotspots;
            // Hotspots keep clear of the edge, so that a crowd has its whole disc.
            let inset = radius.min(Length::from_cm(world.as_cm() / 2));
            let way = |index| {
                let (mut rng, shift) = (seed.stream(Purpose::Hotspots, index), inset.as_cm() as i32);
                let mut spot = || {
                    let corner = anywhere(world - inset * 2, &mut rng);
                    Point::from_cm(corner.x_cm() + shift, corner.y_cm() + shift)
                };
                let mut way = Track::starting(Time::START, spot());
                if speed > Speed::ZERO {
                    wander(&mut way, speed, end, spot);
                }
                way
            };
            let crowd = (slots as f64 * share_pct / 100.0).round() as usize;
            centres = (0..crowd.min(count as usize)).map(way).collect();
            for (rank, slot) in
                seed.stream(Purpose::Crowd, 0).permutation(slots).into_iter().take(crowd).enumerate()
            {
                hotspots[slot] = Some(rank % count as usize);
            }
        }
        Self { settings, world, centres, hotspots }
    }

    /// A player who is back starts from where it `left`.
    pub fn track(&self, slot: usize, stay: Range<Time>, left: Option<Point>, rng: &mut Rng) -> Track {
        let HotspotSettings { gathered, gather_at, disperse_at, .. } = self.settings.hotspots;
        let dispersal = disperse_at.0.map_or(Time::NEVER, |after| Time::START + after);
        let hotspot = self.hotspots[slot].filter(|_| stay.start < dispersal).map(|it| &self.centres[it]);
        let start = left.unwrap_or_else(|| match hotspot {
            Some(centre) if gathered && gather_at.is_none() => self.in_hotspot(centre, stay.start, rng),
            _ => anywhere(self.world, rng),
        });
        let (mut track, speed) = (Track::starting(stay.start, start), self.settings.top_speed());
        if speed > Speed::ZERO {
            if let Some(centre) = hotspot {
                let (sets_out, leaves) =
                    (Time::START + gather_at.unwrap_or_default(), stay.end.min(dispersal));
                wander(&mut track, speed, stay.end.min(sets_out), || anywhere(self.world, rng));
                if centre.moves() {
                    self.follow(&mut track, centre, leaves, rng);
                } else {
                    wander(&mut track, speed, leaves, || self.in_hotspot(centre, stay.start, rng));
                }
            }
            wander(&mut track, speed, stay.end, || anywhere(self.world, rng));
        }
        track
    }

    fn in_hotspot(&self, centre: &Track, time: Time, rng: &mut Rng) -> Point {
        within(Circle::new(centre.position(time), self.settings.hotspots.radius), self.world, rng)
    }

    /// Walks to one point of a travelling hotspot after another, each time to where the point will be on arrival.
    /// It picks anew when the hotspot turns, and so never leaves the disc once it is inside.
    fn follow(&self, track: &mut Track, centre: &Track, until: Time, rng: &mut Rng) {
        let (speed, side) = (self.settings.speed.as_metres_per_second(), self.world.as_metres());
        let between = |from: Point, to: Point| {
            Point::from_cm(to.x_cm() - from.x_cm(), to.y_cm() - from.y_cm()).as_metres()
        };
        while track.end().0 < until {
            let (now, here) = track.end();
            let (turns, corner) = centre.next_waypoint(now);
            let (ahead, straight) = (between(centre.position(now), corner), (turns - now).as_secs_f64());
            let drift = (ahead.0 / straight, ahead.1 / straight);
            let gap = between(here, self.in_hotspot(centre, now, rng));
            // The walk takes the time t at which |gap + drift t| = speed t. Rounding can make the drift too fast.
            let spare = (speed * speed - drift.0 * drift.0 - drift.1 * drift.1).max(1e-6);
            let (along, squared) = (gap.0 * drift.0 + gap.1 * drift.1, gap.0 * gap.0 + gap.1 * gap.1);
            let walk = (along + (along * along + spare * squared).sqrt()) / spare;
            let walk = walk.max(SHORTEST_LEG.as_secs_f64());
            let stop = until.min(now + Span::from_secs_f64(walk.min(straight)).max(SHORTEST_LEG));
            let velocity = (gap.0 / walk + drift.0, gap.1 / walk + drift.1);
            let pace = (velocity.0 * velocity.0 + velocity.1 * velocity.1).sqrt();
            let seconds = (stop - now).as_secs_f64() * (speed / pace).min(1.0);
            let reach = |from: f64, velocity: f64| (from + velocity * seconds).clamp(0.0, side);
            let (x, y) = here.as_metres();
            track.push(stop, Point::from_metres(reach(x, velocity.0), reach(y, velocity.1)));
        }
    }
}

/// Walks straight from one goal to the next, without pauses, and stops at `until`.
fn wander(track: &mut Track, speed: Speed, until: Time, mut next_goal: impl FnMut() -> Point) {
    while track.end().0 < until {
        let ((now, here), goal) = (track.end(), next_goal());
        let metres = (here.distance_squared(goal) as f64).sqrt() / 100.0;
        let walk = Span::from_secs_f64(metres / speed.as_metres_per_second()).max(SHORTEST_LEG);
        let mut leg = Track::starting(now, here);
        leg.push(now + walk, goal);
        let stop = until.min(now + walk);
        track.push(stop, leg.position(stop));
    }
}
