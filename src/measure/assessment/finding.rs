//! What an assessment can find, each with its figures. `report/wording` has their words.

use super::status::Status;
use crate::measure::health::HostLoad;
use crate::measure::load::{Overload, Resource};
use crate::measure::target::{Incidents, SilentInstance, SlowInstance};
use crate::measure::unexplained::{BlindPeers, Flaw};
use crate::units::{Span, Time};

/// The heaviest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// A fault of what was tested.
    Verdict,
    /// It would be one, but the harness may have caused it.
    Open,
    Warning,
    /// It only spells out what the status or the settings say.
    Detail,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub weight: Weight,
    pub fact: Fact,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub part: u64,
    pub whole: u64,
}

impl Share {
    pub fn is_over_pct(self, percent: u64) -> bool {
        self.part * 100 > self.whole * percent
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Fact {
    Failure(String),
    Crash {
        at: Span,
        how: String,
    },
    AllClosed {
        at: Time,
        reason: String,
    },

    Overload(Overload),
    Refusals(Incidents),
    Disconnects(Incidents),
    Stall {
        at: Span,
    },
    Pause([Time; 2]),
    SilentInstance(SilentInstance),
    /// The mean delays early and late in the window.
    Growth([Span; 2]),
    Holds {
        longest: Span,
        during: Option<[Time; 2]>,
    },
    Shedding {
        dropped: Share,
        cpu_pct: f64,
    },

    NoRecipients,
    NothingShown,
    /// For a real server, with whether it sent anything at all.
    NothingArrived {
        server_sent: Option<bool>,
    },
    /// Beyond what the modelled world explains.
    Loss(Flaw, Share),
    /// Every event, though peers were shown.
    LostAll,
    Blind(BlindPeers),
    /// So many peers got nothing, or reached no one, after the last fault.
    NeverBack(u64),
    NeverNormal,
    InFaults(Share),

    Unfinished(Share),
    CutOff(Share),
    JustJoined(Share),
    /// Too few for a verdict.
    FewUnexplained(Share),
    /// Of a record that has no causes.
    MissedUnknown(Share),
    /// Unseen peers or ghosts, whatever explains them.
    SightFlaw(Flaw, Share),
    Postdated(Share),
    OpeningBacklog(Span),
    LongWaits(Share),
    BurstDrops(u64),
    OverdrawnUplinks(u64),
    Unlinked(Share),
    SelfReported {
        metric: String,
        value: f64,
        warning: String,
    },
    /// A scraped metric that had no value in any second.
    NeverScraped {
        metric: String,
        reason: String,
    },
    GrowingMemory {
        mb_per_min: f64,
        during: [Time; 2],
    },
    Harm(Harm),
    Imbalance {
        money: u64,
        goods: u64,
    },
    TradesUnderWay(u64),
    Setbacks {
        aborted_trades: Option<Share>,
        unapplied_updates: Option<Share>,
    },
    Duplicates(Share),
    NagleStep,
    ServerElsewhere,
    /// Most of the unseen peers were shown, but in the wrong place.
    Misplaced,
    /// Most of the ghosts had an id that no peer ever had.
    Strangers,
    /// Positions were shown with times in another unit.
    Misdated,
    /// The server has moved the bots from where their inputs led by most of what those asked for.
    Overruled {
        m_per_s: f64,
    },
    /// Bots say where the server has put them, and it has no authority.
    UnheededFixes,
    SlowInstance(SlowInstance),
    CrowdedHost {
        cpu_pct: f64,
    },
    DrawnServerSites(Vec<String>),

    LateHarness {
        added: Span,
        p99_ms: Option<f64>,
        longest: Span,
        kernel_drops: u64,
        worst_host: Option<HostLoad>,
    },
    LateBots {
        sign: LateBots,
        cpu_pct: Option<f64>,
        cure: BotsCure,
        leaves_it_open: bool,
    },
    CappedBuffer {
        host: String,
        bytes: u64,
    },
    LostDatagrams(u64),
    UncertainClocks(Span),
    NegativeDelays(u64),
    /// Each percentile's column, without and with the harness's lateness.
    MovedTail {
        moved: Vec<(&'static str, [f64; 2])>,
        steal_pct: Option<f64>,
    },
}

/// What the state checker counts as harm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Harm {
    /// In the order of [`Harm::COLUMNS`].
    pub counts: [u64; 4],
    pub may_be_under_way: bool,
    pub is_all_with_backups: bool,
    /// Of the objects lost.
    pub lost_in_restarts: u64,
}

impl Harm {
    pub const COLUMNS: [&str; 4] = ["double_owned", "objects_lost", "trades_torn", "trades_in_doubt"];
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LateBots {
    Overflowed { datagrams: u64 },
    LeftUnread,
    Added { mean: Span, longest: Span },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BotsCure {
    /// They were waiting, not working.
    Unblock,
    OwnHost {
        cpu_pct: f64,
    },
    MoreProcesses,
}

impl Fact {
    /// Whether it tells of a wrong unit, id or setting, from which all else may follow.
    pub fn is_a_mix_up(&self) -> bool {
        matches!(
            self,
            Self::Misplaced | Self::Strangers | Self::Misdated | Self::UnheededFixes | Self::Overruled { .. }
        )
    }

    /// The one that it gives a point, if any.
    pub fn status(&self) -> Option<Status> {
        Some(match self {
            Self::Failure(_) => Status::Failed,
            Self::Crash { .. } | Self::AllClosed { .. } => Status::Crashed,
            Self::Overload(Overload { resource: Resource::Uplink, .. }) => Status::SaturatedUplink,
            Self::Overload(Overload { resource: Resource::Downlink, .. }) => Status::SaturatedDownlink,
            Self::Overload(Overload { resource: Resource::PeerProcessor, .. }) => Status::SaturatedPeer,
            Self::Overload(_)
            | Self::Refusals(_)
            | Self::Disconnects(_)
            | Self::Stall { .. }
            | Self::Pause(_)
            | Self::SilentInstance(_)
            | Self::Growth(_)
            | Self::Holds { .. }
            | Self::Shedding { .. } => Status::SaturatedServer,
            Self::NoRecipients | Self::NothingShown | Self::NothingArrived { .. } => Status::NoData,
            Self::Loss(..) | Self::LostAll | Self::Blind(_) | Self::NeverBack(_) => Status::Lossy,
            _ => return None,
        })
    }

    /// The flaw, where it is a loss that a limit can allow for.
    pub fn loss(&self) -> Option<Flaw> {
        match self {
            Self::Loss(flaw, _) => Some(*flaw),
            Self::LostAll => Some(Flaw::Missed),
            _ => None,
        }
    }

    pub(super) fn weighing(self, weight: Weight) -> Finding {
        Finding { weight, fact: self }
    }

    pub(super) fn verdict_unless(self, may_be_the_harnesss: bool) -> Finding {
        self.weighing(if may_be_the_harnesss { Weight::Open } else { Weight::Verdict })
    }
}
