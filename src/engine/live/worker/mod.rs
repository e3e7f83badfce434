//! A worker: one process for one run. It runs some of a `scheme`'s nodes, or a real `server`, or some of its `bots`.

pub(super) mod cpu_meter;
pub(super) mod failure;
mod mappings;
mod nodes;
mod packet;
pub(super) mod role;
mod scheme;
mod sender;
pub(super) mod sockets;
mod stopwatch;
pub(super) mod waiter;

use std::io;
use std::process::ExitCode;

use nix::sys::signal::Signal;

use self::failure::Failure;
use self::role::Role;
use self::scheme::SchemeWorker;
use super::control::{Instruction, SubjectSpec, Totals, WorkerMessage, WorkerSpec};
use super::target::bots::Bots;
use super::target::scraper::Scraping;
use super::target::server::ServerWatcher;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::ids::NodeId;
use crate::os::platform;
use crate::registry::Registry;

pub(crate) fn main(registry: &Registry) -> ExitCode {
    // This ends even a worker that is stopped or stuck.
    platform().die_with_parent(Signal::SIGKILL);
    let Ok(mut control) = ControlSocket::open() else { return ExitCode::FAILURE };
    let last_word = serve(&mut control, registry).map_or_else(WorkerMessage::from, WorkerMessage::Finished);
    // The agent ends a worker, so one that ends by itself has died.
    _ = control.send(&last_word);
    while control.wait::<Instruction>().is_ok() {}
    ExitCode::FAILURE
}

fn serve(control: &mut ControlSocket, registry: &Registry) -> Result<Totals, Failure> {
    let spec: WorkerSpec = control.wait()?;
    match serde_json::from_str(&spec.subject).map_err(io::Error::other)? {
        SubjectSpec::Target(mut target) => {
            // A broker or a script needs no folder, and a cluster's host need not have it.
            if !target.folder.is_dir() && target.settings.files.is_empty() {
                target.folder = ".".into();
            }
            match spec.stations[0].setup.id {
                NodeId::SERVER => {
                    Scraping::beside(ServerWatcher::start(control, &spec, &target)?, &spec, &target)
                        .play(control)
                }
                _ => Bots::start(control, &spec, &target)?.play(control),
            }
        }
        SubjectSpec::Scheme(scheme) => {
            let scheme = scheme.build(registry).map_err(io::Error::other)?;
            SchemeWorker::start(control, spec, scheme)?.play(control)
        }
    }
}
