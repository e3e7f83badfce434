//! What went wrong at a point, as the console, summary.md and the page all tell it.

use itertools::Itertools;

use super::clue::Teller;
use super::finding::fact;
use super::voice::Voice;
use crate::measure::{Clue, Common, Fact, Flaw, Measurements, Pair, Ranking, Status, Symptom, Weight};
use crate::report::explain::Explanation;
use crate::report::results::Results;
use crate::words::{listed, percentage, several};

/// These keep it to a screenful.
const MOST_POINTS: usize = 3;
const MOST_CLUES: usize = 4;
const FLAWS: [(&str, &str); 4] = [
    ("missed_pct", "of the deliveries missed"),
    ("newcomer_missed_pct", "of newcomers' deliveries missed"),
    ("unseen_pct", "of the neighbours unseen"),
    ("ghost_pct", "ghosts"),
];

/// A point's part.
pub(crate) struct Passage {
    pub heading: String,
    pub lines: Vec<String>,
}

impl std::fmt::Display for Passage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut lines =
            [&self.heading].into_iter().chain(&self.lines).map(|it| it.replace(char::is_control, " "));
        writeln!(f, "{}", lines.join("\n  "))
    }
}

/// All points together.
pub(crate) struct Account<'r> {
    /// Where nothing is wrong, that.
    pub opening: Option<String>,
    pub told: Vec<(Explanation<'r>, Passage)>,
    pub closing: Vec<String>,
}

impl Account<'_> {
    /// `more` gives any further line for a point.
    pub fn text(&self, more: impl Fn(&Explanation) -> Option<String>) -> String {
        let told = self.told.iter().map(|(it, passage)| {
            format!("{passage}{}", more(it).map(|it| format!("  {it}\n")).unwrap_or_default())
        });
        let line = |sentence: &String| format!("{sentence}\n");
        self.opening.iter().map(line).chain(told).chain(self.closing.iter().map(line)).join("\n")
    }
}

impl Voice {
    pub fn account(self, results: &Results) -> Account<'_> {
        let all = Explanation::all_of(results);
        let is_sound = !all.iter().any(Explanation::has_a_fault);
        let warning = all.iter().find_map(|Explanation { point, .. }| {
            let warning = point.assessment.findings.iter().find(|it| it.weight == Weight::Warning)?;
            Some(format!("But {} has a warning: {}.", self.point(point), fact(&warning.fact)))
        });
        let mut told = Vec::from_iter(all.into_iter().filter(Explanation::has_something_to_tell));
        let opening = is_sound.then(|| match (told.is_empty(), warning) {
            (true, None) => "Nothing is wrong: no delivery was missed, and no player, place or moment stands out.".into(),
            (true, Some(warning)) => format!("No delivery was missed, and no player, place or moment stands out. {warning}"),
            (false, warning) => {
                let warning = warning.map(|it| it + " ").unwrap_or_default();
                format!("Nothing is wrong that stands out from chance. {warning}These deliveries were missed all the same.")
            }
        });
        let mut closing = Vec::new();
        if told.len() > MOST_POINTS {
            let more = several(told.split_off(MOST_POINTS).len(), "more point");
            closing.push(format!(
                "There is something to tell of {more}; `explain --where KEY=VALUE` chooses among them."
            ));
        }
        let is_old = |it: &&crate::store::Record| it.measurements.is_some() && !it.has_evidence();
        if let old @ 1.. = results.records().filter(is_old).count() {
            closing.push(format!(
                "An earlier version of peerbench made {} of this folder, and kept no evidence. So there are no patterns, spells, stalls or map, no \
                 worst players unless deliveries were recorded, and no causes beyond lost and unfinished. Run its experiment.toml again for those.",
                several(old, "run")
            ));
        }
        let with_passage = |it| {
            let passage = self.passage(&it);
            (it, passage)
        };
        Account { opening, told: told.into_iter().map(with_passage).collect(), closing }
    }

    pub fn passage(self, explanation: &Explanation) -> Passage {
        let Explanation { point, run, clues, unmet, .. } = explanation;
        let verdicts =
            point.assessment.findings.iter().filter(|it| it.weight == Weight::Verdict).map(|it| &it.fact);
        // The heading has the losses, and a pattern says more of a blind peer.
        let (blind, verdicts): (Vec<_>, Vec<_>) =
            verdicts.filter(|it| !matches!(it, Fact::Loss(..))).partition(|it| matches!(it, Fact::Blind(_)));
        let mut lines = Vec::from_iter(
            explanation.mix_ups().chain(verdicts.into_iter().take(MOST_CLUES)).map(|it| sentence(&fact(it))),
        );
        let heading = match point.status() {
            status @ (Status::Ok | Status::HarnessLimited) if !unmet.is_empty() => {
                format!("{} is {status} but fails {}", self.point(point), listed(unmet))
            }
            status => format!("{} is {status}", self.point(point)),
        };
        let Some((run, measured)) = run else { return Passage { heading: heading + ".", lines } };

        let teller = Teller { is_target: point.is_target(), started: run.record.started };
        lines.extend(clues.iter().take(MOST_CLUES).map(|clue| teller.clue(clue)));
        let mut conditions =
            clues.iter().flat_map(|clue| clue.common(Symptom::Missed).chain(clue.common(Symptom::Unseen)));
        if !conditions.any(|common| matches!(common, Common::Peers { .. })) {
            lines.extend(blind.into_iter().map(|it| sentence(&fact(it))));
        }
        lines.extend(teller.causes(&measured.causes()));
        if clues.is_empty() && measured.evidence.is_some() {
            let is_explained = Flaw::ALL.iter().all(|flaw| measured.unexplained.of(*flaw).all == 0);
            lines.push(match is_explained && measured.deliveries.missed() > 0 {
                true => "The modelled world explains these misses.".into(),
                false => "No player, place, direction, distance or moment stands out from chance.".into(),
            });
        }
        lines.extend(worst_peers(teller, measured));
        let flaws = FLAWS.iter().filter_map(|(column, words)| {
            Some(format!("{} {words}", percentage(run.number(column).filter(|share| *share > 0.0)?)))
        });
        let flaws = match (listed(flaws), point.runs.len()) {
            (flaws, 1) if flaws.is_empty() => flaws,
            (flaws, 1) => format!(", with {flaws}"),
            (flaws, _) if flaws.is_empty() => format!(". This is of repeat {}", run.record.repeat),
            (flaws, _) => format!(". Its worst repeat, {}, has {flaws}", run.record.repeat),
        };
        Passage { heading: format!("{heading}{flaws}."), lines }
    }
}

