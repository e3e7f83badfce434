//! The tables of the three schemes.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::schemes::directory::Search;
use crate::{Length, Span};

const ZONE: Length = Length::from_cm(100_000);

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

/// Who runs the server's part of the protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Coordination {
    #[default]
    Server,
    /// Elected peers, each for a zone.
    Superpeers,
}

/// The paper's scheme: the AoP holds as many of the nearest peers as the uplink can serve.
#[derive(Clone, Copy, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Aop {
    /// How often the server runs Algorithm 1 for each peer.
    #[default(Span::from_secs(1))]
    pub(super) refresh: Span,
    #[default(MemberUpdates::EachMove)]
    pub(super) member_updates: MemberUpdates,
    #[default(Budget::Events)]
    pub(super) budget: Budget,
    #[default(Members::Affordable)]
    pub(super) members: Members,
    /// For how long the server gathers what it has for a peer.
    pub(super) bucket: Span,
    pub(super) search: Search,
    pub(super) coordinator: Coordination,
    /// The side of a superpeer's zone.
    #[default(ZONE)]
    pub(super) zone: Length,
}

/// A fully connected overlay: the AoP holds everyone.
#[derive(Clone, Copy, SmartDefault, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PeerToPeer {
    #[default(Aop::default().refresh)]
    refresh: Span,
    #[default(MemberUpdates::Direct)]
    member_updates: MemberUpdates,
}

impl From<PeerToPeer> for Aop {
    fn from(PeerToPeer { refresh, member_updates }: PeerToPeer) -> Self {
        Self { refresh, member_updates, ..Self::default() }
    }
}

/// Client/server: the AoP holds no one.
#[derive(Clone, Copy, SmartDefault, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientServer {
    bucket: Span,
    coordinator: Coordination,
    #[default(ZONE)]
    zone: Length,
}

impl From<ClientServer> for Aop {
    fn from(ClientServer { bucket, coordinator, zone }: ClientServer) -> Self {
        Self { bucket, coordinator, zone, ..Self::default() }
    }
}
