//! What the orchestrator and the workers of a live run say to each other, through the agents.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::hosts::clock::ClockMap;
use crate::engine::hosts::control::Tag;
use crate::engine::hosts::ports::Binding;
use crate::engine::station::{NodeFailure, StationSpec};
use crate::experiment::Subject;
use crate::geometry::Point;
use crate::ids::{EventId, NodeId};
use crate::measure::{Grouping, ProcessUsage, ServerReading};
use crate::network::{LinkSpec, Meter, ServerSecond, Topology};
use crate::os::Secret;
use crate::protocol::Observation;
use crate::registry::SchemeSpec;
use crate::targets::Target;
use crate::units::{Span, Time};
use crate::workload::{Fix, ScheduledAction, Window};

/// All that a worker needs to have the same subject.
#[derive(Serialize, Deserialize)]
pub(super) enum SubjectSpec {
    Scheme(Box<SchemeSpec>),
    Target(Box<Target>),
}

impl SubjectSpec {
    pub fn of(subject: &Subject) -> Self {
        match subject {
            Subject::Scheme(scheme) => Self::Scheme(Box::new(scheme.spec())),
            Subject::Target(target) => Self::Target(Box::new(Target::clone(target))),
        }
    }

    /// The files that its programs need, and the folder that they are in.
    pub fn files(&mut self) -> Option<(&[String], &mut PathBuf)> {
        match self {
            Self::Scheme(scheme) => match &mut **scheme {
                SchemeSpec::Registered { .. } => None,
                SchemeSpec::Program(program) => Some((&program.settings.files, &mut program.folder)),
            },
            Self::Target(target) => Some((&target.settings.files, &mut target.folder)),
        }
    }
}

/// The first thing that a worker reads.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkerSpec {
    /// Its [`SubjectSpec`] as JSON, since postcard cannot hold a table.
    pub subject: String,
    pub stations: Vec<StationSpec>,
    pub topology: Arc<Topology>,
    /// Bots model both directions, since a real server cannot.
    pub server_link: LinkSpec,
    pub password: Option<Secret>,
    pub window: Window,
    /// No run goes on past this.
    pub ends: Time,
    pub tag: Tag,
    pub binding: Binding,
    /// How many of the host's sockets belong to earlier workers.
    pub first_socket: usize,
    /// Its share of the run's peers.
    pub share_of_peers: f64,
    pub report_period: Span,
    /// From 0 to 1. Each worker has its own, so that they never all report at once.
    pub report_phase: f64,
}

/// From the orchestrator to a worker.
#[derive(Serialize, Deserialize)]
pub(super) enum Instruction {
    /// Those of these nodes that the worker has are to greet the server.
    Greet {
        nodes: Vec<NodeId>,
        server: SocketAddr,
    },
    /// For the server's worker.
    TellOfGreetings,
    Addresses {
        /// Every node's, by index. For a real server, those of its instances.
        all: Vec<SocketAddr>,
        /// Those for which the worker must keep mappings open in its host's NAT.
        outside_nat: Vec<SocketAddr>,
    },
    /// The worker's next actions: all that are due before `until`.
    Actions {
        actions: Vec<ScheduledAction>,
        until: Time,
    },
    /// Maps the host's clock to the run's time. The first one starts the run.
    Clock(ClockMap),
    Finish,
}

/// From a worker to the orchestrator.
#[derive(Serialize, Deserialize)]
pub(super) enum WorkerMessage {
    /// Its stations' ports, in the order of the spec. For a real server, those of its instances.
    Bound(Vec<u16>),
    /// Whose greetings have come, and from where.
    Greeted(Vec<(NodeId, SocketAddr)>),
    Ready,
    Progress(Progress),
    Finished(Totals),
    NodeFailed(NodeFailure),
    Trouble(String),
    /// Whether any of its first bots got in, or why the first did not.
    Connected(Result<(), String>),
    ServerLog(String),
    /// For the window's second at that index: each column, with its value or why it has none.
    Scraped(usize, Vec<(String, Result<f64, String>)>),
    TargetFailed(String),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// No later report holds an observation from before this time.
    pub through: Time,
    pub observations: Vec<(Time, NodeId, Observation)>,
    /// One for each datagram that was sent, or read, in the window.
    pub timer_lags: Vec<Span>,
    pub read_lags: Vec<Span>,
    /// Each with the index of its second in the window.
    pub server: Vec<(usize, ServerReading)>,
    /// Where a server owns the movement: where it has put the bots, and where their events happened.
    pub fixes: Vec<(NodeId, Fix)>,
    pub aims: Vec<(EventId, Point)>,
}

impl Progress {
    /// Counts bytes to a real server and from it, in that second of the window.
    pub fn count_bytes(&mut self, index: usize, [bytes_in, bytes_out]: [u64; 2]) {
        match self.server.last_mut() {
            Some((last, ServerReading::Traffic(sum))) if *last == index => {
                (sum.bytes_in, sum.bytes_out) = (sum.bytes_in + bytes_in, sum.bytes_out + bytes_out)
            }
            _ => self.server.push((
                index,
                ServerReading::Traffic(ServerSecond { bytes_in, bytes_out, busy: Span::ZERO }),
            )),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub meters: Vec<(NodeId, Meter)>,
    pub strays: u64,
    pub kernel_drops: Option<u64>,
    pub counts: Counts,
    pub target: TargetTotals,
}

/// From a worker of bots, or a real server's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TargetTotals {
    pub bot_cpu_pct: Option<f64>,
    pub bots_left_unread: bool,
    pub is_server_elsewhere: bool,
    pub has_unheeded_fixes: bool,
    /// Each instance and service by its name, where there is more than one server.
    pub processes: Vec<(Grouping, String, ProcessUsage)>,
}

/// The datagrams that were due before the window closed. All of them are sent before a run ends, so those that
/// no worker has read by then are lost.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub sent: u64,
    pub read: u64,
}
