//! The verdict on what was tested, and the trust in the harness that tested it.

use derive_more::Display;

/// The worst news comes first. A sweep looks for saturation, and so a loss is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display(rename_all = "kebab-case")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[display(rename_all = "lowercase")]
pub(crate) enum Trust {
    Sound,
    Limited,
}
