//! A real server in a live run: one worker runs the `server`, the others its `bots`, and `run` gathers what they report.

pub(super) mod bots;
mod run;
pub(super) mod scraper;
pub(super) mod server;

pub(super) use self::run::TargetRun;
