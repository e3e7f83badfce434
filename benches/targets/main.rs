//! Measures the release binary against its targets for speed, memory and fidelity. Run it on an idle machine.
//!
//! `cargo bench -- sim live` names the groups to run; by default all but `endurance` and `sort`.

mod brokers;
mod command;
mod endurance;
mod heap;
mod live;
mod precision;
mod programs;
mod scorecard;
mod sim;
mod sort;

// The product tests' sandbox, mock server and hold on processes, of which `precision` uses a part.
#[allow(dead_code)]
#[path = "../../tests/product/processes.rs"]
mod processes;
#[allow(dead_code)]
#[path = "../../tests/product/support.rs"]
mod support;
#[allow(dead_code)]
#[path = "../../tests/product/target_support.rs"]
mod target_support;

use std::process::ExitCode;

use self::scorecard::Scorecard;

type Group = (&'static str, fn(&mut Scorecard) -> anyhow::Result<()>);

const GROUPS: [Group; 8] = [
    ("sim", sim::measure),
    ("explain", sim::measure_explaining),
    ("programs", programs::measure),
    ("live", live::measure),
    ("brokers", brokers::measure),
    ("figures", live::measure_figures),
    ("endurance", endurance::measure),
    ("sort", sort::measure),
];
const ONLY_WHEN_NAMED: [&str; 2] = ["endurance", "sort"];

fn main() -> anyhow::Result<ExitCode> {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) = chosen.iter().find(|name| GROUPS.iter().all(|(group, _)| group != name)) {
        anyhow::bail!("there is no group {unknown}; choose from {}", GROUPS.map(|group| group.0).join(", "));
    }
    let mut scorecard = Scorecard::start();
    for (_, measure) in GROUPS.iter().filter(|(name, _)| {
        chosen.is_empty() && !ONLY_WHEN_NAMED.contains(name) || chosen.iter().any(|it| it == name)
    }) {
        measure(&mut scorecard)?;
    }
    Ok(ExitCode::from(u8::from(scorecard.missed_any)))
}
