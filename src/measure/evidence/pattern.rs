//! What the misses, the unseen peers or the slow deliveries of a run have in common.

use serde::{Deserialize, Serialize};

use crate::geometry::Point;
use crate::ids::NodeId;
use crate::measure::groups::Grouping;
use crate::measure::owed::Pair;
use crate::units::{Length, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pattern {
    pub symptom: Symptom,
    /// One condition, or two that hold together.
    pub common: Vec<Common>,
    /// Of the cases with the symptom, those that have this in common.
    pub share_pct: f64,
    /// The symptom's rate among what has this in common, and among the rest.
    pub rates_pct: [f64; 2],
    /// Its cases, of all deliveries or sightings.
    pub harm_pct: f64,
    /// The least and the greatest from the receiver to the subject.
    pub distances: [Length; 2],
    /// The median of its cases.
    pub delay: Span,
    /// Its first.
    pub example: Option<Pair>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Symptom {
    /// These two are of what the modelled world does not explain, newcomers included.
    Missed,
    Unseen,
    /// `usual` is the median of the other deliveries.
    Slow {
        over: Span,
        usual: Span,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    Receiver,
    Sender,
}

impl Role {
    pub(super) const BOTH: [Self; 2] = [Self::Receiver, Self::Sender];
}

/// The subject is the event, or the peer that is to be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Common {
    /// In order. A stored one has only the first of its `count`.
    Peers {
        role: Role,
        peers: Vec<NodeId>,
        count: usize,
    },
    Group {
        role: Role,
        by: Grouping,
        name: String,
    },
    /// The sender has another instance than the receiver.
    OtherInstance,
    /// The sender's role stands for the subject.
    Place {
        role: Role,
        corners: [Point; 2],
    },
    /// On a grid from the world's corner, the subject is in another cell than the receiver: so many on in x and in y,
    /// where that is given.
    Cell {
        side: Length,
        steps: [Option<i32>; 2],
    },
    /// Both bounds included.
    Range {
        measure: Measure,
        bounds: [i64; 2],
    },
    /// This one of the two joined later.
    Latecomer(Role),
    Reliable(bool),
}

/// Lengths are in centimetres, and times in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Measure {
    /// The subject's distance, in hundredths of a percent of the farthest that it could be.
    Reach,
    Distance,
    /// From the receiver to the sender.
    Separation,
    /// From the receiver to the subject, from the x axis towards the y axis, in the full turn that begins there.
    Direction {
        from_degrees: i64,
    },
    Audience,
    Time,
    /// The time within each period, where those begin `offset` early.
    Beat {
        period: Span,
        offset: Span,
    },
    SinceJoin(Role),
    JoinTime(Role),
    Id(Role),
    /// As `Reach`, from where the receiver joined.
    FirstReach,
}
