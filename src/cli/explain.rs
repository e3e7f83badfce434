//! `peerbench explain`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::folders::read_and_warn;
use super::output;
use super::replay::Replay;
use crate::experiment::{BadInput, KeyValue};
use crate::ids::NodeId;
use crate::registry::Registry;
use crate::report::{self, Explanation, Results, Summary, Voice, wording};
use crate::store::{Lock, Manifest, program_name};
use crate::words::listed;

const EXAMPLES: &str = "\
Examples:
  peerbench explain results/mine
  peerbench explain results/mine --where scheme=mine --where peers=50
  peerbench explain results/mine --event 1879048204 --receiver 12

It writes causes.csv, peers.csv and NAME-misses.png into DIR. With --event it writes nothing.";

/// Says who missed what, where, when and why
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Explain {
    /// A result folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Explains only the points with this value, or with one of several, as in peers=100,200
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<KeyValue>,
    /// Prints the way of one simulated update, hop by hop. ID is what the scheme saw, and `export --deliveries` calls update
    #[arg(long, value_name = "ID")]
    event: Option<u64>,
    /// Prints only what concerns this peer
    #[arg(long, value_name = "N", requires = "event", value_parser = clap::value_parser!(u32).range(1..))]
    receiver: Option<u32>,
    /// The run that the event is of
    #[arg(long, value_name = "N", requires = "event", default_value_t = 0)]
    repeat: u32,
    /// Allows starting the folder's node program, for an update whose way the run did not keep
    #[arg(long, requires = "event")]
    run_program: bool,
}

impl Explain {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let whole = read_and_warn(&self.folder, false)?;
        let results =
            whole.select(&self.conditions).map_err(|reason| BadInput(format!("--where: {reason}")))?;
        if let Some(update) = self.event {
            return self.follow(&whole.manifest, &results, update, registry);
        }
        output::print(&Voice::Console.account(&results).text(|it| advice(&self.folder, &whole, it)))?;
        let _lock = Lock::share(&self.folder)?;
        let (files, lacks) = report::save_explanation(&self.folder, &whole, &results)?;
        output::warn(lacks);
        Ok(output::print(&format!("\nWrote {} into {}\n", listed(files), self.folder.display()))?)
    }

    /// The `manifest` is the whole folder's, since a choice among a search's probes is no search.
    fn follow(&self, manifest: &Manifest, results: &Results, update: u64, registry: &Registry) -> Result<()> {
        let refusal = "--event follows an update through the simulator, and this folder's runs are live";
        ensure!(
            results.manifest.is_simulated(),
            BadInput(format!("{refusal}; for a scheme, run it with --engine sim"))
        );
        let point = match &results.summaries[..] {
            [point] => point,
            [first, ..] => anyhow::bail!(BadInput(format!(
                "each of these {} points has its own way for an update; choose one, as in {}",
                results.summaries.len(),
                quoted(&conditions(results, first)).unwrap_or_default()
            ))),
            [] => unreachable!("a selection has a point"),
        };
        let record = results.record(point.point.index, self.repeat).filter(|it| it.measurements.is_some());
        let record = record
            .ok_or_else(|| BadInput(format!("{} has no finished repeat {}", point.title(), self.repeat)))?;
        let replay = Replay { folder: &self.folder, manifest, record, may_run_program: self.run_program };
        let receiver = self.receiver.map(|peer| NodeId::from_index(peer as usize));
        let (trail, log) = replay.trail(update, receiver, registry)?;
        let repeat =
            if point.runs.len() > 1 { format!(", in repeat {}", self.repeat) } else { String::new() };
        Ok(output::print(&format!("{}{repeat}\n{}", point.title(), wording::trail(&trail, receiver, &log)))?)
    }
}

/// The options that choose this point among the results.
fn conditions(results: &Results, point: &Summary) -> Vec<String> {
    let keys = results.point_columns().into_iter().filter(|key| results.varies(key));
    let values = keys.map(|key| (key, point.field(key).to_string())).filter(|(_, value)| !value.is_empty());
    values.flat_map(|(key, value)| ["--where".into(), format!("{key}={value}")]).collect()
}

/// The command that follows one of a simulated point's misses.
fn advice(folder: &Path, results: &Results, explanation: &Explanation) -> Option<String> {
    let (repeat, (event, receiver)) = explanation.example().filter(|_| results.manifest.is_simulated())?;
    let repeat = if repeat > 0 { format!(" --repeat {repeat}") } else { String::new() };
    let command = command(folder, results, explanation.point)?;
    Some(format!("Follow one: {command}{repeat} --event {event} --receiver {}", receiver.index()))
}

fn command(folder: &Path, results: &Results, point: &Summary) -> Option<String> {
    let start = vec![program_name(), "explain".into(), folder.to_string_lossy().into()];
    quoted(&[start, conditions(results, point)].concat())
}

fn quoted(words: &[String]) -> Option<String> {
    // shlex quotes every word with an equals sign.
    let word = |word: &String| match word.chars().all(|it| it.is_ascii_alphanumeric() || "=._-/".contains(it))
    {
        true => Some(word.clone()),
        false => Some(shlex::try_quote(word).ok()?.into_owned()),
    };
    Some(words.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "))
}

/// What a gate that has failed ends with: the first lines on its worst point.
pub(super) fn first_lines(folder: &Path, results: &Results, is_at_fault: impl Fn(&Summary) -> bool) {
    if !results.summaries.iter().any(&is_at_fault) {
        return;
    }
    if let Some(worst) = Explanation::all_of(results).into_iter().find(|it| is_at_fault(it.point)) {
        let more = command(folder, results, worst.point).unwrap_or_default();
        output::complain("evidence", &format!("{}  More: {more}", Voice::Console.passage(&worst)));
    }
}
