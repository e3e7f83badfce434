//! The one assessment of a run or a point, from which its status, its notes and every gate's answer follow.
//!
//! `verdicts` finds what gives a status, `harness` what the harness may have done, and `doubts` all else.

mod doubts;
mod finding;
mod harness;
#[cfg(test)]
mod planted_tests;
mod settling;
mod status;
#[cfg(test)]
mod tests;
mod verdicts;

pub(crate) use finding::{BotsCure, Fact, Harm, LateBots, Share, Weight};
pub(crate) use settling::Settling;
pub(crate) use status::{Status, Trust};
pub(crate) use verdicts::MOST_LOSS_PCT;

use self::finding::Finding;
use super::measurements::Measurements;

#[derive(Clone, Debug)]
pub(crate) struct Assessment {
    pub status: Status,
    /// `None` where nothing was measured.
    pub harness: Option<Trust>,
    /// The heaviest first, and of those the one that gave the status.
    pub findings: Vec<Finding>,
}

impl Assessment {
    /// Of runs of which some failed for these reasons, and the others measured this.
    pub fn of(failures: impl IntoIterator<Item = String>, measured: Option<&Measurements>) -> Self {
        let unmeasured = Self { status: Status::Failed, harness: None, findings: Vec::new() };
        let mut assessment = measured.map_or(unmeasured, Measurements::assess);
        let failures =
            Vec::from_iter(failures.into_iter().map(|it| Fact::Failure(it).weighing(Weight::Verdict)));
        if !failures.is_empty() {
            assessment.status = Status::Failed;
            assessment.findings.splice(..0, failures);
        }
        assessment
    }

    /// The finding that gave the status.
    pub fn cause(&self) -> Option<&Fact> {
        let is_of_harness = |fact: &Fact| {
            matches!(fact, Fact::LateHarness { .. } | Fact::LateBots { .. } | Fact::UncertainClocks(_))
        };
        self.facts().find(|fact| match self.status {
            Status::HarnessLimited => is_of_harness(fact),
            status => fact.status() == Some(status),
        })
    }

    /// All but those that the harness may have caused, which are laid on no one.
    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.findings.iter().filter(|it| it.weight != Weight::Open).map(|finding| &finding.fact)
    }
}

impl Measurements {
    pub fn assess(&self) -> Assessment {
        let mut findings = self.verdicts();
        let verdict = findings.iter().find(|it| it.weight == Weight::Verdict).and_then(|it| it.fact.status());
        let leaves_it_open = verdict.is_none() && !findings.is_empty();
        let is_behind = self.is_late() || self.has_many_drops() || leaves_it_open;
        let harness = if is_behind || self.has_uncertain_clocks() { Trust::Limited } else { Trust::Sound };
        let status =
            verdict.unwrap_or(if harness == Trust::Limited { Status::HarnessLimited } else { Status::Ok });

        let doubts = self.doubts(status, &findings);
        let limit = self.limit_of_harness(leaves_it_open).filter(|_| is_behind);
        findings.extend(limit.map(|fact| fact.weighing(Weight::Warning)));
        findings.extend(doubts.into_iter().chain(self.doubts_of_harness()));
        findings.sort_by_key(|finding| finding.weight);
        Assessment { status, harness: Some(harness), findings }
    }

    #[cfg(test)]
    pub fn status(&self) -> Status {
        self.assess().status
    }
}
