//! The commands, as the command line names them.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::{
    capacity, check, compare, conform, doctor, explain, export, init, output, plot, report, run, sensitivity,
    signals,
};
use crate::registry::Registry;
use crate::store::program_name;

const EXAMPLES: &str = "\
Examples:
  peerbench run quick                     three schemes on real processes, in half a minute
  peerbench run fig4 --engine sim         Figure 4 of the AoP paper, in seconds
  peerbench init fig4                     write fig4.toml, to make it your own
  peerbench init python                   write a scheme of your own, and its experiment
  peerbench explain results/mine          who missed what, where, when and why
  peerbench capacity fig4 --require 'p99_ms < 100'

Exit codes: 0 done; 1 a run failed, or a requirement or tolerance was not met; 2 bad input; 3 the harness kept a requirement undecided; 130 interrupted.";

/// Load-tests the ways in which multiplayer virtual worlds spread updates.
#[derive(Parser)]
#[command(name = "peerbench", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    Run(run::Run),
    Check(check::Check),
    Init(init::Init),
    Report(report::Report),
    Explain(explain::Explain),
    Plot(Box<plot::Plot>),
    Export(export::Export),
    Compare(compare::Compare),
    Capacity(capacity::Capacity),
    Conform(conform::Conform),
    Sensitivity(sensitivity::Sensitivity),
    Doctor(doctor::Doctor),
    /// Prints a shell's completions
    #[command(
        after_help = "Example:\n  peerbench completions bash > ~/.local/share/bash-completion/completions/peerbench"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn execute(self, registry: &Registry) -> Result<ExitCode> {
        match self {
            Self::Run(run) => run.execute(registry),
            Self::Check(check) => check.execute(registry),
            Self::Capacity(capacity) => capacity.execute(registry),
            Self::Conform(conform) => conform.execute(registry),
            Self::Doctor(doctor) => doctor.execute(),
            Self::Compare(compare) => {
                signals::exit_at_once()?;
                compare.execute()
            }
            Self::Init(init) => write_files(|| init.execute()),
            Self::Report(report) => write_files(|| report.execute()),
            Self::Explain(explain) => write_files(|| explain.execute(registry)),
            Self::Plot(plot) => write_files(|| plot.execute()),
            Self::Export(export) => write_files(|| export.execute()),
            Self::Sensitivity(sensitivity) => write_files(|| sensitivity.execute()),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), program_name(), &mut script);
                output::print(&String::from_utf8(script)?)?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

/// For a command that runs nothing and judges nothing.
fn write_files(command: impl FnOnce() -> Result<()>) -> Result<ExitCode> {
    signals::exit_at_once()?;
    command()?;
    Ok(ExitCode::SUCCESS)
}
