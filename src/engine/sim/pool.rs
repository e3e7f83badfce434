//! Shares the threads of this machine, or of a cluster, among a sweep's runs, and repeats a run that was cut off.

use std::collections::VecDeque;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::worker::{News, Task};
use super::workers::{HostNews, Workers};
use crate::engine::Stopped;
use crate::engine::hosts::fleet::POLL_PERIOD;
use crate::experiment::{BadInput, Experiment, Packer, PortableScenario};
use crate::measure::{Machine, PairFile, RunOutput};
use crate::units::Span;

/// A worker with runs speaks ten times a second.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// What the pool tells of a run, which goes by the caller's number.
pub(crate) enum RunNews {
    Progress(usize, f64),
    Finished(usize, Box<Finished>),
}

pub(crate) struct Finished {
    pub result: Result<RunOutput, Stopped>,
    pub wall: Span,
    pub pairs: Option<PairFile>,
}

struct Assignment {
    task: Task,
    /// It was in a process that ended. Whether it was the cause shows once it has one to itself.
    needs_own_process: bool,
    /// The host that it failed on, or that was lost under it, and why. It gets one more try, elsewhere.
    setback: Option<(usize, String)>,
    /// Of its latest try.
    pairs: Option<PairFile>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum WorkerState {
    #[default]
    None,
    Starting,
    Ready,
}

#[derive(Default)]
struct Host {
    /// 0 once it is lost.
    threads: usize,
    worker: WorkerState,
    /// How many tasks that worker has been given.
    given: usize,
    /// Why that worker is about to end.
    last_words: Option<String>,
    /// For how long the pool has listened to it in vain.
    silence: Duration,
    running: Vec<Assignment>,
}

impl Host {
    fn busy_threads(&self) -> usize {
        self.running.iter().map(|it| it.task.threads).sum()
    }

    fn free_threads(&self) -> usize {
        if self.running.iter().any(|it| it.needs_own_process) {
            0
        } else {
            self.threads - self.busy_threads()
        }
    }
}

pub(crate) struct Pool {
    pub packer: Packer,
    pub machines: Vec<Machine>,
    /// Where deliveries are written, if they are recorded.
    pub deliveries_folder: Option<PathBuf>,
    workers: Workers,
    hosts: Vec<Host>,
    most_threads: usize,
    waiting: VecDeque<Assignment>,
    news: VecDeque<RunNews>,
    interrupted: &'static AtomicBool,
}

fn warn(text: &str) {
    _ = writeln!(std::io::stderr(), "warning: {text}");
}

impl Pool {
    /// `jobs` is the threads in all, or else each core has one.
    pub fn start(
        experiment: &Experiment,
        cluster: Option<&Path>,
        jobs: Option<usize>,
        interrupted: &'static AtomicBool,
    ) -> anyhow::Result<Self> {
        let packer = Packer::new(&experiment.inputs, cluster.is_some())?;
        let mut workers = Workers::new(cluster, &packer, interrupted)?;
        let complaints = workers.fleet.connect()?;
        let fleet = &workers.fleet;
        anyhow::ensure!(!fleet.hosts_up().is_empty(), BadInput(complaints.join("\n")));
        for complaint in complaints {
            warn(&format!("{complaint}; the other hosts go on without it"));
        }
        let machine = |host| fleet.connected(host).facts.machine.clone();
        let threads = |host| match jobs {
            Some(jobs) if fleet.is_local() => jobs,
            _ if fleet.is_up(host) => machine(host).cores,
            _ => 0,
        };
        Ok(Self {
            packer,
            hosts: fleet.hosts().map(|host| Host { threads: threads(host), ..Host::default() }).collect(),
            machines: fleet.hosts_up().into_iter().map(machine).collect(),
            deliveries_folder: None,
            workers,
            most_threads: jobs.unwrap_or(usize::MAX),
            waiting: VecDeque::new(),
            news: VecDeque::new(),
            interrupted,
        })
    }

    /// Those that `most_threads` still allows.
    fn threads_left(&self) -> usize {
        self.most_threads.saturating_sub(self.hosts.iter().map(Host::busy_threads).sum())
    }

    /// How many more runs could start now.
    pub fn room(&self) -> usize {
        let free = self.hosts.iter().map(Host::free_threads).sum::<usize>().min(self.threads_left());
        if self.waiting.is_empty() { free } else { 0 }
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
            && self.news.is_empty()
            && self.hosts.iter().all(|host| host.running.is_empty())
    }

