//! What the orchestrator, the agents and the workers say to each other. All run the same binary, so the
//! messages need no versions.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::codec::LengthDelimitedCodec;

use super::clock::{ClockMap, Nanos};
use super::ports::Binding;
use crate::engine::station::{Fault, StationSpec};
use crate::ids::NodeId;
use crate::measure::Machine;
use crate::network::{LinkSpec, Meter, Topology};
use crate::os::Secret;
use crate::protocol::{Observation, TAG_BYTES};
use crate::units::{Span, Time};
use crate::workload::{ScheduledAction, Window};

/// The hidden subcommands.
pub(super) const AGENT: &str = "__agent";
pub(super) const WORKER: &str = "__worker";
pub(super) const TETHER: &str = "__tether";
/// An agent's first output is a line of this and its binary's hash. Frames follow.
pub(super) const GREETING: &str = "peerbench-agent ";
/// Either end of a connection gives the other up after this long without a frame.
pub(super) const LONGEST_SILENCE: Span = Span::from_secs(8);

/// What each datagram of a run starts with.
pub(super) type Tag = [u8; TAG_BYTES];

/// Differs from run to run whatever the seed, so that a datagram of another run is a stray.
pub(super) fn fresh_tag() -> Tag {
    (RandomState::new().hash_one(()) as u32).to_le_bytes()
}

/// From the orchestrator to an agent.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Also the heartbeat.
    Ping {
        sent: Nanos,
    },
    /// Has the next workers run in a folder with these files.
    Files(Vec<ProgramFile>),
    /// Starts a worker for each label, and hands it the encoded [`WorkerSpec`]. They are numbered from 0.
    StartWorkers(Vec<(String, Bytes)>),
    /// An encoded [`Instruction`] for each worker.
    TellEach(Vec<Bytes>),
    TellAll(Bytes),
    /// Until the workers are stopped.
    KeepCoresAwake,
    StartMeteringLoad,
    ReadLoad,
    /// Asks for the host's own address on the way to this one.
    FindSource(IpAddr),
    OpenProbe(Binding),
    /// Keeps sending probes, marked as from host `from`, to these addresses.
    Probe {
        tag: Tag,
        from: usize,
        targets: Vec<SocketAddr>,
    },
    /// Ends all workers and the probe.
    StopWorkers,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProgramFile {
    pub path: String,
    pub mode: u32,
    pub content: Bytes,
}

/// From an agent to the orchestrator.
#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    Hello(HostFacts),
    Pong {
        sent: Nanos,
        read: Nanos,
        wall: Nanos,
    },
    Workers(Vec<(usize, WorkerNews)>),
    Load(HostReading),
    Source(Option<IpAddr>),
    ProbeOpen {
        listens_on: u16,
        sends_from: u16,
    },
    Heard {
        from: usize,
        source: SocketAddr,
    },
    /// An order could not be carried out.
    Trouble(String),
    WorkersStopped,
}

/// What an agent finds on its host.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HostFacts {
    pub machine: Machine,
    /// The limits, raised as far as they go.
    pub open_files: u64,
    pub processes: u64,
    /// The address that ssh reached, as sshd tells it.
    pub ssh_address: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct HostReading {
    pub cpu_pct: f64,
    pub steal_pct: Option<f64>,
    pub memory_used_bytes: u64,
    pub worker_pss_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum WorkerNews {
    /// An encoded [`WorkerMessage`].
    Said(Bytes),
    /// How, as in "signal: 9 (SIGKILL)".
    Ended(String),
}

/// The first thing that a worker reads.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkerSpec {
    /// Its `SchemeSpec` as JSON, since postcard cannot hold a table.
    pub scheme: String,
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
    pub report_period: Span,
    /// From 0 to 1. Each worker has its own, so that they never all report at once.
    pub report_phase: f64,
}

/// From the orchestrator to a worker.
#[derive(Serialize, Deserialize)]
pub(super) enum Instruction {
    /// Every node's, by index.
    Addresses(Vec<SocketAddr>),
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
    /// Its stations' ports, in the order of the spec.
    Bound(Vec<u16>),
    Ready,
    Progress(Progress),
    Finished(Totals),
    Fault(Fault),
    Trouble(String),
    /// Whether any of its first bots got in, or why the first did not.
    Connected(Result<(), String>),
    ServerLog(String),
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
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub meters: Vec<(NodeId, Meter)>,
    pub strays: u64,
    pub kernel_drops: Option<u64>,
    pub counts: Counts,
    /// The process's CPU time in each second of the window. The server's worker alone takes it.
    pub cpu: Vec<Span>,
    pub target: TargetTotals,
}

/// From the worker of a real server, or from one of its bots'.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TargetTotals {
    /// The server's, after each second of the window.
    pub memory_bytes: Vec<u64>,
    /// To the server and from it, in the window.
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub bot_cpu_pct: Option<f64>,
    pub bots_left_unread: bool,
}

/// The datagrams that were due before the window closed. All of them are sent before a run ends, so those that
/// no worker has read by then are lost.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub sent: u64,
    pub read: u64,
}

pub(super) fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(u32::MAX as usize).new_codec()
}

pub(super) fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("control messages have a known length").into()
}

pub(super) fn decode<M: DeserializeOwned>(frame: &[u8]) -> std::io::Result<M> {
    postcard::from_bytes(frame).map_err(|error| std::io::Error::other(format!("a garbled message ({error})")))
}
