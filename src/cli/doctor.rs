//! `peerbench doctor`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{output, signals};
use crate::engine::live::{self, Diagnosis};

/// Checks limits, hosts, clocks and UDP paths, and says how to mend each fault
#[derive(Args)]
#[command(after_help = "Example:\n  peerbench doctor --cluster lab.toml")]
pub(super) struct Doctor {
    /// The hosts to check [default: this machine]
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
}

impl Doctor {
    pub fn execute(self) -> Result<ExitCode> {
        let Diagnosis { hosts, faults, warnings, peers } =
            live::diagnose(self.cluster.as_deref(), signals::watch()?)?;
        for host in &hosts {
            output::print(&format!("{host}\n"))?;
        }
        for (kind, text) in
            warnings.iter().map(|it| ("warning", it)).chain(faults.iter().map(|it| ("fault", it)))
        {
            output::print(&format!("{kind}: {text}\n"))?;
        }
        if faults.is_empty() {
            let checked = if self.cluster.is_some() { "login, binary, limits, clocks" } else { "limits" };
            output::print(&format!("No faults: {checked} and UDP paths are in order for {peers} peers.\n"))?;
        }
        Ok(ExitCode::from(u8::from(!faults.is_empty())))
    }
}
