//! manifest.json: what a folder holds, and all that a report needs to know of the experiment.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::files::{EXPERIMENT, RUNS, read_json};
use super::{migration, record};
use crate::experiment::{BadInput, Experiment, FigureSettings, InputCopy, Source};
use crate::measure::Machine;
use crate::protocol::Metric;

pub(crate) const MANIFEST: &str = "manifest.json";
/// The version of the folder's format. Every later release must read this one.
const FORMAT: u32 = 2;
const MIXED_BUILDS: &str = "the sweep was extended or resumed with another build of the program; if a scheme has changed, its runs are not of one kind";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: u32,
    pub program_version: String,
    pub name: String,
    /// `live` or `sim`.
    pub engine: String,
    /// The program's own name and the cluster file, for the command that repeats the run.
    pub program: String,
    pub cluster: Option<String>,
    /// With `emulate_delay = false`, the hosts of the server and of the measuring node, whose distances are measured.
    pub far_hosts: Option<[String; 2]>,
    /// Of the binary that made the latest runs.
    pub program_sha256: Option<String>,
    /// About the experiment's settings and files.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// All that took part, before a `--resume` too.
    pub machines: Vec<Machine>,
    /// RFC 3339. A sweep that was cut short has no end.
    pub started: String,
    pub finished: Option<String>,
    /// The dotted keys that differ between points: the axes in their order, then those of the extra points.
    pub swept: Vec<String>,
    pub require: Vec<String>,
    pub claims: Vec<String>,
    pub stop_after_saturated: Option<u32>,
    pub figure: FigureSettings,
    /// The traces and matrices that the folder has copies of.
    #[serde(default)]
    pub inputs: Vec<InputCopy>,
    /// For a capacity search, the most peers that it would try.
    pub capacity_ceiling: Option<u32>,
    /// Of the engine, the experiment and its inputs. The folder's own records repeat it.
    pub experiment_sha256: Option<String>,
    /// How many runs were stored when the sweep ended.
    pub runs: Option<usize>,
    /// The names and titles of the program's schemes, in their order.
    pub schemes: Vec<(String, String)>,
    /// Those that schemes declare.
    pub metrics: Vec<Metric>,
    /// Those of them that are scraped from real servers, which the timeline has too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scraped: Vec<String>,
    /// In an extended sweep, each point's number in runs/. A stored point keeps its number, so that no file moves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub numbers: Vec<usize>,
    /// The text that experiment.toml is about to get. The two files thus change in one step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) next_experiment: Option<String>,
    /// Whether new runs keep each counted delivery and miss.
    #[serde(default)]
    pub records_deliveries: bool,
}

impl Manifest {
    pub fn new(experiment: &Experiment, engine: &str) -> Self {
        let overall = experiment.overall.clone();
        Self {
            format: FORMAT,
            program_version: env!("CARGO_PKG_VERSION").into(),
            name: overall.name,
            engine: engine.into(),
            program: program_name(),
            warnings: experiment.warnings(),
            started: now(),
            swept: experiment.swept_keys(),
            require: overall.require,
            claims: overall.claims,
            stop_after_saturated: overall.stop_after_saturated,
            figure: overall.figure,
            inputs: experiment.inputs.copies(),
            schemes: experiment.scheme_titles(),
            metrics: experiment.metrics(),
            scraped: experiment.scraped_columns(),
            ..Self::default()
        }
    }

