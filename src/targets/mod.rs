//! Real servers, and the bots that load them. Nothing here opens a socket: the live engine does that.
//!
//! `settings` describes a target. A `bot` turns actions into bytes and back; the `broker_bot` speaks one of the `protocols`, with the cells of a `grid` as its
//! topics. `lines` is what a bot program writes. docs/targets.md is the contract.

mod bot;
mod broker_bot;
mod grid;
mod lines;
mod protocols;
mod reconnect;
mod scrape;
mod settings;

pub(crate) use bot::{Bot, Breakdown, Heard};
pub(crate) use broker_bot::{Broker, BrokerBot};
pub(crate) use lines::BotLine;
pub(crate) use reconnect::BackOff;
pub(crate) use scrape::{Readings, Scrape};
pub(crate) use settings::{Pid, Target, TargetSettings, Transport, search_path};
