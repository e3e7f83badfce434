//! `peerbench init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::output;
use crate::experiment::{BUILT_IN, BadInput};
use crate::keys;

/// Writes a commented copy of a built-in experiment, or lists them
#[derive(Args)]
#[command(after_help = "Examples:\n  peerbench init\n  peerbench init fig4 && peerbench run fig4.toml")]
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
    let width = BUILT_IN.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, text): &(&str, &str)| {
        format!("{name:width$}  {}\n", text.lines().next().unwrap_or_default().trim_start_matches("# "))
    };
    BUILT_IN.iter().map(line).collect()
}

fn write(name: &str) -> Result<String, BadInput> {
    let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
        return Err(BadInput(keys::unknown(
            "built-in experiment",
            name,
            BUILT_IN.iter().map(|(name, _)| *name),
        )));
    };
    let path = format!("{name}.toml");
    match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Ok(()) => Ok(format!("Wrote {path}\n")),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(BadInput(format!("{path} exists already; rename or remove it first")))
        }
        Err(error) => Err(BadInput(format!("cannot write {path}: {error}"))),
    }
}
