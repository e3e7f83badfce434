//! The lines that a bot program writes.

use std::borrow::Cow;

use serde::Deserialize;

use crate::ids::NodeId;
use crate::keys;
use crate::programs::{Complaint, sighting};
use crate::protocol::Sighting;

pub(crate) enum BotLine {
    Pong { id: u64 },
    Connected { node: NodeId },
    Closed { node: NodeId, reason: String },
    Deliver { node: NodeId, id: u64 },
    Show { node: NodeId, sighting: Sighting },
    Hide { node: NodeId, peer: NodeId },
    Metric { node: NodeId, name: String, value: f64 },
}

const TYPES: [&str; 7] = ["pong", "connected", "closed", "deliver", "show", "hide", "metric"];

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
    x: Option<f64>,
    y: Option<f64>,
    time: Option<f64>,
    name: Option<String>,
    value: Option<f64>,
}

impl Fields<'_> {
    fn into_line(self) -> Result<BotLine, String> {
        let kind = &*self.r#type;
        let lacks = |field: &str| format!("a {kind:?} line needs {field:?}");
        let (node, id) = (|| self.node.ok_or_else(|| lacks("node")), || self.id.ok_or_else(|| lacks("id")));
        let peer = || self.peer.ok_or_else(|| lacks("peer"));

        Ok(match kind {
            "pong" => BotLine::Pong { id: id()? },
            "connected" => BotLine::Connected { node: node()? },
            "closed" => {
                BotLine::Closed { node: node()?, reason: self.reason.unwrap_or("no reason was given".into()) }
            }
            "deliver" => BotLine::Deliver { node: node()?, id: id()? },
            "show" => BotLine::Show {
                node: node()?,
                sighting: sighting(peer()?, [self.x, self.y], self.time).map_err(lacks)?,
            },
            "hide" => BotLine::Hide { node: node()?, peer: peer()? },
            "metric" => BotLine::Metric {
                node: node()?,
                name: self.name.ok_or_else(|| lacks("name"))?,
                value: self.value.ok_or_else(|| lacks("value"))?,
            },
            _ => return Err(keys::unknown("type", kind, TYPES)),
        })
    }
}

impl BotLine {
    pub fn read(line: &[u8]) -> Result<Self, Complaint> {
        let wrong = |reason: String| Complaint {
            what: format!("wrote a wrong line ({reason})"),
            cure: "write one object a line, as docs/targets.md lists them",
        };
        match serde_json::from_slice::<Fields>(line) {
            Ok(fields) => fields.into_line().map_err(wrong),
            Err(error) if error.is_data() => Err(wrong(error.to_string())),
            Err(_) => Err(Complaint {
                what: "printed something that is not JSON".into(),
                cure: "stdout is for the protocol's lines alone, so print all else to stderr",
            }),
        }
    }
}
