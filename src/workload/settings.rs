//! The `[world]`, `[events]`, `[positions]`, `[churn]` and `[objects]` tables.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::invalid::Invalid;
use crate::protocol::{MAX_DATAGRAM_BYTES, MIN_PADDED_BYTES};
use crate::units::{Angle, Length, Span, SpanOrOff};

/// In metres a second.
pub(super) const HIGHEST_SPEED: f64 = 1000.0;

/// Each takes 16 bytes, and 24 more while it is read.
pub(crate) const MAX_WAYPOINTS: usize = 20_000_000;
pub(crate) const MAX_NEWCOMERS: f64 = 1e6;
const LOWEST_RATE: f64 = 0.001;

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorldSettings {
    #[default(Length::from_metres(5000.0))]
    pub size: Length,
    pub peers_per_km2: Option<f64>,
    #[default(Length::from_metres(200.0))]
    pub aoi_radius: Length,
    pub aoi_spread_pct: f64,
    #[default(Angle::FULL)]
    pub aoi_angle: Angle,
}

impl WorldSettings {
    pub fn side(&self, peers: u32) -> Length {
        self.peers_per_km2
            .map_or(self.size, |density| Length::from_metres((f64::from(peers) / density).sqrt() * 1000.0))
    }

    pub fn aoi_spread(&self) -> Length {
        Length::from_metres(self.aoi_radius.as_metres() * self.aoi_spread_pct / 100.0)
    }

    pub fn has_cones(&self) -> bool {
        self.aoi_angle < Angle::FULL
    }

    pub fn validate(&self, peers: u32) -> Result<(), Invalid> {
        Invalid::unless_within("world.aoi_angle", self.aoi_angle.as_degrees(), 1.0..=360.0)?;
        Invalid::unless_within("world.aoi_spread_pct", self.aoi_spread_pct, 0.0..=100.0)?;
        if self.aoi_radius == Length::ZERO {
            return Err(Invalid::new(
                "world.aoi_radius",
                "a peer must see something; give at least 0.01 metres",
            ));
        }
        let (side, key) = (
            self.side(peers),
            if self.peers_per_km2.is_some() { "world.peers_per_km2" } else { "world.size" },
        );
        if !(Length::from_metres(1.0)..=Length::MAX).contains(&side) {
            return Err(Invalid::new(
                key,
                format!("the world would be {side} wide; make it 1 m to {}", Length::MAX),
            ));
        }
        Ok(())
    }
}

/// Where a peer's events happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Placement {
    ByAop,
    InAoi,
    AtSender,
    Anywhere,
}

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EventSettings {
    #[default(4.0)]
    pub rate: f64,
    #[default(62)]
    pub bytes: u32,
    #[default(Length::from_metres(100.0))]
    pub aoe_radius: Length,
    #[default(Placement::InAoi)]
    pub placement: Placement,
    #[default(80.0)]
    pub in_aop_pct: f64,
    pub reliable_pct: f64,
    pub aoe_spread_pct: f64,
}

impl EventSettings {
    pub fn aoe_spread(&self) -> Length {
        Length::from_metres(self.aoe_radius.as_metres() * self.aoe_spread_pct / 100.0)
    }

    /// Where there are no events, schemes are told the lowest rate.
    pub fn paced_rate(&self) -> f64 {
        if self.rate == 0.0 { LOWEST_RATE } else { self.rate }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        validate_stream("events", self.paced_rate(), self.bytes)?;
        Invalid::unless_within("events.reliable_pct", self.reliable_pct, 0.0..=100.0)?;
        Invalid::unless_within("events.aoe_spread_pct", self.aoe_spread_pct, 0.0..=100.0)?;
        Invalid::unless_within("events.in_aop_pct", self.in_aop_pct, 0.0..=100.0)
    }
}

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PositionSettings {
    #[default(4.0)]
    pub rate: f64,
    #[default(62)]
    pub bytes: u32,
    pub share: bool,
}

impl PositionSettings {
    pub fn validate(&self) -> Result<(), Invalid> {
        validate_stream("positions", self.rate, self.bytes)
    }
}

fn validate_stream(table: &str, rate: f64, bytes: u32) -> Result<(), Invalid> {
    Invalid::unless_within(&format!("{table}.rate"), rate, LOWEST_RATE..=1000.0)?;
    let key = format!("{table}.bytes");
    if bytes < MIN_PADDED_BYTES {
        let reason = format!(
            "{bytes} bytes cannot hold the IP, UDP and message headers; give at least {MIN_PADDED_BYTES}"
        );
        return Err(Invalid::new(key, reason));
    }
    Invalid::unless_within(&key, bytes, MIN_PADDED_BYTES..=MAX_DATAGRAM_BYTES as u32)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ChurnSettings {
    pub mean_session: SpanOrOff,
    pub crash_pct: f64,
    /// The time that a scheme gets to take in a newcomer, if not the warm-up's.
    pub grace: Option<Span>,
}

impl ChurnSettings {
    /// Refuses a run whose newcomers would not fit in memory: each is a node of its own.
    pub fn limit_sessions(&self, peers: u32, run: Span) -> Result<(), Invalid> {
        let Some(mean) = self.mean_session.0 else { return Ok(()) };
        let newcomers = f64::from(peers) * run.as_secs_f64() / mean.as_secs_f64();
        if newcomers > MAX_NEWCOMERS {
            let reason = format!(
                "about {newcomers:.0} newcomers would join, and the limit is {MAX_NEWCOMERS}; give longer sessions, fewer peers or a shorter duration"
            );
            return Err(Invalid::new("churn.mean_session", reason));
        }
        Ok(())
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("churn.crash_pct", self.crash_pct, 0.0..=100.0)?;
        Invalid::unless_within(
            "churn.grace",
            self.grace.unwrap_or_default(),
            Span::ZERO..=Span::from_secs(24 * 3600),
        )?;
        match self.mean_session.0 {
            Some(session) if session < Span::from_secs(1) => Err(Invalid::new(
                "churn.mean_session",
                format!("{session} is too short; give at least \"1s\", or \"off\""),
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ObjectSettings {
    pub count: u32,
    pub update_rate: f64,
    pub trade_rate: f64,
    /// An owner and its backups have failed together if all crash within this.
    #[default(Span::from_secs(3))]
    pub failure_window: Span,
    /// After the drain, objects and trades get at most this long to come to rest.
    #[default(Span::from_secs(60))]
    pub healing: Span,
}

impl ObjectSettings {
    pub fn are_on(&self) -> bool {
        self.count > 0 || self.update_rate > 0.0 || self.trade_rate > 0.0
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within(
            "objects.failure_window",
            self.failure_window,
            Span::ZERO..=Span::from_secs(60),
        )?;
        Invalid::unless_within("objects.healing", self.healing, Span::ZERO..=Span::from_secs(600))?;
        Invalid::unless_within("objects.count", self.count, 0..=100_000)?;
        Invalid::unless_within("objects.update_rate", self.update_rate, 0.0..=100.0)?;
        Invalid::unless_within("objects.trade_rate", self.trade_rate, 0.0..=100.0)
    }
}
