//! Bots that are a Lua script, which runs inside the worker.
//!
//! All of a worker's bots share one `sandbox`. They act through their `methods`, and have `json`. The `watchdog` ends a
//! call that does not return.

mod bot;
mod json;
mod memory;
mod methods;
mod sandbox;
#[cfg(test)]
mod tests;
mod watchdog;

pub(crate) use bot::{Script, ScriptSpec};
pub(crate) use sandbox::Source;
