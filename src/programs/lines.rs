//! The lines that a program is sent, and the effects that a node program answers with.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toml::Table;

use crate::geometry::{Heading, Point};
use crate::ids::NodeId;
use crate::keys;
use crate::protocol::{Action, Constants, PositionReport, Setup, Sighting, Update};
use crate::random::Rng;
use crate::units::{Angle, Bandwidth, Span, Time, TurnRate};

const PROTOCOL: u32 = 1;
/// JSON's numbers are exact below this.
const SEEDS: u64 = 1 << 53;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Request<'a> {
    Init {
        protocol: u32,
        params: &'a Table,
        constants: WorldConstants,
    },
    Start {
        node: NodeId,
        now: u64,
        seed: u64,
    },
    Join {
        node: NodeId,
        now: u64,
        #[serde(flatten)]
        at: Pose,
        aoi_radius: u32,
        uplink: Option<u64>,
        seed: u64,
    },
    Move {
        node: NodeId,
        now: u64,
        #[serde(flatten)]
        at: Pose,
        /// For bots.
        #[serde(flatten)]
        velocity: Option<Velocity>,
    },
    Publish {
        node: NodeId,
        now: u64,
        update: UpdateLine,
    },
    Leave {
        node: NodeId,
        now: u64,
    },
    Message {
        node: NodeId,
        now: u64,
        from: NodeId,
        body: &'a RawValue,
        updates: Vec<UpdateLine>,
    },
    Timer {
        node: NodeId,
        now: u64,
        tag: &'a RawValue,
        backlog: u64,
        bytes_sent: u64,
    },
    Unreachable {
        node: NodeId,
        now: u64,
        peer: NodeId,
    },
    Connect {
        node: NodeId,
        host: IpAddr,
        port: u16,
        user: Option<&'a str>,
        #[serde(flatten)]
        at: Pose,
    },
    Ping {
        id: u64,
    },
}

impl<'a> Request<'a> {
    pub fn init(params: &'a Table, constants: &Constants) -> Self {
        let constants = WorldConstants {
            peers: constants.peers,
            world_size: constants.world_size.as_cm(),
            max_aoi_radius: constants.max_aoi_radius.as_cm(),
            aoe_radius: constants.aoe_radius.as_cm(),
            top_speed: (constants.top_speed.as_metres_per_second() * 100.0).ceil() as u64,
            event_bytes: constants.event_bytes,
            position_bytes: constants.position_bytes,
            event_period: constants.event_period.as_nanos() / 1000,
            position_period: constants.position_period.as_nanos() / 1000,
            share_positions: constants.share_positions,
            aoi_angle: constants.aoi_angle,
            turn_rate: constants.turn_rate,
        };
        Self::Init { protocol: PROTOCOL, params, constants }
    }

    /// `None` for an action that programs do not get.
    pub fn of_action(action: &Action, setup: &Setup, now: Time, rng: &mut Rng) -> Option<Self> {
        let (node, now) = (setup.id, microseconds(now));
        Some(match action {
            Action::Start => Self::Start { node, now, seed: rng.below(SEEDS) },
            Action::Join(report) => Self::Join {
                node,
                now,
                at: Pose::of(report),
                aoi_radius: setup.aoi_radius.as_cm(),
                uplink: Some(setup.uplink)
                    .filter(|it| *it != Bandwidth::UNLIMITED)
                    .map(Bandwidth::as_bits_per_second),
                seed: rng.below(SEEDS),
            },
            Action::Move(report) => Self::Move { node, now, at: Pose::of(report), velocity: None },
            Action::Publish(update) => Self::Publish { node, now, update: UpdateLine::of(update) },
            Action::Leave => Self::Leave { node, now },
            Action::Object(_) => return None,
        })
    }

    /// The same for a bot. One that comes back joins where its last report had it, and may date that position by `now`.
    pub fn of_bots_action(action: &Action, setup: &Setup, now: Time, rng: &mut Rng) -> Option<Self> {
        Self::of_action(
            action,
            setup,
            if let Action::Join(report) = action { report.time() } else { now },
            rng,
        )
    }

    /// It changes only a move.
    pub fn moving_at(mut self, given: Velocity) -> Self {
        if let Self::Move { velocity, .. } = &mut self {
            *velocity = Some(given);
        }
        self
    }
}

/// In centimetres a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Velocity {
    pub vx: i32,
    pub vy: i32,
}

impl Velocity {
    pub fn between(from: PositionReport, to: PositionReport) -> Self {
        let seconds = (to.time() - from.time()).max(Span::from_millis(1)).as_secs_f64();
        let along = |cm: fn(Point) -> i32| {
            (f64::from(cm(to.position()) - cm(from.position())) / seconds).round() as i32
        };
        Self { vx: along(Point::x_cm), vy: along(Point::y_cm) }
    }
}

/// In centimetres, microseconds and degrees.
#[derive(Serialize)]
pub(crate) struct WorldConstants {
    peers: u32,
    world_size: u32,
    max_aoi_radius: u32,
    aoe_radius: u32,
    top_speed: u64,
    event_bytes: u32,
    position_bytes: u32,
    event_period: u64,
    position_period: u64,
    share_positions: bool,
    aoi_angle: Angle,
    turn_rate: TurnRate,
}

#[derive(Serialize)]
pub(crate) struct Pose {
    x: i32,
    y: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    heading: Option<Heading>,
}

