//! `peerbench init`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::output;
use crate::experiment::{BadInput, BuiltIn};
use crate::keys;
use crate::store::Unfinished;
use crate::words::listed;

const EXAMPLES: &str = "\
Examples:
  peerbench init
  peerbench init fig4 && peerbench run fig4.toml
  peerbench init python                   a scheme of your own, with its experiment
  peerbench init brokers                  real servers, to copy for your own
  peerbench init launch                   the same through a ramp, a spike and a deploy
  peerbench init websocket                a game server, and its bots in a page of Lua
  peerbench init udp                      a real server with a bot program";

/// Writes a commented copy of a built-in experiment, or lists them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Init {
    /// The experiment to write to NAME.toml
    name: Option<String>,
}

impl Init {
    pub fn execute(self) -> Result<()> {
        let text = match self.name {
            Some(name) => write(name.trim_end_matches(".toml"))?,
            None => list(),
        };
        Ok(output::print(&text)?)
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
    // All starters have the same.
    files.extend(experiment.annotations().filter(|(path, _)| !Path::new(path).exists()));
    let mut written = Vec::new();
    for (path, text) in &files {
        written.push(write_new(path, text).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                BadInput(format!("{path} exists already; rename or remove it first"))
            }
            _ => BadInput(format!("cannot write {path}: {error}")),
        })?);
    }
    written.into_iter().for_each(Unfinished::keep);
    Ok(format!("Wrote {}\n", listed(files.iter().map(|(path, _)| path))))
}

fn write_new(path: &str, text: &str) -> io::Result<Unfinished> {
    let (unfinished, mut file) = Unfinished::create(Path::new(path))?;
    file.write_all(text.as_bytes())?;
    // A network file system tells only now that it is full.
    file.sync_data()?;
    Ok(unfinished)
}
