//! What `run`, `capacity` and `check` share: loading an experiment, and filling its folder.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::engine::{EngineKind, EngineOptions};
use super::folders::new_folder;
use super::junit::JunitOption;
use super::targets::Missing;
use super::{explain, output, signals, targets};
use crate::experiment::{BadInput, Experiment, Source};
use crate::input;
use crate::measure::Status;
use crate::registry::Registry;
use crate::report::{self, Check, Gate, Outcome, Requirement, Results, Voice};
use crate::runner::{Ending, Exporter, Session};
use crate::store::{Manifest, Sequel, Writer, stored_plan};

#[derive(Args)]
pub(super) struct ExperimentOptions {
    /// A TOML file, or the name of a built-in experiment (`peerbench init` lists them)
    experiment: PathBuf,
    /// Overrides a key and takes it out of the sweep; 'sweep.KEY=[a,b]' replaces an axis
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
}

impl ExperimentOptions {
    pub fn source(&self) -> Result<Source, BadInput> {
        Source::of_experiment(&self.experiment)
    }

    pub fn load(&self, registry: &Registry) -> Result<Experiment, BadInput> {
        self.load_requiring(&[], registry)
    }

    /// With these requirements added to the experiment's own.
    fn load_requiring(&self, added: &[Requirement], registry: &Registry) -> Result<Experiment, BadInput> {
        let mut experiment = Experiment::load(self.source()?, &self.overrides, registry)?;
        let mut warnings = report::validate(&experiment).map_err(|invalid| experiment.locate(&invalid))?;
        for requirement in added.iter().map(Requirement::to_string) {
            if !experiment.overall.require.contains(&requirement) {
                experiment.overall.require.push(requirement.clone());
            }
            warnings = report::validate(&experiment)
                .map_err(|invalid| BadInput(format!("--require '{requirement}': {}", invalid.reason)))?;
        }
        experiment.doubts = warnings;
        Ok(experiment)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Recording {
    /// Every counted delivery and miss, for `export --deliveries`
    Deliveries,
}

#[derive(Args)]
pub(super) struct RunOptions {
    #[command(flatten)]
    pub experiment: ExperimentOptions,
    #[command(flatten)]
    engine: EngineOptions,
    /// The result folder [default: a new results/NAME-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Runs only what is missing or failed in the folder of --out
    #[arg(long, requires = "out")]
    resume: bool,
    /// Only a sweep can be extended, so `run` has the option.
    #[arg(skip)]
    pub extend: bool,
    /// Keeps more of each run than its histograms
    #[arg(long, value_name = "WHAT")]
    record: Option<Recording>,
    /// A condition on any numeric column that each point must meet, as in 'p99_ms < 100', or in one
    /// stage or fault, as in 'hold: p99_ms < 100'
    #[arg(long, value_name = "CONDITION")]
    require: Vec<Requirement>,
    /// Serves a live run's current second at /metrics, as in 127.0.0.1:9464. A bare port is on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = listening_address)]
    prometheus: Option<SocketAddr>,
    #[command(flatten)]
    junit: JunitOption,
    /// Shows no progress
    #[arg(long)]
    quiet: bool,
}

fn listening_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or(text.parse::<SocketAddr>());
    let cure = "give a port from 1 to 65535, as in 9464, or an IP address and a port, as in 127.0.0.1:9464";
    address.ok().filter(|address| address.port() > 0).ok_or(cure)
}

impl RunOptions {
    /// The experiment with `--require` added to its own requirements. Unless it is a gate or a search, the servers
    /// that are not installed are left out.
    pub fn load(&mut self, registry: &Registry, is_search: bool) -> Result<Experiment, BadInput> {
        let stored = self.sequel().and(self.out.as_deref()).and_then(stored_plan);
        // A folder's further runs must read its files as the stored ones did.
        if stored.as_ref().is_some_and(|stored| stored.input_rules == input::Rules::First) {
            self.experiment.overrides.insert(0, "input_rules=1".into());
        }
        let mut experiment = self.experiment.load_requiring(&self.require, registry)?;
        self.engine.kind(&experiment, EngineKind::Live)?;
        if self.engine.cluster.is_none()
            && let Some(Missing { warnings, narrowing }) = targets::find_missing(&experiment)?
            && !is_search
            && experiment.overall.require.is_empty()
        {
            self.experiment.overrides.push(narrowing);
            experiment = self.experiment.load_requiring(&self.require, registry)?;
            experiment.omissions = warnings;
        }
        // `--set repeats` switches it off, and the stored runs of small worlds would then be too many.
        if let Some(stored) = stored {
            experiment.overall.small_worlds = experiment.overall.small_worlds.or(stored.overall.small_worlds);
        }
        Ok(experiment)
    }

