//! `peerbench init`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::output;
use crate::experiment::{BadInput, BuiltIn};
use crate::keys;
use crate::words::listed;

const EXAMPLES: &str = "\
Examples:
  peerbench init
  peerbench init fig4 && peerbench run fig4.toml
  peerbench init python                   a scheme of your own, with its experiment
  peerbench init brokers                  real servers, to copy for your own
  peerbench init udp                      a real server with bots of its own";

/// Writes a commented copy of a built-in experiment, or lists them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Init {
    /// The experiment to write to NAME.toml
    name: Option<String>,
}

impl Init {
    pub fn execute(self) -> Result<ExitCode> {
        output::print(&match self.name {
            Some(name) => write(name.trim_end_matches(".toml"))?,
            None => list(),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Each file's first line describes it.
fn list() -> String {
    let width = BuiltIn::names().map(str::len).max().unwrap_or(0);
    let line = |BuiltIn { name, text }| {
        format!("{name:width$}  {}\n", text.lines().next().unwrap_or_default().trim_start_matches("# "))
    };
    BuiltIn::all().map(line).collect()
}

fn write(name: &str) -> Result<String, BadInput> {
    let experiment = BuiltIn::named(name)
        .ok_or_else(|| BadInput(keys::unknown("built-in experiment", name, BuiltIn::names())))?;
    let own = format!("{name}.toml");
    let mut files = vec![(own.as_str(), experiment.text)];
    files.extend(experiment.companions().map(|(path, text)| -> (&str, &str) { (path, text) }));
    if let Some((path, _)) = files.iter().find(|(path, _)| Path::new(path).exists()) {
        return Err(BadInput(format!("{path} exists already; rename or remove it first")));
    }
    for (path, text) in &files {
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| BadInput(format!("cannot write {path}: {error}")))?;
    }
    Ok(format!("Wrote {}\n", listed(files.iter().map(|(path, _)| path))))
}
