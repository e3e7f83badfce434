//! The verdict on what was tested, and the trust in the harness that tested it.

use std::fmt;

/// The worst news comes first. A sweep looks for saturation, and so a loss is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Failed,
    Crashed,
    Lossy,
    SaturatedServer,
    SaturatedUplink,
    SaturatedDownlink,
    SaturatedPeer,
    NoData,
    HarnessLimited,
    Ok,
}

impl Status {
    pub fn is_saturated(self) -> bool {
        matches!(
            self,
            Self::SaturatedServer | Self::SaturatedUplink | Self::SaturatedDownlink | Self::SaturatedPeer
        )
    }

    /// Whether its delays are only lower bounds, and more load would be worse.
    pub fn gave_out(self) -> bool {
        self.is_saturated() || self == Self::Crashed
    }

    /// Whether its delays are steady, and its own.
    pub fn kept_up(self) -> bool {
        matches!(self, Self::Ok | Self::Lossy)
    }

    /// Whether it says anything of what was tested.
    pub fn is_a_result(self) -> bool {
        self.kept_up() || self.gave_out()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Lossy => "lossy",
            Self::SaturatedServer => "saturated-server",
            Self::SaturatedUplink => "saturated-uplink",
            Self::SaturatedDownlink => "saturated-downlink",
            Self::SaturatedPeer => "saturated-peer",
            Self::NoData => "no-data",
            Self::HarnessLimited => "harness-limited",
            Self::Ok => "ok",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    Sound,
    Limited,
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Sound { "sound" } else { "limited" })
    }
}