    /// Starts each repeat of a scenario under its number. With fewer than there is room for, each gets several threads.
    pub fn submit(&mut self, runs: impl IntoIterator<Item = (usize, PortableScenario, u32)>) {
        let records_deliveries = self.deliveries_folder.is_some();
        self.waiting.extend(runs.into_iter().map(|(id, scenario, repeat)| Assignment {
            task: Task { id, scenario, repeat, threads: 1, records_deliveries },
            pairs: None,
            needs_own_process: false,
            setback: None,
        }));
        self.start_waiting();
    }

    fn has_other_than(&self, index: usize) -> bool {
        self.hosts.iter().enumerate().any(|(other, host)| other != index && host.threads > 0)
    }

    fn start_waiting(&mut self) {
        let mut started = Vec::new();
        while let Some(next) = self.waiting.front().filter(|_| self.threads_left() > 0) {
            let avoided = next.setback.as_ref().map(|it| it.0).filter(|host| self.has_other_than(*host));
            let fits =
                |host: &Host| host.free_threads() > 0 && (!next.needs_own_process || host.running.is_empty());
            let fitting =
                (0..self.hosts.len()).rev().filter(|host| Some(*host) != avoided && fits(&self.hosts[*host]));
            let Some(host) = fitting.max_by_key(|host| self.hosts[*host].free_threads()) else { break };
            let Some(next) = self.waiting.pop_front() else { break };
            started.push((host, self.hosts[host].running.len()));
            let pairs = self.deliveries_folder.as_deref().map(PairFile::in_folder);
            self.hosts[host].running.push(Assignment {
                task: Task { threads: 1, ..next.task },
                pairs,
                ..next
            });
        }
        self.share_spare_threads(&started);
        for (host, place) in started {
            self.send(host, place);
        }
    }

    /// Deals them out one at a time, to the runs at these places of their hosts.
    fn share_spare_threads(&mut self, started: &[(usize, usize)]) {
        let mut takers = VecDeque::from(started.to_vec());
        while let Some((host, place)) = takers.pop_front() {
            if self.threads_left() > 0 && self.hosts[host].busy_threads() < self.hosts[host].threads {
                self.hosts[host].running[place].task.threads += 1;
                takers.push_back((host, place));
            }
        }
    }

    fn send(&mut self, index: usize, place: usize) {
        let host = &mut self.hosts[index];
        if host.worker == WorkerState::None || host.running[place].needs_own_process {
            (host.worker, host.given) = (WorkerState::Starting, 0);
            self.workers.restart(index, &self.packer.digests);
        }
        host.given += 1;
        if host.worker == WorkerState::Ready {
            self.workers.send(index, &host.running[place].task);
        }
    }

    /// Waits for the next news. It must not be idle.
    pub fn next(&mut self) -> Result<RunNews, Stopped> {
        loop {
            if let Some(news) = self.news.pop_front() {
                return Ok(news);
            }
            let (began, heard) = (Instant::now(), self.workers.listen()?);
            // Ctrl-C reaches a local worker too, and its end is no failure.
            if self.interrupted.load(Ordering::Relaxed)
                && !matches!(heard, Some((_, HostNews::News(News::Finished { .. }))))
            {
                return Err(Stopped::Interrupted);
            }
            if let Some((host, heard)) = heard.filter(|(host, _)| self.hosts[*host].threads > 0) {
                self.take_in(host, heard);
            }
            // This process may have been stopped itself, which is no silence of theirs.
            self.note_silence(began.elapsed().min(POLL_PERIOD));
        }
    }

    fn note_silence(&mut self, listened: Duration) {
        for index in 0..self.hosts.len() {
            let host = &mut self.hosts[index];
            let should_speak = host.worker == WorkerState::Ready && !host.running.is_empty();
            host.silence = if should_speak { host.silence + listened } else { Duration::ZERO };
            if host.silence > LONGEST_SILENCE
                && let Some(name) = self.workers.host_name(index)
            {
                self.take_in(index, HostNews::Lost(format!("host {name}: its simulator is frozen")));
            }
        }
    }

