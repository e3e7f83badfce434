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
        let warning_lines = warnings.iter().map(|text| format!("warning: {text}"));
        let fault_lines = faults.iter().map(|text| format!("fault: {text}"));
        for line in hosts.into_iter().chain(warning_lines).chain(fault_lines) {
            output::print(&format!("{line}\n"))?;
        }
        if faults.is_empty() {
            let checked = if self.cluster.is_some() { "login, binary, limits, clocks" } else { "limits" };
            output::print(&format!("No faults: {checked} and UDP paths are in order for {peers} peers.\n"))?;
        }
        Ok(ExitCode::from(u8::from(!faults.is_empty())))
    }
}
