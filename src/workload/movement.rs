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

    /// Refuses a run whose tracks would not fit in memory.
    pub fn limit_waypoints(&self, peers: u32, world: Length, run: Span) -> Result<(), Invalid> {
        let room = if self.model == Model::Hotspots { world.min(self.hotspots.radius * 2) } else { world };
        // Two random points of a square or a disc are about half its width apart.
        let legs_per_second = self.top_speed().as_metres_per_second() / (room.as_metres() / 2.0);
        let waypoints = f64::from(peers) * run.as_secs_f64() * legs_per_second;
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
    /// The hotspot that draws each slot's peers, if one does.
    hotspots: Vec<Option<Circle>>,
}

impl<'s> Mover<'s> {
    pub fn new(settings: &'s MovementSettings, world: Length, slots: usize, seed: Seed) -> Self {
        let mut hotspots = vec![None; slots];
        if settings.model == Model::Hotspots {
            let HotspotSettings { count, radius, share_pct, .. } = settings.hotspots;
            // Hotspots keep clear of the edge, so that a crowd has its whole disc.
            let inset = radius.min(Length::from_cm(world.as_cm() / 2));
            let spot = |index| {
                let corner = anywhere(world - inset * 2, &mut seed.stream(Purpose::Hotspots, index));
                let shift = inset.as_cm() as i32;
                Circle::new(Point::from_cm(corner.x_cm() + shift, corner.y_cm() + shift), radius)
            };
            let crowd = (slots as f64 * share_pct / 100.0).round() as usize;
            for (rank, slot) in
                seed.stream(Purpose::Crowd, 0).permutation(slots).into_iter().take(crowd).enumerate()
            {
                hotspots[slot] = Some(spot(rank % count as usize));
            }
        }
        Self { settings, world, hotspots }
    }

    /// A player who is back starts from where it `left`.
    pub fn track(&self, slot: usize, stay: Range<Time>, left: Option<Point>, rng: &mut Rng) -> Track {
        let HotspotSettings { gathered, gather_at, disperse_at, .. } = self.settings.hotspots;
        let dispersal = disperse_at.0.map_or(Time::NEVER, |after| Time::START + after);
        let hotspot = self.hotspots[slot].filter(|_| stay.start < dispersal);
        let start = left.unwrap_or_else(|| match hotspot {
            Some(disc) if gathered && gather_at.is_none() => within(disc, self.world, rng),
            _ => anywhere(self.world, rng),
        });
        let mut track = Track::starting(stay.start, start);
        if self.settings.top_speed() > Speed::ZERO {
            if let Some(disc) = hotspot {
                let sets_out = Time::START + gather_at.unwrap_or_default();
                self.wander(&mut track, stay.end.min(sets_out), || anywhere(self.world, rng));
                self.wander(&mut track, stay.end.min(dispersal), || within(disc, self.world, rng));
            }
            self.wander(&mut track, stay.end, || anywhere(self.world, rng));
        }
        track
    }

    /// Walks straight from one goal to the next, without pauses, and stops at `until`.
    fn wander(&self, track: &mut Track, until: Time, mut next_goal: impl FnMut() -> Point) {
        while track.end().0 < until {
            let ((now, here), goal) = (track.end(), next_goal());
            let metres = (here.distance_squared(goal) as f64).sqrt() / 100.0;
            let walk =
                Span::from_secs_f64(metres / self.settings.speed.as_metres_per_second()).max(SHORTEST_LEG);
            let mut leg = Track::starting(now, here);
            leg.push(now + walk, goal);
            let stop = until.min(now + walk);
            track.push(stop, leg.position(stop));
        }
    }
}
