//! Measures the release binary against its targets for speed, memory and fidelity. Run it on an idle machine.
//!
//! `cargo bench -- sim live` names the groups to run; by default all but those in `ONLY_WHEN_NAMED`.

mod bare_client;
mod bots;
mod brokers;
mod command;
mod endurance;
mod games;
mod heap;
mod live;
mod precision;
mod programs;
mod scorecard;
mod sim;
mod sort;

// The product tests' sandbox, mock server and hold on processes, of which the groups use a part.
#[allow(dead_code)]
#[path = "../../tests/product/game_support.rs"]
mod game_support;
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

const GROUPS: [Group; 12] = [
    ("sim", sim::measure),
    ("explain", sim::measure_explaining),
    ("programs", programs::measure),
    ("live", live::measure),
    ("brokers", brokers::measure),
    ("bots", bots::measure),
    ("games", games::measure_precision),
    ("tcp-loss", games::measure_tcp_loss),
    ("luanti", games::measure_luanti),
    ("figures", live::measure_figures),
    ("endurance", endurance::measure),
    ("sort", sort::measure),
];
const ONLY_WHEN_NAMED: [&str; 4] = ["tcp-loss", "luanti", "endurance", "sort"];

fn main() -> anyhow::Result<ExitCode> {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if chosen == [bare_client::ROLE] {
        return bare_client::run().map(|()| ExitCode::SUCCESS);
    }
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