    fn sequel(&self) -> Option<Sequel> {
        if self.extend { Some(Sequel::Extend) } else { self.resume.then_some(Sequel::Resume) }
    }

    /// Opens the engine and the folder, has `work` fill it, and prints the results.
    ///
    /// `judge` gives the exit code, unless the work was cut short or a run failed.
    pub fn execute(
        &self,
        experiment: &Experiment,
        registry: &Registry,
        default_engine: EngineKind,
        capacity_ceiling: Option<u32>,
        work: impl FnOnce(&mut Session) -> Result<Ending>,
        judge: impl FnOnce(&Results) -> ExitCode,
    ) -> Result<ExitCode> {
        let kind = self.engine.kind(experiment, default_engine)?;
        anyhow::ensure!(
            kind == EngineKind::Live || self.prometheus.is_none(),
            BadInput("--prometheus serves a live run's current second, and the simulator has none; drop it, or use --engine live".into())
        );
        targets::refuse_cleartext_passwords(experiment, self.engine.cluster.is_some())?;
        targets::require_passwords(experiment)?;
        experiment.refuse_private_keys(registry)?;
        targets::try_out_scripts(experiment)?;
        self.junit.check()?;
        let mut manifest = Manifest::new(experiment, if kind == EngineKind::Live { "live" } else { "sim" });
        manifest.program_sha256 = input::digest(&std::env::current_exe()?).ok();
        manifest.capacity_ceiling = capacity_ceiling;
        manifest.records_deliveries = self.record == Some(Recording::Deliveries);
        manifest.cluster = self.engine.cluster.as_ref().map(|path| path.display().to_string());
        let (folder, resolved) =
            (self.out.clone().unwrap_or_else(|| new_folder(&manifest.name)), experiment.resolved(registry));
        Writer::check(&folder, self.sequel(), &manifest, &resolved)?;
        let exporter = self.prometheus.map(Exporter::serve).transpose()?;

        let mut forewarned = manifest.warnings.clone();
        output::warn(forewarned.iter().chain(&experiment.doubts));
        let interrupted = signals::watch()?;
        let engine = self.engine.start(kind, experiment, interrupted)?;
        manifest.machines = engine.machines();
        manifest.far_hosts = engine.far_hosts();
        let writer = Writer::open(&folder, self.sequel(), manifest, &resolved)?;
        let mut session = Session::new(engine, writer, interrupted, self.quiet, exporter)?;
        let of_folder = session.prepare()?;
        output::warn(&of_folder);
        forewarned.extend(of_folder);
        let ending = work(&mut session)?;
        let results = session.close(&ending)?;
        self.junit.write(&results, || Check::all_of(&results))?;

        let (table, page) = (report::printout(&results), folder.join(report::PAGE));
        if !results.summaries.is_empty() {
            output::print(&format!("{table}\nReport: {}\nResults: {}\n", page.display(), folder.display()))?;
        }
        output::warn(
            Voice::Console.warnings(&results).iter().filter(|warning| !forewarned.contains(warning)),
        );
        if self.record.is_some()
            && results.records().any(|it| it.measurements.is_some() && !it.has_deliveries)
        {
            output::warn([
                "the runs that were stored already have no deliveries; to record those, choose another --out",
            ]);
        }
        let how_to_finish = if self.extend {
            "to finish, run the same command again".into()
        } else {
            let folder = folder.to_string_lossy();
            format!("to finish, run the same command with --resume --out {}", shlex::try_quote(&folder)?)
        };
        let any_failed = results.summaries.iter().any(|summary| summary.status() == Status::Failed);
        Ok(match ending {
            Ending::Complete if !any_failed => {
                let (code, gate) = (judge(&results), Gate::of(&results));
                if code == ExitCode::FAILURE {
                    explain::first_lines(&folder, &results, |point| gate.outcome(point) == Outcome::NotMet);
                }
                code
            }
            Ending::Interrupted => {
                output::complain("interrupted", &how_to_finish);
                ExitCode::from(signals::INTERRUPTED_EXIT)
            }
            Ending::Complete | Ending::GaveUp => {
                let rest = if matches!(ending, Ending::GaveUp) { ", and the sweep gave up" } else { "" };
                let or_anew = if experiment.has_program() {
                    ", or with another --out once you have changed a program's files"
                } else {
                    ""
                };
                output::complain("error", &format!("a run failed{rest}; {how_to_finish}{or_anew}"));
                ExitCode::FAILURE
            }
        })
    }
}
