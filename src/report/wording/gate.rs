//! Why a point does not pass a gate.

use super::voice::Voice;
use crate::measure::Flaw;
use crate::report::columns::{self, BACK_TO_NORMAL};
use crate::report::gate::{Breach, Gate, Obstacle, Outcome};
use crate::report::results::{Results, Summary};
use crate::words::{counted, percentage, rounded};

impl Obstacle {
    /// A clause about this point. `column` is the one that was to be judged.
    pub(in crate::report) fn in_words(self, point: &Summary, column: &str) -> String {
        let it = if point.phase.is_some() { "that phase" } else { "it" };
        match self {
            Self::Status(status) => format!("{it} is {status}"),
            Self::UnlimitedLoss(flaw) => {
                let column = flaw.columns()[0];
                format!("{it} is lossy, and nothing limits its {column} of {}", point.figure(column))
            }
            Self::OpenVerdict(status) => format!("the harness was too late to tell whether it is {status}"),
            Self::NotMeasured
                if columns::find(column).is_some_and(|it| it.is_live_only) && !point.is_live() =>
            {
                "that was not measured, which takes --engine live".into()
            }
            Self::NotMeasured if column == BACK_TO_NORMAL => {
                "that was not measured, which takes [[faults]]".into()
            }
            Self::NotMeasured if columns::is_delay(column) && point.number("missed_pct") == Some(100.0) => {
                format!("{it} has no delay, since no update arrived")
            }
            Self::NotMeasured => "that was not measured".into(),
            Self::NeverNormal => "it never was back to normal before the run ended".into(),
            Self::Beyond(value) => format!("it has {value}"),
            Self::Unfinished { value, may_be_the_harnesss } => format!(
                "what arrived has {value}, but {} unfinished when the run ended, and could change that; {}",
                match point.number("unfinished") {
                    Some(count) => counted(count, "delivery was", "deliveries were"),
                    None => "its misses may have been".into(),
                },
                if may_be_the_harnesss { "the harness was late" } else { "raise drain" }
            ),
            Self::ByHarness { value, without }
                if point.reading(column).is_some_and(|it| it.clock_error > 0.0) =>
            {
                format!("it has {} to {value}, by clocks that are too uncertain to tell", rounded(without))
            }
            Self::ByHarness { value, without } => {
                format!(
                    "it has {value}, and {} without what the harness's own lateness may have added",
                    rounded(without)
                )
            }
        }
    }
}

impl Voice {
    /// What follows the point's name.
    pub(in crate::report) fn breach(
        self,
        point: &Summary,
        &Breach { requirement, obstacle }: &Breach,
    ) -> String {
        let verb = if obstacle.outcome() == Outcome::NotMet { "does not" } else { "may or may not" };
        match requirement {
            Some(it) => {
                format!(
                    "{verb} meet {}: {}",
                    self.requirement(it),
                    obstacle.in_words(it.subject(point), &it.column)
                )
            }
            None => format!("{verb} pass: {}", obstacle.in_words(point, "")),
        }
    }

    /// A sentence for each requirement that a point of a sweep does not pass, with the obstacle.
    pub fn breaches(self, results: &Results) -> Vec<(Obstacle, String)> {
        let gate = Gate::of(results);
        let mut sentences = Vec::new();
        for point in results.summaries.iter().filter(|_| !gate.requirements.is_empty()) {
            let sentence =
                |it: &Breach| (it.obstacle, format!("{} {}", self.point(point), self.breach(point, it)));
            sentences.extend(gate.breaches(point).iter().map(sentence));
        }
        sentences
    }

    /// A sentence for each point that passes on what arrived, where the modelled world keeps much from arriving.
    pub fn hollow_passes(self, results: &Results) -> Vec<String> {
        let gate = Gate::of(results);
        let sentence = |point: &Summary, (flaw, share): (Flaw, f64)| {
            let (share, column) = (percentage(share), point.heading(flaw.columns()[0]));
            let lack = match flaw {
                Flaw::Missed => format!("only in what arrived: it misses {share} of its deliveries"),
                _ => format!("only in the peers that it shows: {share} are unseen"),
            };
            format!(
                "{} passes {lack}{}. To limit that, also require '{column} < 1' or the like",
                self.point(point),
                point.during()
            )
        };
        let mut sentences = Vec::new();
        for point in &results.summaries {
            for subject in gate.subjects(point) {
                sentences
                    .extend(gate.unlimited_flaws(point, subject).into_iter().map(|it| sentence(subject, it)));
            }
        }
        sentences
    }
}
