//! The product as users meet it, through its binary. One test binary links faster than many.

mod bot_programs;
mod brokers;
mod claims;
mod cluster_slurm;
mod cluster_ssh;
mod clusters;
mod experiment_files;
mod golden;
mod lateness;
mod layers;
mod live;
mod own_schemes;
mod processes;
mod programs;
mod report_findings;
mod report_fixture;
mod report_readers;
mod reports;
mod stored_results;
mod support;
mod sweeps;
mod target_faults;
mod target_support;
mod tutorial;
mod verdicts;
mod worlds;
