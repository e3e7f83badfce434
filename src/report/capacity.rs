//! What a capacity search found, worked out from its stored probes.

use super::gate::{Breach, Gate, Obstacle, Outcome};
use super::naming::name_by;
use super::probe::Lesson;
use super::results::{FEWEST_DELIVERIES, Results, Summary};
use super::tables::varied_columns;
use crate::measure::{Flaw, Settling, Status};

/// The harness leaves an answer open where it keeps the range wider than this.
const WIDEST_DECIDED_RANGE: f64 = 1.1;

/// One scheme's result, or one combination's where more is swept.
pub(crate) struct Capacity<'r> {
    pub label: String,
    /// In order of peers.
    pub probes: &'r [Summary],
    /// The largest probe that met every requirement.
    pub best: Option<&'r Summary>,
    /// The probe after it, or the smallest that measured anything where none met them.
    pub limit: Option<&'r Summary>,
    /// The largest size that clearly holds, and one less than the smallest that clearly does not.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub limited_by: String,
    pub outcome: Outcome,
    /// Whether the scheme is known to fail at the next size.
    pub(super) is_exact: bool,
    /// Whether a simulated server could carry any load.
    pub(super) has_free_server: bool,
}

/// What a count alone would hide, of the size that passed or of the next.
pub(super) enum Doubt<'g> {
    Misses,
    FewDeliveries(f64),
    OverdrawnUplinks,
    Settling(Settling),
    /// It failed through the way it was measured.
    Unproven(Breach<'g>),
}

fn is_unproven(breach: &Breach) -> bool {
    matches!(breach.obstacle, Obstacle::Unfinished { .. }) || breach.obstacle.outcome() == Outcome::Undecided
}

impl<'r> Capacity<'r> {
    fn of(results: &Results, gate: &Gate, columns: &[&str], probes: &'r [Summary]) -> Self {
        let lessons: Vec<Lesson> = probes.iter().map(|probe| Lesson::of(gate, probe)).collect();
        let size = |place: usize| probes[place].number("peers");
        let best = probes.iter().rposition(|probe| gate.is_met_by(probe));
        let first_telling = || lessons.iter().position(|it| *it != Lesson::Empty).unwrap_or(0);
        let next = best.map_or_else(first_telling, |best| best + 1);
        let low =
            best.map(|_| lessons.iter().rposition(|it| *it == Lesson::Holds).and_then(size).unwrap_or(0.0));
        let first_failure = (next..probes.len()).find(|place| lessons[*place] == Lesson::Fails);
        let high = best.and(first_failure).and_then(size).map(|peers| peers - 1.0);

        let (peers, limit) = (best.and_then(size), probes.get(next));
        let breaches = limit.map(|next| gate.breaches(next)).unwrap_or_default();
        let limited_by = match breaches.first().map(|it| (it.obstacle, it.requirement)) {
            Some((obstacle, _)) if obstacle.outcome() == Outcome::Undecided => {
                Status::HarnessLimited.to_string()
            }
            Some((Obstacle::Status(status), _)) => status.to_string(),
            Some((Obstacle::UnlimitedLoss(_), _) | (_, None)) => Status::Lossy.to_string(),
            Some((_, Some(requirement))) => requirement.to_string(),
            None if peers >= results.manifest.capacity_ceiling.map(f64::from) => "max-peers".into(),
            None => "end of the search".into(),
        };
        let is_narrow = high.zip(peers).is_some_and(|(high, peers)| high <= peers * WIDEST_DECIDED_RANGE);
        let outcome = match limit.map(|next| gate.outcome(next)) {
            Some(Outcome::Undecided) if !is_narrow => Outcome::Undecided,
            _ if best.is_none() => Outcome::NotMet,
            _ => Outcome::Met,
        };
        let is_the_limit = |next: &Summary| {
            next.status() != Status::Failed && next.settling().is_none() && !breaches.iter().all(is_unproven)
        };
        let best = best.map(|best| &probes[best]);
        let is_free = |best: &Summary| {
            best.number("server_busy_pct") == Some(0.0)
                && best.point.setting("server.uplink").is_none_or(|uplink| uplink == "unlimited")
        };
        Self {
            is_exact: results.manifest.finished.is_some() && limit.is_some_and(is_the_limit),
            has_free_server: results.manifest.is_simulated() && best.is_some_and(is_free),
            label: name_by(&probes[0], columns.iter().copied()),
            probes,
            best,
            limit,
            low,
            high,
            limited_by,
            outcome,
        }
    }

    pub fn peers(&self) -> Option<f64> {
        self.best?.number("peers")
    }

    /// Whether the largest size that was tried passed.
    pub(super) fn is_at_ceiling(&self) -> bool {
        self.best.is_some() && self.limit.is_none()
    }

    /// Each with its probe, or the phase of that which it is about.
    pub(super) fn doubts<'g>(&self, gate: &'g Gate) -> Vec<(&'r Summary, Doubt<'g>)> {
        let Some(best) = self.best else { return Vec::new() };
        let of_subject = |best: &'r Summary| {
            [
                (best.number("missed") > Some(0.0) && !gate.limits(best, Flaw::Missed))
                    .then_some(Doubt::Misses),
                best.number("delivered")
                    .filter(|it| (1.0..FEWEST_DELIVERIES).contains(it))
                    .map(Doubt::FewDeliveries),
                best.pooled
                    .as_ref()
                    .filter(|it| it.load.overdrawn_uplinks > 0)
                    .map(|_| Doubt::OverdrawnUplinks),
            ]
            .into_iter()
            .flatten()
            .map(move |doubt| (best, doubt))
        };
        let mut doubts: Vec<_> = gate.subjects(best).into_iter().flat_map(of_subject).collect();
        if let Some(next) = self.limit {
            doubts.extend(next.settling().map(|settling| (next, Doubt::Settling(settling))));
            let breaches = gate.breaches(next);
            if breaches.iter().all(is_unproven) && self.outcome == Outcome::Met {
                doubts.extend(breaches.into_iter().map(|breach| (next, Doubt::Unproven(breach))));
            }
        }
        doubts
    }
}

/// The columns that tell one search from another.
pub(super) fn search_columns(results: &Results) -> Vec<&str> {
    varied_columns(results).into_iter().filter(|name| *name != "peers").collect()
}

/// A search tries sizes that are far too large on purpose, and only those that decided it tell. A sweep's all do.
pub(super) fn telling_points(results: &Results) -> Vec<&Summary> {
    match capacities(results) {
        Some(found) => found.iter().flat_map(|it| it.best.into_iter().chain(it.limit)).collect(),
        None => results.summaries.iter().collect(),
    }
}

/// `None` for a folder that holds a plain sweep.
pub(crate) fn capacities(results: &Results) -> Option<Vec<Capacity<'_>>> {
    results.manifest.capacity_ceiling?;
    let (gate, columns) = (Gate::of(results), search_columns(results));
    let same_search = |a: &Summary, b: &Summary| columns.iter().all(|name| a.field(name) == b.field(name));
    let capacity = |probes| Capacity::of(results, &gate, &columns, probes);
    Some(results.summaries.chunk_by(same_search).map(capacity).collect())
}
