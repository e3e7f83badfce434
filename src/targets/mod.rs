//! Real servers, and the bots that load them. Nothing here opens a socket: the live engine does that.
//!
//! `settings` describes a `target`. A `bot` turns actions into messages and back, and its `wire` those into bytes. It is a
//! `script`, or a `broker_bot`, which speaks one of the `protocols` with the cells of a `grid` as its topics. `lines` is what a bot
//! program writes. docs/targets.md and docs/bots.md are the contract.

mod bot;
mod broker_bot;
mod grid;
mod lines;
mod placeholders;
mod protocols;
mod reconnect;
mod scrape;
mod script;
mod settings;
mod target;
mod tls;
mod transport;
mod websocket;
mod wire;

pub(crate) use bot::{Bot, Breakdown, Cue, Effect, Statement};
pub(crate) use broker_bot::{Broker, BrokerBot};
pub(crate) use lines::BotLine;
pub(crate) use placeholders::Placeholders;
pub(crate) use reconnect::BackOff;
pub(crate) use scrape::{Pages, Readings, Scrape};
pub(crate) use script::{Script, ScriptSpec};
pub(crate) use settings::{Pid, Service, TargetSettings};
pub(crate) use target::{Target, search_path};
pub(crate) use transport::Transport;
pub(crate) use wire::{Dialler, Wire};
