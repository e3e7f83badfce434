//! What a reader of some results must be told, beside their tables.

use super::finding::fact;
use super::voice::Voice;
use crate::measure::{Fact, Weight};
use crate::report::results::Results;
use crate::words::several;

/// A busy machine moves the tail of nearly every live point, so no more of those are named.
const MOST_MOVED_TAILS: usize = 3;

impl Voice {
    /// Doubts about the experiment, damaged records, and each point's findings that its status does not spell out.
    pub fn warnings(self, results: &Results) -> Vec<String> {
        let mut warnings = [&results.manifest.warnings[..], &results.left_out, &results.lacking].concat();
        let mut moved_tails = Vec::new();
        for point in &results.summaries {
            let titled = |text: &str| format!("{}: {text}", self.point(point));
            let is_told = |weight| matches!(weight, Weight::Verdict | Weight::Warning);
            for finding in point.assessment.findings.iter().filter(|it| is_told(it.weight)) {
                match &finding.fact {
                    Fact::Overload(overload) if overload.passing().is_none() => {}
                    found @ Fact::MovedTail { .. } => moved_tails.push(titled(&fact(found))),
                    found => warnings.push(titled(&fact(found))),
                }
            }
            if point.has_objects() && point.pooled.as_ref().is_some_and(|pooled| pooled.state.is_none()) {
                warnings.push(titled("it keeps no objects, so [objects] costs it nothing"));
            }
        }
        if moved_tails.len() > MOST_MOVED_TAILS {
            let points = several(moved_tails.len(), "point");
            moved_tails = vec![format!(
                "at {points} the harness's own lateness raised a percentile by over a tenth: see the columns note, harness_p99_ms and steal_pct"
            )];
        }
        [warnings, moved_tails].concat()
    }
}
