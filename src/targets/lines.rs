//! The lines that a bot program writes.

use std::borrow::Cow;

use serde::Deserialize;

use super::bot::Statement;
use crate::geometry::Point;
use crate::ids::{EventId, NodeId};
use crate::keys;
use crate::programs::{Complaint, sighting};

pub(crate) enum BotLine {
    Pong(u64),
    Statement(NodeId, Statement),
}

const TYPES: [&str; 9] =
    ["pong", "connected", "closed", "deliver", "show", "snapshot", "hide", "at", "metric"];
/// The arithmetic on whole centimetres holds up to here, which is 10,000 km.
const FARTHEST_CM: f64 = 1e9;

/// The fields of all lines together, which serde reads faster than a tagged enum.
#[derive(Deserialize)]
#[serde(expecting = "an object with a \"type\"")]
struct Fields<'l> {
    #[serde(borrow)]
    r#type: Cow<'l, str>,
    node: Option<NodeId>,
    id: Option<u64>,
    reason: Option<String>,
    peer: Option<NodeId>,
    #[serde(default)]
    peers: Vec<Shown>,
    x: Option<f64>,
    y: Option<f64>,
    time: Option<f64>,
    name: Option<String>,
    value: Option<f64>,
}

#[derive(Deserialize)]
#[serde(expecting = "[peer, x, y] or [peer, x, y, time]")]
struct Shown {
    peer: NodeId,
    x: f64,
    y: f64,
    #[serde(default)]
    time: Option<f64>,
}

/// From the arguments of an `at`.
pub(super) fn own_position(x: f64, y: f64) -> Result<Point, String> {
    let is_near = x.abs() <= FARTHEST_CM && y.abs() <= FARTHEST_CM;
    is_near
        .then(|| Point::from_cm(x.round() as i32, y.round() as i32))
        .ok_or_else(|| format!("({x}, {y}) is over 10,000 km from the world; give centimetres"))
}

/// From the id of a `deliver`, in a run with so many nodes.
pub(super) fn published(id: u64, nodes: usize) -> Result<EventId, Complaint> {
    EventId::of_update(id, nodes).ok_or_else(|| Complaint {
        what: "delivered an update that no one has published".into(),
        cure: "pass the id of the update in `publish` on unchanged; it needs 53 bits",
    })
}

fn wrong(reason: String) -> Complaint {
    Complaint {
        what: format!("wrote a wrong line ({reason})"),
        cure: "write one object a line, as docs/bots.md lists them",
    }
}

impl Fields<'_> {
    fn into_line(self, nodes: usize) -> Result<BotLine, Complaint> {
        let kind = &*self.r#type;
        let lacks = |field: &str| wrong(format!("a {kind:?} line needs {field:?}"));
        let (id, peer) = (|| self.id.ok_or_else(|| lacks("id")), || self.peer.ok_or_else(|| lacks("peer")));
        let statement = match kind {
            "pong" => return Ok(BotLine::Pong(id()?)),
            "connected" => Statement::Connected,
            "closed" => Statement::Closed(self.reason.unwrap_or("no reason was given".into())),
            "deliver" => Statement::Deliver(published(id()?, nodes)?),
            "show" => {
                let only = sighting(peer()?, [self.x, self.y], self.time).map_err(lacks)?;
                Statement::Show { sightings: vec![only], is_snapshot: false }
            }
            "snapshot" => {
                let all =
                    self.peers.iter().flat_map(|it| sighting(it.peer, [Some(it.x), Some(it.y)], it.time));
                Statement::Show { sightings: all.collect(), is_snapshot: true }
            }
            "hide" => Statement::Hide(peer()?),
            "at" => Statement::At(
                own_position(self.x.ok_or_else(|| lacks("x"))?, self.y.ok_or_else(|| lacks("y"))?)
                    .map_err(wrong)?,
            ),
            "metric" => Statement::Metric(
                self.name.ok_or_else(|| lacks("name"))?,
                self.value.ok_or_else(|| lacks("value"))?,
            ),
            _ => return Err(wrong(keys::unknown("type", kind, TYPES))),
        };
        Ok(BotLine::Statement(self.node.ok_or_else(|| lacks("node"))?, statement))
    }
}

impl BotLine {
    /// In a run with so many nodes.
    pub fn read(line: &[u8], nodes: usize) -> Result<Self, Complaint> {
        match serde_json::from_slice::<Fields>(line) {
            Ok(fields) => fields.into_line(nodes),
            Err(error) if error.is_data() => Err(wrong(error.to_string())),
            Err(_) => Err(Complaint {
                what: "printed something that is not JSON".into(),
                cure: "stdout is for the protocol's lines alone, so print all else to stderr",
            }),
        }
    }
}
