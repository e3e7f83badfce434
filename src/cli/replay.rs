//! One update's way through a stored run. A simulated run repeats exactly, so it is made again and the update followed.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::engine::sim;
use crate::experiment::{BadInput, Experiment, Scenario, Source};
use crate::ids::{EventId, NodeId};
use crate::measure::{Details, Measurements, Trail};
use crate::protocol::Following;
use crate::registry::Registry;
use crate::store::{EXPERIMENT, Manifest, PROBES_PER_SEARCH, Record, read_details, read_program_log};

/// A run must repeat these, or it is another.
const FINGERPRINT: [&str; 5] = ["events", "expected", "missed", "duplicates", "mean_ms"];

/// The run's measurements, the event's trail if it happened, and any node program's log.
pub(super) fn follow(
    scenario: &Scenario,
    repeat: u32,
    event: EventId,
    options: sim::Options<'_>,
) -> Result<(Measurements, Option<Trail>, String)> {
    let output =
        sim::simulate(scenario, repeat, sim::Options { following: Following::Event(event), ..options })?;
    Ok((output.measurements, Details::from_bytes(&output.details)?.trails.pop(), output.program_log))
}

pub(super) struct Replay<'r> {
    pub folder: &'r Path,
    pub manifest: &'r Manifest,
    pub record: &'r Record,
    pub may_run_program: bool,
}

impl Replay<'_> {
    /// With any node program's log.
    pub fn trail(
        &self,
        update: u64,
        receiver: Option<NodeId>,
        registry: &Registry,
    ) -> Result<(Trail, String)> {
        let Self { folder, manifest, record, .. } = *self;
        let scenario = self.scenario(registry)?;
        let nodes = scenario.workload(record.repeat).nodes();
        if let Some(peer) = receiver.map(NodeId::index).filter(|peer| *peer >= nodes) {
            bail!(BadInput(format!("--receiver {peer}: the run's peers are 1 to {}", nodes - 1)));
        }
        let is_barred = !scenario.settings.programs.is_empty() && !self.may_run_program;
        let kept = match read_details(folder, manifest, record) {
            Ok(details) => details.trails,
            Err(error) if is_barred && record.has_evidence() => return Err(error),
            // The run is made again.
            Err(_) => Vec::new(),
        };
        if let Some(trail) = kept.into_iter().find(|trail| trail.event.update_id() == update) {
            return Ok((trail, read_program_log(folder, manifest, record)));
        }
        let unknown = || {
            BadInput(format!(
                "--event {update}: the run had no update with this id; give one from the column update of `export --deliveries`, not event"
            ))
        };
        let event = EventId::of_update(update, nodes).ok_or_else(unknown)?;
        ensure!(
            !is_barred,
            BadInput(format!(
                "the run kept only the ways of its first missed updates, and {update} is none of them; if you trust this folder, add --run-program to start its node program again"
            ))
        );
        let threads = std::thread::available_parallelism()?.get();
        let (measured, trail, log) =
            follow(&scenario, record.repeat, event, sim::Options { threads, ..Default::default() })?;
        let value = |measured: &Measurements| FINGERPRINT.map(|column| measured.value(column));
        ensure!(
            record.measurements.as_ref().map(value) == Some(value(&measured)),
            BadInput("this build and the folder's files give another run than the stored one, so the update's way would not be the true one; run its experiment.toml again, and explain that".into())
        );
        Ok((trail.ok_or_else(unknown)?, log))
    }

    fn scenario(&self, registry: &Registry) -> Result<Scenario> {
        let source =
            Source { path: self.folder.join(EXPERIMENT), text: self.manifest.experiment(self.folder)? };
        let (place, overrides) = match (self.record.point.index, self.manifest.capacity_ceiling) {
            (index, Some(_)) => {
                (index / PROBES_PER_SEARCH, vec![format!("peers={}", index % PROBES_PER_SEARCH)])
            }
            (index, None) => (index, Vec::new()),
        };
        let point = Experiment::load(source, &overrides, registry)?.points.into_iter().nth(place);
        let scenario = point.context("the folder's experiment.toml no longer has this point")?.scenario;
        ensure!(
            scenario.subject.scheme().is_some(),
            "the folder's experiment.toml has a real server at this point"
        );
        Ok(scenario)
    }
}