impl Pose {
    pub fn of(report: &PositionReport) -> Self {
        Self { x: report.position().x_cm(), y: report.position().y_cm(), heading: report.heading() }
    }
}

#[derive(Serialize)]
pub(crate) struct UpdateLine {
    pub id: u64,
    source: NodeId,
    x: i32,
    y: i32,
    radius: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    reliable: bool,
}

impl UpdateLine {
    pub fn of(update: &Update) -> Self {
        let effect = update.effect();
        Self {
            id: update.id().update_id(),
            source: update.source(),
            x: effect.centre.x_cm(),
            y: effect.centre.y_cm(),
            radius: effect.radius.as_cm(),
            reliable: update.is_reliable(),
        }
    }
}

pub(crate) fn microseconds(time: Time) -> u64 {
    time.since_start().as_nanos() / 1000
}

/// From the fields of a `show`. An error is the one that is missing.
pub(crate) fn sighting(
    peer: NodeId,
    [x, y]: [Option<f64>; 2],
    micros: Option<f64>,
) -> Result<Sighting, &'static str> {
    let position = Point::from_cm(x.ok_or("x")?.round() as i32, y.ok_or("y")?.round() as i32);
    Ok(Sighting {
        peer,
        position,
        time: micros.map(|micros| Time::START + Span::from_secs_f64(micros / 1e6)),
    })
}

pub(super) enum Effect {
    Send { to: Vec<NodeId>, body: Box<RawValue>, updates: Vec<u64>, reliable: bool, bytes: usize },
    Timer { after: Span, tag: Box<RawValue> },
    Deliver { id: u64 },
    Show(Sighting),
    Hide { peer: NodeId },
    Metric { name: String, value: f64 },
    Links { peers: Vec<NodeId> },
    Charge { time: Span },
}

const EFFECTS: [&str; 8] = ["send", "timer", "deliver", "show", "hide", "metric", "links", "charge"];

/// The fields of all effects together, since serde cannot keep raw JSON inside a tagged enum.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an effect, which is an object with a \"type\"")]
struct Fields {
    r#type: String,
    to: Option<Vec<NodeId>>,
    body: Option<Box<RawValue>>,
    updates: Option<Vec<u64>>,
    reliable: Option<bool>,
    bytes: Option<u32>,
    after: Option<f64>,
    tag: Option<Box<RawValue>>,
    id: Option<u64>,
    peer: Option<NodeId>,
    peers: Option<Vec<NodeId>>,
    x: Option<f64>,
    y: Option<f64>,
    time: Option<f64>,
    name: Option<String>,
    value: Option<f64>,
}

impl Fields {
    fn into_effect(self) -> Result<Effect, String> {
        let kind = self.r#type.as_str();
        let lacks = |field: &str| format!("a {kind:?} effect needs {field:?}");
        let span = |micros: Option<f64>, field| match micros.ok_or_else(|| lacks(field))? {
            micros @ 0.0.. => Ok(Span::from_nanos((micros * 1e3).round() as u64)),
            micros => Err(format!("{field:?} is {micros}, and no time can be negative")),
        };
        let peer = || self.peer.ok_or_else(|| lacks("peer"));
        Ok(match kind {
            "send" => Effect::Send {
                to: self.to.ok_or_else(|| lacks("to"))?,
                bytes: self.bytes.map_or(self.body.as_ref().map_or(0, |it| it.get().len()), |it| it as usize),
                body: self.body.unwrap_or_default(),
                updates: self.updates.unwrap_or_default(),
                reliable: self.reliable.unwrap_or(false),
            },
            "timer" => Effect::Timer { after: span(self.after, "after")?, tag: self.tag.unwrap_or_default() },
            "deliver" => Effect::Deliver { id: self.id.ok_or_else(|| lacks("id"))? },
            "show" => Effect::Show(sighting(peer()?, [self.x, self.y], self.time).map_err(lacks)?),
            "hide" => Effect::Hide { peer: peer()? },
            "metric" => Effect::Metric {
                name: self.name.ok_or_else(|| lacks("name"))?,
                value: self.value.ok_or_else(|| lacks("value"))?,
            },
            "links" => Effect::Links { peers: self.peers.ok_or_else(|| lacks("peers"))? },
            "charge" => Effect::Charge { time: span(self.time, "time")? },
            _ => return Err(keys::unknown("effect", kind, EFFECTS)),
        })
    }
}

/// What is wrong with an answer, and its likely cure.
pub(crate) struct Complaint {
    pub what: String,
    pub cure: &'static str,
}

pub(super) fn read_effects(line: &[u8]) -> Result<Vec<Effect>, Complaint> {
    const SEE_THE_MANUAL: &str =
        "answer each line with one array of effects, [] for none, as docs/programs.md lists them";
    let all: Vec<Fields> = serde_json::from_slice(line).map_err(|error| match error.is_data() {
        true => Complaint { what: format!("gave a wrong answer: {error}"), cure: SEE_THE_MANUAL },
        false => Complaint {
            what: format!("printed something that is not JSON: {error}"),
            cure: "stdout is for answers alone, each on one line, so print all else to stderr",
        },
    })?;
    let wrong = |reason| Complaint { what: format!("gave a wrong answer: {reason}"), cure: SEE_THE_MANUAL };
    all.into_iter().map(|fields| fields.into_effect().map_err(wrong)).collect()
}