    pub(super) fn read(folder: &Path) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let path = folder.join(MANIFEST);
        if !path.exists() {
            bail!("{} is no result folder: there is no {}", folder.display(), path.display());
        }
        let Version { format } = read_json(&path)?;
        let has_format = format!("{} has format {format}", path.display());
        if format > FORMAT {
            bail!("{has_format}, and this peerbench reads up to {FORMAT}; install a newer one");
        }
        let mut json = read_json(&path)?;
        migration::upgrade_manifest(&mut json);
        serde_json::from_value(json).with_context(|| format!("{has_format}, but is damaged"))
    }

    /// The text of the folder's experiment.toml.
    pub fn experiment(&self, folder: &Path) -> Result<String, BadInput> {
        self.next_experiment.clone().map_or_else(|| Ok(Source::read(&folder.join(EXPERIMENT))?.text), Ok)
    }

    pub(super) fn number_of(&self, point: usize) -> usize {
        self.numbers.get(point).copied().unwrap_or(point)
    }

    pub(super) fn point_numbered(&self, number: usize) -> usize {
        self.numbers.iter().position(|it| *it == number).unwrap_or(number)
    }

    pub(super) fn run_file(&self, folder: &Path, point: usize, repeat: u32, extension: &str) -> PathBuf {
        folder.join(RUNS).join(record::file_name(self.number_of(point), repeat, extension))
    }

    /// What `experiment_sha256` is for this text of experiment.toml.
    pub(super) fn fingerprint(&self, experiment: &str) -> String {
        let mut hash = Sha256::new_with_prefix(experiment).chain_update(&self.engine);
        hash.update([u8::from(self.capacity_ceiling.is_some())]);
        for input in &self.inputs {
            hash.update(&input.sha256);
        }
        for number in &self.numbers {
            hash.update((*number as u64).to_le_bytes());
        }
        hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn is_simulated(&self) -> bool {
        self.engine == "sim"
    }

    /// Why this sweep's runs would not be of one kind with the stored ones, as far as is known before the start.
    pub(super) fn change_since(&self, stored: &Self) -> Option<String> {
        let has_changed = |now: &&InputCopy| {
            stored.inputs.iter().any(|then| then.copy == now.copy && then.sha256 != now.sha256)
        };
        if stored.capacity_ceiling.is_some() != self.capacity_ceiling.is_some() {
            Some("one of the two is a sweep and the other a capacity search".into())
        } else if stored.engine != self.engine {
            Some(format!("it was run with --engine {}", stored.engine))
        } else if stored.program_version != self.program_version {
            Some(format!("it was run with version {} of peerbench", stored.program_version))
        } else if stored.cluster.is_some() != self.cluster.is_some() && !self.is_simulated() {
            let option = stored.cluster.as_ref().map(|file| format!("with --cluster {file}"));
            Some(format!("it was run {}", option.as_deref().unwrap_or("without --cluster")))
        } else {
            let changed = self.inputs.iter().find(has_changed)?;
            Some(format!("{} has changed since the first run", changed.original.display()))
        }
    }

    /// Takes over what the stored manifest knows of the earlier runs. A cluster's hosts may have changed.
    pub(super) fn resume(&mut self, stored: Self) -> Result<(), String> {
        if stored.far_hosts != self.far_hosts {
            return Err(match stored.far_hosts {
                None => "it was run with emulate_delay = true".into(),
                Some([server, measuring]) => format!(
                    "it was run with emulate_delay = false, the server on {server} and the measuring node on {measuring}"
                ),
            });
        }
        if stored.program_sha256 != self.program_sha256
            || stored.warnings.iter().any(|it| it.contains("resumed with another build"))
        {
            self.warnings.push(MIXED_BUILDS.into());
        }
        let is_same = |a: &Machine, b: &Machine| (&a.name, &a.cpu, a.cores) == (&b.name, &b.cpu, b.cores);
        self.machines.retain(|now| !stored.machines.iter().any(|then| is_same(now, then)));
        self.machines.splice(..0, stored.machines);
        self.started = stored.started;
        self.records_deliveries |= stored.records_deliveries;
        self.cluster = self.cluster.take().or(stored.cluster);
        Ok(())
    }
}

pub(super) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// `peerbench`, or the name of a user's own binary.
pub(crate) fn program_name() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    path.file_name().map_or("peerbench".into(), |name| name.to_string_lossy().into())
}
