//! The one place where a run's or a point's status is decided.

#[cfg(test)]
mod tests;

use std::fmt;

use super::load::Resource;
use super::measurements::Measurements;
use super::target::Symptom;
use crate::units::Span;

/// Bots that are this late may be the cause of a far longer delay, since what they have not read holds up the rest.
const LONGEST_BOT_LAG: Span = Span::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Failed,
    HarnessLimited,
    SaturatedServer,
    SaturatedUplink,
    SaturatedDownlink,
    SaturatedPeer,
    NoData,
    Ok,
}

impl Status {
    pub fn is_saturated(self) -> bool {
        matches!(
            self,
            Self::SaturatedServer | Self::SaturatedUplink | Self::SaturatedDownlink | Self::SaturatedPeer
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failed => "failed",
            Self::HarnessLimited => "harness-limited",
            Self::SaturatedServer => "saturated-server",
            Self::SaturatedUplink => "saturated-uplink",
            Self::SaturatedDownlink => "saturated-downlink",
            Self::SaturatedPeer => "saturated-peer",
            Self::NoData => "no-data",
            Self::Ok => "ok",
        })
    }
}

/// Whether the harness has moved a delay: by over a tenth, and by more than its timers can resolve.
pub(crate) fn is_moved(delay: Span, added: Span) -> bool {
    added > delay / 10 && added > Span::from_nanos(500_000)
}

impl Measurements {
    pub fn status(&self) -> Status {
        let symptoms = self.symptoms();
        match self.load.overloads.first().map(|overload| overload.resource) {
            // It could not keep up on an idle machine either, and it starves the harness.
            Some(Resource::ServerProcessor) => Status::SaturatedServer,
            _ if matches!(symptoms[..], [Symptom::Crash { .. }]) => Status::SaturatedServer,
            _ if self.is_late() || self.has_many_drops() => Status::HarnessLimited,
            // Brokers cut off a client that reads too slowly.
            Some(Resource::Downlink) => Status::SaturatedDownlink,
            _ if !symptoms.iter().all(Symptom::may_be_the_uplinks) => Status::SaturatedServer,
            Some(Resource::ServerQueue | Resource::ServerUplink) => Status::SaturatedServer,
            Some(Resource::Uplink) => Status::SaturatedUplink,
            Some(Resource::PeerProcessor) => Status::SaturatedPeer,
            None if !symptoms.is_empty() => Status::SaturatedServer,
            None if self.deliveries.reported().count() == 0 && !self.has_sightings() => Status::NoData,
            None => Status::Ok,
        }
    }

    /// The signs that a real server gave out.
    pub fn symptoms(&self) -> Vec<Symptom<'_>> {
        let mut all = self.target.as_ref().map(|it| it.symptoms(&self.deliveries)).unwrap_or_default();
        // An uplink can hold updates up without being saturated.
        all.retain(|it| !matches!(it, Symptom::Backlog(_)) || self.load.long_waits == 0);
        all
    }

    fn are_bots_behind(&self) -> bool {
        let both = self.target.as_ref().zip(self.health.as_ref());
        both.is_some_and(|(target, health)| {
            target.bots_left_unread || health.lateness_per_hop() > LONGEST_BOT_LAG
        })
    }

    /// What the harness added to a delivery, on average. Where no delivery tells, its datagrams' lag does.
    pub fn mean_lateness(&self) -> Option<Span> {
        let (health, reported) = (self.health.as_ref()?, self.deliveries.reported());
        let by_datagram = || {
            Span::from_secs_f64(health.lateness_per_hop().as_secs_f64() * reported.hops_mean().unwrap_or(1.0))
        };
        Some(
            reported.lateness.as_ref().and_then(|lateness| lateness.added.mean()).unwrap_or_else(by_datagram),
        )
    }

    /// Whether the harness has moved the mean delay.
    pub fn is_late(&self) -> bool {
        // Where nothing arrived, only a harness that is far behind can be the reason.
        let age = || self.ages.as_ref()?.all.mean();
        let delay = || self.deliveries.mean().or_else(age).unwrap_or(self.load.window);
        self.mean_lateness().is_some_and(|lateness| is_moved(delay(), lateness)) || self.are_bots_behind()
    }

    pub fn has_many_drops(&self) -> bool {
        self.health.as_ref().is_some_and(|it| it.kernel_drops.unwrap_or(0) * 1000 > self.load.datagrams)
    }
}
