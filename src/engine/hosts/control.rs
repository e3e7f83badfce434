//! What the orchestrator and the agents say to each other. All run the same binary, so the messages need no versions.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::codec::{Encoder, LengthDelimitedCodec};

use super::clock::Nanos;
use super::ports::{Binding, ProbePort};
use crate::engine::Stopped;
use crate::measure::Machine;
use crate::protocol::TAG_BYTES;
use crate::units::Span;

/// The hidden subcommands.
pub(crate) const AGENT: &str = "__agent";
pub(crate) const WORKER: &str = "__worker";
pub(crate) const TETHER: &str = "__tether";
/// The label that tells the simulator's worker from a live run's.
pub(crate) const SIMULATOR: &str = "simulator";
/// The label of a worker that runs a script begins so.
pub(crate) const SCRIPT: &str = "script";
/// An agent's first output is a line of this and its binary's hash. Frames follow.
pub(crate) const GREETING: &str = "peerbench-agent ";
/// Either end of a connection gives the other up after this long without a frame.
pub(crate) const LONGEST_SILENCE: Span = Span::from_secs(8);

/// What each datagram of a run starts with.
pub(crate) type Tag = [u8; TAG_BYTES];

/// Differs from run to run whatever the seed, so that a datagram of another run is a stray.
pub(crate) fn fresh_tag() -> Tag {
    (RandomState::new().hash_one(()) as u32).to_le_bytes()
}

/// From the orchestrator to an agent.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Also the heartbeat.
    Ping {
        sent: Nanos,
    },
    /// Has the next workers run in a folder with these files.
    Files(Vec<HostFile>),
    /// Starts a worker for each label, and hands it its first frame. They are numbered from 0.
    StartWorkers(Vec<(String, Bytes)>),
    /// A frame for each worker.
    TellEach(Vec<Bytes>),
    TellAll(Bytes),
    /// Until the workers are stopped.
    KeepCoresAwake,
    StartMeteringLoad,
    ReadLoad,
    /// Asks for the host's own address on the way to this one.
    FindSource(IpAddr),
    OpenProbe(Binding, ProbePort, Tag),
    /// Sends probes, marked as from host `from`, to these addresses: at once, and then for a while.
    Probe {
        from: usize,
        targets: Vec<SocketAddr>,
    },
    /// Ends all workers and the probe.
    StopWorkers,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostFile {
    pub path: String,
    pub mode: u32,
    pub content: Bytes,
}

impl HostFile {
    /// `path` is where the host is to have it.
    pub fn read(file: &Path, path: String) -> Result<Self, Stopped> {
        let read =
            || Ok(Self { path, mode: fs::metadata(file)?.mode() & 0o777, content: fs::read(file)?.into() });
        read().map_err(|error: io::Error| Stopped::Failed(format!("cannot read {}: {error}", file.display())))
    }
}

/// From an agent to the orchestrator.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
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
        /// At the port that sends, and not at the one that only listens.
        at_sender: bool,
    },
    /// An order could not be carried out.
    Trouble(String),
    WorkersStopped,
}

/// What an agent finds on its host.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct HostFacts {
    pub machine: Machine,
    /// The limits, raised as far as they go.
    pub open_files: u64,
    pub processes: u64,
    pub ephemeral_ports: Option<usize>,
    /// Those that its Slurm job has there, and that it may not use.
    pub withheld_cores: usize,
    /// A socket's receive buffer, where the system grants less than is asked.
    pub capped_buffer_bytes: Option<u64>,
    /// The address that ssh reached, as sshd tells it.
    pub ssh_address: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct HostReading {
    pub cpu_pct: f64,
    pub steal_pct: Option<f64>,
    pub memory_used_bytes: u64,
    pub worker_pss_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum WorkerNews {
    Said(Bytes),
    /// How, as in "signal: 9 (SIGKILL)".
    Ended(String),
}

pub(crate) fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(u32::MAX as usize).new_codec()
}

pub(crate) fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("control messages have a known length").into()
}

/// In one write.
pub(crate) fn write_frame(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = BytesMut::new();
    codec().encode(encode(message), &mut frame)?;
    output.write_all(&frame)
}

pub(crate) fn decode<M: DeserializeOwned>(frame: &[u8]) -> io::Result<M> {
    postcard::from_bytes(frame).map_err(|error| io::Error::other(format!("a garbled message ({error})")))
}
