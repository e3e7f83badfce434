//! The way to each host's worker: a child of this process, or of an agent on a cluster.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Child;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::worker::{LABEL, News, Task};
use crate::engine::Stopped;
use crate::engine::hosts::cluster::Cluster;
use crate::engine::hosts::control::{self, HostFile, Notice, Order, WORKER, WorkerNews};
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::hosts::fleet::Fleet;
use crate::experiment::Packer;
use crate::measure::Machine;
use crate::os;

/// How often a wait looks for Ctrl-C.
pub(super) const POLL_PERIOD: Duration = Duration::from_millis(100);

const TUNABLES: &str = "GLIBC_TUNABLES";
/// glibc then asks for transparent huge pages, which saves the largest runs nearly a tenth of their time.
const HUGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216";

pub(super) enum HostNews {
    News(News),
    /// The worker has ended, as in "signal: 9 (SIGKILL)".
    Ended(String),
    /// The host is of no more use, and why.
    Lost(String),
}

/// It is in this process's group, so that Ctrl-Z stops it too.
pub(super) struct LocalWorker(Child, ControlSocket);

impl LocalWorker {
    fn start(digests: &[String]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL_PERIOD))?;
        let mut command = os::own_command(WORKER)?;
        command.env(TUNABLES, std::env::var_os(TUNABLES).unwrap_or(HUGE_PAGES.into()));
        let child = command.arg(LABEL).stdin(OwnedFd::from(theirs)).spawn()?;
        let mut worker = Self(child, ControlSocket::over(ours));
        worker.1.send(&digests)?;
        Ok(worker)
    }

    fn end(&mut self) -> String {
        _ = self.0.kill();
        self.0.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for LocalWorker {
    fn drop(&mut self) {
        self.end();
    }
}

pub(super) enum Workers {
    Local(Option<LocalWorker>),
    Cluster {
        fleet: Fleet,
        files: Vec<HostFile>,
        unread: VecDeque<(usize, HostNews)>,
        /// A host for each worker that was told to stop, and may still have been heard since.
        stopping: Vec<usize>,
    },
}

impl Workers {
    /// Also returns a complaint for each host that it could not reach.
    pub fn on_cluster(
        path: &Path,
        packer: &Packer,
        interrupted: &'static AtomicBool,
    ) -> anyhow::Result<(Self, Vec<String>)> {
        let mut fleet = Fleet::new(Cluster::read_for_simulator(path)?, interrupted)?;
        let files = packer.files.iter().map(|(file, path)| HostFile::read(file, path.clone()));
        let (files, complaints) = (files.collect::<Result<_, _>>()?, fleet.connect()?);
        Ok((Self::Cluster { fleet, files, unread: VecDeque::new(), stopping: Vec::new() }, complaints))
    }

    /// By host. One that is down has none.
    pub fn machines(&self) -> Vec<Option<Machine>> {
        let Self::Cluster { fleet, .. } = self else { return vec![Some(Machine::this_one("local"))] };
        fleet
            .hosts()
            .map(|host| fleet.is_up(host).then(|| fleet.connected(host).facts.machine.clone()))
            .collect()
    }

    /// On a cluster.
    pub fn host_name(&self, host: usize) -> Option<&str> {
        if let Self::Cluster { fleet, .. } = self { Some(fleet.name(host)) } else { None }
    }

    /// Ends the host's worker, if it has one. Nothing more is heard of that.
    pub fn stop(&mut self, host: usize) {
        match self {
            Self::Local(worker) => *worker = None,
            Self::Cluster { fleet, unread, stopping, .. } => {
                fleet.send(host, Order::StopWorkers);
                unread.retain(|it| it.0 != host);
                stopping.push(host);
            }
        }
    }

    pub fn restart(&mut self, host: usize, digests: &[String]) -> Result<(), Stopped> {
        self.stop(host);
        match self {
            Self::Local(worker) => {
                let refused =
                    |error| Stopped::GaveUp(format!("cannot start the simulator's process: {error}"));
                *worker = Some(LocalWorker::start(digests).map_err(refused)?);
            }
            Self::Cluster { fleet, files, .. } => {
                fleet.send(host, Order::Files(files.clone()));
                fleet.send(host, Order::StartWorkers(vec![(LABEL.into(), control::encode(&digests))]));
            }
        }
        Ok(())
    }

    /// It must be ready. A worker that has ended is heard of soon enough.
    pub fn send(&mut self, host: usize, task: &Task) {
        match self {
            Self::Local(worker) => _ = worker.as_mut().map(|worker| worker.1.send(task)),
            Self::Cluster { fleet, .. } => fleet.send(host, Order::TellAll(control::encode(task))),
        }
    }

    /// `None` after a short wait.
    pub fn listen(&mut self) -> Result<Option<(usize, HostNews)>, Stopped> {
        match self {
            Self::Local(None) => Ok(None),
            Self::Local(Some(worker)) => Ok(match worker.1.wait() {
                Ok(news) => Some((0, HostNews::News(news))),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                Err(_) => Some((0, HostNews::Ended(worker.end()))),
            }),
            Self::Cluster { fleet, unread, stopping, .. } => {
                if unread.is_empty() {
                    match fleet.next_by_host(Instant::now() + POLL_PERIOD)? {
                        Some((host, Ok(Notice::WorkersStopped))) => {
                            _ = stopping.extract_if(.., |it| *it == host).next()
                        }
                        Some((host, Ok(Notice::Workers(all)))) if !stopping.contains(&host) => {
                            unread.extend(all.into_iter().map(|(_, news)| (host, decode(news))));
                        }
                        Some((host, Err(loss))) => unread.push_back((host, HostNews::Lost(loss.to_string()))),
                        _ => {}
                    }
                }
                Ok(unread.pop_front())
            }
        }
    }
}

fn decode(news: WorkerNews) -> HostNews {
    match news {
        WorkerNews::Said(frame) => {
            control::decode(&frame).map_or_else(|error| HostNews::Lost(error.to_string()), HostNews::News)
        }
        WorkerNews::Ended(how) => HostNews::Ended(how),
    }
}
