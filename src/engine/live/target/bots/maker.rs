//! Makes a driver's or a script's bot for each connection.

use std::rc::Rc;

use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{WorkerMessage, WorkerSpec};
use crate::engine::live::worker::failure::Failure;
use crate::protocol::Setup;
use crate::targets::{Bot, Broker, BrokerBot, Script, ScriptSpec, Target};

/// It takes the bot's place among the worker's.
pub(super) type MakeBot = Box<dyn Fn(usize, &Setup) -> Result<Box<dyn Bot>, String>>;

pub(super) fn bot_maker(spec: &WorkerSpec, target: &Target) -> Result<MakeBot, Failure> {
    let (settings, first, password) = (&target.settings, &spec.stations[0], spec.password.clone());
    if let Some(source) = &target.script {
        let (constants, seed, nodes) = (&first.setup.constants, first.seed, first.nodes);
        let (bots, first_bot) = (spec.stations.len(), first.setup.id.index());
        let spec = ScriptSpec { source, settings, password, constants, seed, bots, nodes, first_bot };
        let on_stuck =
            |what| _ = ControlSocket::open().and_then(|mut it| it.send(&WorkerMessage::TargetFailed(what)));
        let script = Script::load(&spec, on_stuck).map_err(Failure::Target)?;
        return Ok(Box::new(move |_, setup| script.bot(setup)));
    }
    let broker = Rc::new(Broker {
        driver: settings.driver.expect("a target with no script and no program has one"),
        cell: settings.cell,
        has_tls: settings.has_tls(),
        user: settings.user.clone(),
        password,
        tag: u32::from_le_bytes(spec.tag),
        nodes: first.nodes,
    });
    let longest_delays = Vec::from_iter(spec.stations.iter().map(|station| station.link.longest_delay));
    Ok(Box::new(move |bot, setup| Ok(Box::new(BrokerBot::new(&broker, setup, longest_delays[bot])))))
}