impl Explanation<'_> {
    /// The repeat, and a delivery in it that shows its worst clue or else its first miss.
    pub fn example(&self) -> Option<(u32, Pair)> {
        let (run, measured) = self.run?;
        let of_clues = self.clues.iter().find_map(|clue| match clue {
            Clue::Pattern(pattern) => pattern.example,
            Clue::Duplicates(_, first) => *first,
            _ => None,
        });
        Some((run.record.repeat, of_clues.or(measured.evidence.as_ref()?.first_miss)?))
    }
}

fn sentence(clause: &str) -> String {
    clause.chars().take(1).flat_map(char::to_uppercase).chain(clause.chars().skip(1)).chain(['.']).collect()
}

fn worst_peers(teller: Teller, measured: &Measurements) -> Option<String> {
    let worst = measured.worst_peers.as_ref()?;
    let part = |(ranking, verb): (&Option<Ranking>, &str)| {
        let ranking = ranking.as_ref().filter(|it| it.worst[0].1 > 0.0)?;
        let peers = ranking.worst.iter().filter(|it| it.1 > 0.0);
        let peers = peers
            .map(|(peer, share)| format!("{} with {}", teller.name(*peer), percentage(*share)))
            .join(", ");
        Some(format!("{verb}: {peers} (median {})", percentage(ranking.median)))
    };
    let parts = [(&worst.missed_pct, "by misses"), (&worst.unseen_pct, "by unseen neighbours")]
        .into_iter()
        .filter_map(part)
        .join("; ");
    (!parts.is_empty()).then(|| format!("Worst players {parts}."))
}

/// The longest time for which a peer of a scheme did not show a neighbour.
pub(crate) fn longest_unseen(measured: &Measurements) -> Option<String> {
    let spell = measured.evidence.as_ref()?.spells.iter().find(|spell| spell.flaw == Flaw::Unseen)?;
    Some(sentence(&Teller { is_target: false, started: None }.spell(spell)))
}
