//! The tables of the three schemes.

use serde::{Deserialize, Serialize};

use crate::Span;

/// How a peer learns that its members have moved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum MemberUpdates {
    /// The paper: the server forwards each changed position.
    EachMove,
    /// Positions come only with the member list, once a refresh.
    Batched,
    /// Peers send their own.
    Direct,
}

/// What the uplink must have room for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Budget {
    /// The paper: a copy of each event for each member.
    Events,
    /// Keep-alives and the lists' acknowledgements too.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Members {
    /// The paper: as many as the budget allows, however far away.
    Affordable,
    /// Of those, only the ones that can see an event in the peer's AoI.
    Needed,
}

/// The paper's scheme: the AoP holds as many of the nearest peers as the uplink can serve.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Aop {
    /// How often the server runs Algorithm 1 for each peer.
    pub(super) refresh: Span,
    pub(super) member_updates: MemberUpdates,
    pub(super) budget: Budget,
    pub(super) members: Members,
    /// For how long the server gathers what it has for a peer.
    pub(super) bucket: Span,
}

impl Default for Aop {
    fn default() -> Self {
        Self {
            refresh: Span::from_secs(1),
            member_updates: MemberUpdates::EachMove,
            budget: Budget::Events,
            members: Members::Affordable,
            bucket: Span::ZERO,
        }
    }
}

/// A fully connected overlay: the AoP holds everyone.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PeerToPeer {
    refresh: Span,
    member_updates: MemberUpdates,
}

impl Default for PeerToPeer {
    fn default() -> Self {
        Self { refresh: Aop::default().refresh, member_updates: MemberUpdates::Direct }
    }
}

impl From<PeerToPeer> for Aop {
    fn from(PeerToPeer { refresh, member_updates }: PeerToPeer) -> Self {
        Self { refresh, member_updates, ..Self::default() }
    }
}

/// Client/server: the AoP holds no one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientServer {
    bucket: Span,
}

impl From<ClientServer> for Aop {
    fn from(ClientServer { bucket }: ClientServer) -> Self {
        Self { bucket, ..Self::default() }
    }
}