    fn take_in(&mut self, index: usize, heard: HostNews) {
        let host = &mut self.hosts[index];
        host.silence = Duration::ZERO;
        match heard {
            HostNews::News(News::Progress { id, share }) => self.news.push_back(RunNews::Progress(id, share)),
            HostNews::News(News::Pairs { id, chunk }) => {
                let own = host.running.iter_mut().filter(|it| it.task.id == id);
                own.flat_map(|it| &mut it.pairs).for_each(|pairs| pairs.append(&chunk));
            }
            HostNews::News(News::Ready) => {
                host.worker = WorkerState::Ready;
                host.running.iter().for_each(|it| self.workers.send(index, &it.task));
            }
            HostNews::News(News::Finished { id, result, wall }) => {
                let Some(mut assignment) = host.running.extract_if(.., |it| it.task.id == id).next() else {
                    return self.start_waiting();
                };
                match result.and_then(|output| output.unpack().map_err(|error| error.to_string())) {
                    Ok(output) => {
                        let pairs = assignment.pairs.take();
                        self.on_success(index, assignment, Finished { result: Ok(output), wall, pairs })
                    }
                    Err(reason) => self.on_failure(index, assignment, reason),
                }
            }
            HostNews::News(News::OutOfMemory { peak_bytes }) => {
                host.last_words = Some(format!("it ran out of memory at {:.1} GB", peak_bytes as f64 / 1e9));
            }
            HostNews::Ended(how) => self.on_end(index, &how),
            HostNews::Lost(reason) => self.on_loss(index, &reason),
        }
        self.start_waiting();
    }

    fn on_end(&mut self, index: usize, how: &str) {
        let host = &mut self.hosts[index];
        host.worker = WorkerState::None;
        let cause = host
            .last_words
            .take()
            .unwrap_or_else(|| format!("its process ended ({how}), perhaps out of memory"));
        for assignment in host.running.drain(..) {
            if host.given == 1 {
                let reason = format!("{cause}; to save memory, lower the peers, the rates or the duration");
                self.news.push_back(failure(&assignment, Stopped::Failed(reason)));
            } else {
                self.waiting.push_back(Assignment { needs_own_process: true, ..assignment });
            }
        }
    }

    fn on_success(&mut self, index: usize, Assignment { task, setback, .. }: Assignment, finished: Finished) {
        self.news.push_back(RunNews::Finished(task.id, Box::new(finished)));
        // A run is the same everywhere, so the fault was the host's, such as a missing interpreter.
        if let Some((faulty, reason)) = setback.filter(|it| it.0 != index && self.hosts[it.0].threads > 0) {
            self.on_loss(faulty, &reason);
        }
    }

    fn on_failure(&mut self, index: usize, assignment: Assignment, reason: String) {
        match self.workers.host_name(index) {
            Some(name) => self.try_elsewhere(index, assignment, format!("host {name}: {reason}")),
            None => self.news.push_back(failure(&assignment, Stopped::Failed(reason))),
        }
    }

    fn try_elsewhere(&mut self, index: usize, assignment: Assignment, reason: String) {
        if assignment.setback.is_none() && self.has_other_than(index) {
            return self.waiting.push_back(Assignment { setback: Some((index, reason)), ..assignment });
        }
        let earlier = assignment.setback.as_ref().and_then(|it| self.workers.host_name(it.0));
        let earlier = earlier.map_or(String::new(), |name| format!(" (its first try was on {name})"));
        self.news.push_back(failure(&assignment, Stopped::Failed(reason + &earlier)));
    }

    fn on_loss(&mut self, index: usize, reason: &str) {
        self.workers.stop(index);
        self.hosts[index].threads = 0;
        let running = std::mem::take(&mut self.hosts[index].running);
        if self.hosts.iter().all(|host| host.threads == 0) {
            let gave_up = |it| failure(&it, Stopped::GaveUp(format!("{reason}, and no other host is left")));
            return self.news.extend(running.into_iter().chain(self.waiting.drain(..)).map(gave_up));
        }
        warn(&format!("{reason}; its runs go to the other hosts"));
        for assignment in running {
            self.try_elsewhere(index, assignment, reason.into());
        }
    }
}

fn failure(assignment: &Assignment, stopped: Stopped) -> RunNews {
    RunNews::Finished(
        assignment.task.id,
        Box::new(Finished { result: Err(stopped), wall: Span::ZERO, pairs: None }),
    )
}
