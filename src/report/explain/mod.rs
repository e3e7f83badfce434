//! What went wrong at each point, from the evidence of its worst run.

mod map;
mod tables;

use std::path::Path;

use anyhow::Result;

pub(super) use self::tables::{CAUSES, PEERS};
use super::capacity::telling_points;
use super::draw::Figure;
use super::gate::{Gate, Outcome};
use super::results::{Results, Run, Summary};
use crate::measure::{Clue, Fact, Measurements, Status};
use crate::store::{file_stem_for, read_details, write_atomically};

/// The columns by which a run is worse than another, where no clue tells.
const FLAWS: [&str; 3] = ["missed_pct", "unseen_pct", "ghost_pct"];

pub(crate) struct Explanation<'r> {
    pub point: &'r Summary,
    /// `None` where none finished.
    pub(super) run: Option<(&'r Run, &'r Measurements)>,
    /// Of that run, the worst first.
    pub(super) clues: Vec<Clue<'r>>,
    /// The requirements that it fails.
    pub(super) unmet: Vec<String>,
    /// Of its worst clue, and of all its flaws.
    harm_pct: [f64; 2],
}

impl<'r> Explanation<'r> {
    pub fn of(point: &'r Summary, gate: &Gate) -> Self {
        let breaches = gate.breaches(point).into_iter().filter(|it| it.obstacle.outcome() == Outcome::NotMet);
        let unmet = Vec::from_iter(breaches.filter_map(|it| Some(it.requirement?.to_string())));
        let of_run = |run: &'r Run| {
            let measured = run.record.measurements.as_ref()?;
            let (harms, clues): (Vec<f64>, _) = measured.clues().into_iter().unzip();
            let flaws = FLAWS.iter().filter_map(|column| run.number(column)).sum();
            Some(Self {
                point,
                run: Some((run, measured)),
                clues,
                unmet: unmet.clone(),
                harm_pct: [harms.first().copied().unwrap_or(-1.0), flaws],
            })
        };
        let worst =
            point.runs.iter().filter_map(of_run).reduce(|a, b| if b.harm_pct > a.harm_pct { b } else { a });
        worst.unwrap_or(Self { point, run: None, clues: Vec::new(), unmet, harm_pct: [-1.0, 0.0] })
    }

    /// The worst first: those that fail their gate, then by status and by harm. Of a search, only the probes that decided it.
    pub fn all_of(results: &'r Results) -> Vec<Self> {
        let gate = Gate::of(results);
        let mut all = Vec::from_iter(telling_points(results).into_iter().map(|point| Self::of(point, &gate)));
        all.sort_by(|a, b| b.harm_pct.partial_cmp(&a.harm_pct).unwrap_or(std::cmp::Ordering::Equal));
        all.sort_by_cached_key(|it| {
            (gate.outcome(it.point) != Outcome::NotMet, it.point.status().min(Status::HarnessLimited))
        });
        all
    }

    /// Whether it fails a requirement, or anything is wrong that the modelled world does not explain.
    pub(super) fn has_a_fault(&self) -> bool {
        self.point.status() < Status::HarnessLimited
            || !self.clues.is_empty()
            || !self.unmet.is_empty()
            || self.mix_ups().next().is_some()
    }

    pub(super) fn mix_ups(&self) -> impl Iterator<Item = &Fact> {
        self.point.assessment.findings.iter().map(|it| &it.fact).filter(|it| it.is_a_mix_up())
    }

    pub(super) fn has_something_to_tell(&self) -> bool {
        self.has_a_fault() || self.point.positive("missed").is_some()
    }

    /// `None` for a run that has no details.
    pub(super) fn map(&self, folder: &Path, results: &Results) -> Option<Figure> {
        let record = &self.run?.0.record;
        Some(map::figure(self.point, record.repeat, &read_details(folder, &results.manifest, record).ok()?))
    }
}

/// Writes the two tables, and the map of the worst `chosen` point that has one. Returns their names, and what they lack.
pub(crate) fn save(folder: &Path, results: &Results, chosen: &Results) -> Result<(Vec<String>, Vec<String>)> {
    tables::causes(results).write_csv(&folder.join(CAUSES))?;
    let lacks = tables::write_peers(folder, results)?;
    let mut files = vec![CAUSES.to_owned(), PEERS.to_owned()];
    if let Some(map) = Explanation::all_of(chosen).iter().find_map(|it| it.map(folder, results)) {
        let name = format!("{}-misses.png", file_stem_for(&results.manifest.name));
        write_atomically(&folder.join(&name), &map.draw().png()?)?;
        files.push(name);
    }
    Ok((files, lacks))
}
