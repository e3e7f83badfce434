//! The way to each host's worker, which is through that host's agent.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use itertools::Itertools;

use super::worker::{News, Task};
use crate::engine::Stopped;
use crate::engine::hosts::cluster::Cluster;
use crate::engine::hosts::control::{self, HostFile, Notice, Order, SIMULATOR, WorkerNews};
use crate::engine::hosts::fleet::{Fleet, POLL_PERIOD};
use crate::experiment::Packer;

pub(super) enum HostNews {
    News(News),
    /// The worker has ended, as in "signal: 9 (SIGKILL)".
    Ended(String),
    /// The host is of no more use, and why.
    Lost(String),
}

pub(super) struct Workers {
    pub fleet: Fleet,
    files: Vec<HostFile>,
    unread: VecDeque<(usize, HostNews)>,
    /// A host for each worker that was told to stop, and may still have been heard since.
    stopping: Vec<usize>,
}

impl Workers {
    /// Connects to nothing yet.
    pub fn new(
        cluster: Option<&Path>,
        packer: &Packer,
        interrupted: &'static AtomicBool,
    ) -> anyhow::Result<Self> {
        let fleet = match cluster {
            Some(path) => Fleet::new(Cluster::read_for_simulator(path)?, interrupted)?,
            None => Fleet::with_inner_agent(interrupted)?,
        };
        let files = packer.files.iter().map(|(file, path)| HostFile::read(file, path.clone()));
        Ok(Self { fleet, files: files.try_collect()?, unread: VecDeque::new(), stopping: Vec::new() })
    }

    /// On a cluster.
    pub fn host_name(&self, host: usize) -> Option<&str> {
        (!self.fleet.is_local()).then(|| self.fleet.name(host))
    }

    /// Ends the host's worker, if it has one. Nothing more is heard of that.
    pub fn stop(&mut self, host: usize) {
        self.fleet.send(host, Order::StopWorkers);
        self.unread.retain(|it| it.0 != host);
        self.stopping.push(host);
    }

    pub fn restart(&mut self, host: usize, digests: &[String]) {
        self.stop(host);
        if !self.fleet.is_local() {
            self.fleet.send(host, Order::Files(self.files.clone()));
        }
        self.fleet.send(host, Order::StartWorkers(vec![(SIMULATOR.into(), control::encode(&digests))]));
    }

    /// It must be ready. A worker that has ended is heard of soon enough.
    pub fn send(&self, host: usize, task: &Task) {
        self.fleet.send(host, Order::TellAll(control::encode(task)));
    }

    /// `None` after a short wait.
    pub fn listen(&mut self) -> Result<Option<(usize, HostNews)>, Stopped> {
        if self.unread.is_empty() {
            match self.fleet.next_by_host(Instant::now() + POLL_PERIOD)? {
                Some((host, Ok(Notice::WorkersStopped))) => {
                    _ = self.stopping.extract_if(.., |it| *it == host).next()
                }
                Some((host, Ok(Notice::Workers(all)))) if !self.stopping.contains(&host) => {
                    self.unread.extend(all.into_iter().map(|(_, news)| (host, decode(news))));
                }
                Some((host, Err(loss))) => self.unread.push_back((host, HostNews::Lost(loss.to_string()))),
                _ => {}
            }
        }
        Ok(self.unread.pop_front())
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
