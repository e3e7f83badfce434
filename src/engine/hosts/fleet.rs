//! The connected hosts, as the orchestrator's synchronous code sees them.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use nix::sys::resource::Resource;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::clock::{self, ClockMap};
use super::cluster::{ClockSource, Cluster, Launcher, Role};
use super::connection::{self, ConnectionEvent, Shared};
use super::control::{HostFacts, HostReading, Notice, Order};
use super::launch::Binary;
use super::logins::Logins;
use super::ports::{Binding, look_up};
use super::sync::{HostClock, Ping};
use super::{agent, slurm};
use crate::engine::Stopped;

/// How often a wait looks for Ctrl-C.
pub(crate) const POLL_PERIOD: Duration = Duration::from_millis(100);
/// A living agent answers any order well within this.
const LONGEST_ANSWER: Duration = Duration::from_secs(30);
/// A burst of pings ends after so many, or after this long.
const BURST: (usize, Duration) = (30, Duration::from_millis(100));

type Heard = (usize, Result<Notice, Stopped>);

/// A host whose agent has said hello.
pub(crate) struct ConnectedHost {
    pub facts: HostFacts,
    /// Where other hosts send to.
    pub address: IpAddr,
    pub binding: Binding,
    /// The outer address of the NAT that it is behind, as the server's host sees it.
    pub nat: Option<IpAddr>,
    pub clock: HostClock,
}

#[derive(Default)]
struct HostState {
    /// `None` while there is no connection.
    orders: Option<UnboundedSender<Order>>,
    connected: Option<ConnectedHost>,
}

pub(crate) struct Fleet {
    runtime: Runtime,
    shared: Arc<Shared>,
    connections: JoinSet<()>,
    events: mpsc::Receiver<(usize, ConnectionEvent)>,
    /// What came while the fleet waited for something else. [`next`](Self::next) gives it first.
    deferred: VecDeque<(usize, Notice)>,
    states: Vec<HostState>,
    interrupted: &'static AtomicBool,
}

impl Fleet {
    /// Connects to nothing yet.
    pub fn new(cluster: Cluster, interrupted: &'static AtomicBool) -> std::io::Result<Self> {
        crate::os::raise_limit(Resource::RLIMIT_NOFILE);
        let (sender, events) = mpsc::channel();
        let states = cluster.hosts.iter().map(|_| HostState::default()).collect();
        let shared = Shared {
            binary: if cluster.launcher == Launcher::Local { Binary::default() } else { Binary::own()? },
            logins: Logins::new(cluster.launcher == Launcher::Ssh),
            cluster,
            events: sender,
            closing: CancellationToken::new(),
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self {
            runtime,
            shared: Arc::new(shared),
            connections: JoinSet::new(),
            events,
            deferred: VecDeque::new(),
            states,
            interrupted,
        })
    }

    /// This machine, with its agent in this very process. The workers are then in this process's group, so that
    /// Ctrl-Z stops them too, and there is no heartbeat to miss meanwhile.
    pub fn with_inner_agent(interrupted: &'static AtomicBool) -> std::io::Result<Self> {
        let mut fleet = Self::new(Cluster::local(), interrupted)?;
        let (orders, unread) = unbounded_channel();
        let (notices, mut unheard) = unbounded_channel();
        let events = fleet.shared.events.clone();
        fleet.states[0].orders = Some(orders);
        fleet.runtime.spawn(agent::serve(unread, notices));
        fleet.runtime.spawn(async move {
            while let Some(notice) = unheard.recv().await {
                _ = events.send((0, ConnectionEvent::Notice(notice, clock::monotonic())));
            }
        });
        Ok(fleet)
    }

    pub fn cluster(&self) -> &Cluster {
        &self.shared.cluster
    }

    pub fn hosts(&self) -> std::ops::Range<usize> {
        0..self.states.len()
    }

    pub fn name(&self, host: usize) -> &str {
        &self.cluster().hosts[host].name
    }

    pub fn is_up(&self, host: usize) -> bool {
        self.states[host].connected.is_some()
    }

    pub fn hosts_up(&self) -> Vec<usize> {
        self.hosts().filter(|host| self.is_up(*host)).collect()
    }

    /// Panics unless the host is up. The loss of one ends whatever was under way with an error.
    pub fn connected(&self, host: usize) -> &ConnectedHost {
        self.states[host].connected.as_ref().expect("the host is up")
    }

    pub fn clock_mut(&mut self, host: usize) -> &mut HostClock {
        &mut self.states[host].connected.as_mut().expect("the host is up").clock
    }

    pub fn set_nat(&mut self, host: usize, nat: Option<IpAddr>) {
        self.states[host].connected.iter_mut().for_each(|connected| connected.nat = nat);
    }

    /// Whether `to` is behind a NAT, and `from` outside it.
    pub fn crosses_nat(&self, from: usize, to: usize) -> bool {
        let [ours, theirs] = [from, to].map(|host| self.connected(host).nat);
        theirs.is_some() && theirs != ours
    }

    /// A run's failure on one host.
    pub fn failure(&self, host: usize, what: impl std::fmt::Display) -> Stopped {
        Stopped::Failed(format!("host {}: {what}", self.name(host)))
    }

    /// Connects each host that is not up. Returns a complaint for each that stays down.
    pub fn connect(&mut self) -> Result<Vec<String>, Stopped> {
        for (host, state) in self.states.iter_mut().enumerate().filter(|(_, state)| state.orders.is_none()) {
            let (orders, unsent) = unbounded_channel();
            state.orders = Some(orders);
            self.connections
                .spawn_on(connection::connect(self.shared.clone(), host, unsent), self.runtime.handle());
        }
        let mut complaints = Vec::new();
        while self.states.iter().any(|state| state.orders.is_some() && state.connected.is_none()) {
            let is_hello = |notice: &Notice| matches!(notice, Notice::Hello(_)).then_some(());
            match self.await_answer(Instant::now() + POLL_PERIOD, is_hello) {
                Err(Stopped::Failed(complaint)) => complaints.push(complaint),
                outcome => drop(outcome?),
            }
        }
        complaints.sort();
        Ok(complaints)
    }

    /// A host that was reached on loopback, as one's own machine is, needs another address for the other hosts.
    pub fn leave_loopback(&mut self) -> Result<(), Stopped> {
        let hosts = self.hosts_up();
        let server = Some(self.cluster().host_of(Role::Server)).filter(|host| self.is_up(*host));
        let mut addresses = server.iter().chain(&hosts).map(|host| self.connected(*host).address);
        let Some(outer) = addresses.find(|it| !it.is_loopback()) else { return Ok(()) };
        let sources = self.ask(
            |_| Order::FindSource(outer),
            |notice| if let Notice::Source(source) = notice { Some(*source) } else { None },
        )?;
        for (index, source) in hosts.into_iter().zip(sources) {
            let host = &self.shared.cluster.hosts[index];
            if let (Some(connected), Some(source), None) =
                (&mut self.states[index].connected, source, &host.address)
                && connected.address.is_loopback()
            {
                (connected.address, connected.binding.address) = (source, host.bind.unwrap_or(source));
            }
        }
        Ok(())
    }

    pub fn send(&self, host: usize, order: Order) {
        if let Some(orders) = &self.states[host].orders {
            _ = orders.send(order);
        }
    }

    pub fn send_to_all(&self, order: impl Fn() -> Order) {
        for host in self.hosts_up() {
            self.send(host, order());
        }
    }

    /// The next notice, or `None` at the deadline. A lost host and an agent's trouble are errors.
    pub fn next(&mut self, deadline: Instant) -> Result<Option<(usize, Notice)>, Stopped> {
        self.next_by_host(deadline)?.map(|(host, notice)| Ok((host, notice?))).transpose()
    }

    /// The same, with the host that such an error is of.
    pub fn next_by_host(&mut self, deadline: Instant) -> Result<Option<Heard>, Stopped> {
        match self.deferred.pop_front() {
            Some((host, notice)) => Ok(Some((host, Ok(notice)))),
            None => self.receive(deadline),
        }
    }

    /// What `pick` makes of the first new notice that it wants, or `None` at the deadline. The others are deferred.
    fn await_answer<T>(
        &mut self,
        deadline: Instant,
        pick: impl Fn(&Notice) -> Option<T>,
    ) -> Result<Option<(usize, T)>, Stopped> {
        while let Some((host, notice)) = self.receive(deadline)? {
            let notice = notice?;
            if let Some(answer) = pick(&notice) {
                return Ok(Some((host, answer)));
            }
            // A pong has done its work once the host's clock has it.
            if !matches!(notice, Notice::Pong { .. }) {
                self.deferred.push_back((host, notice));
            }
        }
        Ok(None)
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<Heard>, Stopped> {
        loop {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(Stopped::Interrupted);
            }
            let wait = deadline.saturating_duration_since(Instant::now()).min(POLL_PERIOD);
            match self.events.recv_timeout(wait) {
                Ok((host, event)) => return Ok(Some((host, self.take_in(host, event)))),
                Err(_) if Instant::now() >= deadline => return Ok(None),
                Err(_) => {}
            }
        }
    }

    fn take_in(&mut self, host: usize, event: ConnectionEvent) -> Result<Notice, Stopped> {
        let (notice, answered) = match event {
            ConnectionEvent::Notice(Notice::Trouble(trouble), _) => return Err(self.failure(host, trouble)),
            ConnectionEvent::Notice(notice, read) => (notice, read),
            ConnectionEvent::Lost(reason) => {
                self.states[host] = HostState::default();
                return Err(self.failure(host, reason));
            }
        };
        match (&notice, &mut self.states[host].connected) {
            (Notice::Hello(facts), _) => {
                let connected = self.admit(host, facts.clone());
                if connected.is_err() {
                    self.states[host] = HostState::default();
                }
                self.states[host].connected = Some(connected.map_err(|reason| self.failure(host, reason))?);
            }
            (&Notice::Pong { sent, read, wall }, Some(connected)) => {
                connected.clock.add(Ping { sent, read, answered });
                connected.clock.wall_offset = wall - read;
            }
            _ => {}
        }
        Ok(notice)
    }

    fn admit(&self, index: usize, mut facts: HostFacts) -> Result<ConnectedHost, String> {
        let host = &self.cluster().hosts[index];
        facts.machine.name.clone_from(&host.name);
        let name = match (&host.address, self.cluster().launcher_of(host)) {
            (Some(address), _) => address.clone(),
            (None, Launcher::Slurm) => slurm::node_address(&host.name),
            (None, Launcher::Local) => "127.0.0.1".into(),
            (None, _) => facts.ssh_address.clone().ok_or("sshd does not tell its address; set `address`")?,
        };
        // The interface after a link-local address is that host's, and it finds it again itself.
        let found = look_up((name.trim().split('%').next().unwrap_or_default(), 0));
        let address = found.ok_or(format!("cannot resolve {name:?}; set `address` to an IP address"))?.ip();
        let binding = Binding { address: host.bind.unwrap_or(address), ports: host.ports };
        Ok(ConnectedHost { facts, address, binding, nat: None, clock: HostClock::default() })
    }

    /// Gives each host that is up an order, and waits for the notice that `answer` picks from each.
    pub fn ask<T>(
        &mut self,
        order: impl Fn(&ConnectedHost) -> Order,
        answer: impl Fn(&Notice) -> Option<T>,
    ) -> Result<Vec<T>, Stopped> {
        let asked = self.hosts_up();
        for &host in asked.iter() {
            self.send(host, order(self.connected(host)));
        }
        let mut answers: Vec<Option<T>> = self.hosts().map(|_| None).collect();
        let deadline = Instant::now() + LONGEST_ANSWER;
        while let Some(&awaited) = asked.iter().find(|host| answers[**host].is_none()) {
            let next = self.await_answer(deadline, &answer)?;
            let (host, given) = next.ok_or_else(|| self.failure(awaited, "its agent is stuck"))?;
            answers[host] = Some(given);
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// Of each host that is up, since it was last told to start metering.
    pub fn read_loads(&mut self) -> Result<Vec<HostReading>, Stopped> {
        self.ask(
            |_| Order::ReadLoad,
            |notice| if let Notice::Load(load) = notice { Some(*load) } else { None },
        )
    }

    /// Ends all workers and probes, and passes over all that they still had to say.
    pub fn stop_workers(&mut self) -> Result<(), Stopped> {
        let mut awaited = self.hosts_up();
        self.send_to_all(|| Order::StopWorkers);
        let deadline = Instant::now() + LONGEST_ANSWER;
        while let Some(&first) = awaited.first() {
            match self.next(deadline) {
                Ok(Some((host, Notice::WorkersStopped))) => awaited.retain(|other| *other != host),
                Ok(Some(_)) => {}
                Ok(None) => {
                    return Err(Stopped::GaveUp(self.failure(first, "its workers do not end").to_string()));
                }
                Err(Stopped::Failed(_)) => awaited.retain(|host| self.is_up(*host)),
                Err(stopped) => return Err(stopped),
            }
        }
        Ok(())
    }

    /// Takes a burst of pings from each host, one after the other's answer.
    pub fn ping(&mut self) -> Result<(), Stopped> {
        let (began, mut counts) = (Instant::now(), vec![0; self.states.len()]);
        let since = clock::monotonic();
        let mut awaited = self.hosts_up();
        self.send_to_all(|| Order::Ping { sent: 0 });
        let is_answer =
            |notice: &Notice| matches!(notice, Notice::Pong { sent, .. } if *sent >= since).then_some(());
        while let Some(&first) = awaited.first() {
            let next = self.await_answer(began + LONGEST_ANSWER, is_answer)?;
            let (host, ()) = next.ok_or_else(|| self.failure(first, "its agent is stuck"))?;
            counts[host] += 1;
            if counts[host] < 3 || (counts[host] < BURST.0 && began.elapsed() < BURST.1) {
                self.send(host, Order::Ping { sent: 0 });
            } else {
                awaited.retain(|other| *other != host);
            }
        }
        Ok(())
    }

    /// Whether the agent is on this machine, and so reads this very clock.
    pub fn is_local(&self) -> bool {
        self.cluster().launcher == Launcher::Local
    }

    /// From a host's clock to the orchestrator's. Trusted wall clocks are all taken by way of the first host's,
    /// since the orchestrator's own may be wrong.
    pub fn clock_map(&self, host: usize) -> ClockMap {
        if self.is_local() {
            return ClockMap::default();
        }
        let clock = &self.connected(host).clock;
        match self.cluster().clock {
            ClockSource::Estimate => clock.estimate(),
            ClockSource::System => {
                let first = &self.connected(self.hosts_up()[0]).clock;
                let map = first.estimate();
                ClockMap { host: map.host + first.wall_offset - clock.wall_offset, ..map }
            }
        }
    }

    /// Where a sender on host `from` must send to reach this port of host `to`, unless that crosses a NAT.
    pub fn route(&self, from: usize, to: usize, port: u16) -> SocketAddr {
        let ConnectedHost { address, binding, .. } = self.connected(to);
        // A forwarded address need not work from the inside.
        let is_direct = from == to && !binding.address.is_unspecified();
        SocketAddr::new(if is_direct { binding.address } else { *address }, port)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.shared.closing.cancel();
        self.runtime.block_on(async { while self.connections.join_next().await.is_some() {} });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::hosts::control::WorkerNews;

    /// It has no agent: what it hears is what the test has queued.
    fn fleet_that_hears(notices: impl IntoIterator<Item = Notice>) -> Fleet {
        static INTERRUPTED: AtomicBool = AtomicBool::new(false);
        let mut fleet = Fleet::new(Cluster::local(), &INTERRUPTED).unwrap();
        fleet.states[0].connected = Some(fleet.admit(0, HostFacts::default()).unwrap());
        for notice in notices {
            fleet.shared.events.send((0, ConnectionEvent::Notice(notice, in_an_hour()))).unwrap();
        }
        fleet
    }

    fn in_an_hour() -> clock::Nanos {
        clock::monotonic() + 3_600_000_000_000
    }

    fn news_of(worker: usize) -> Notice {
        Notice::Workers(vec![(worker, WorkerNews::Ended(String::new()))])
    }

    fn pongs() -> impl Iterator<Item = Notice> {
        (0..BURST.0).map(|_| Notice::Pong { sent: in_an_hour(), read: in_an_hour(), wall: 0 })
    }

    fn workers_heard(fleet: &mut Fleet) -> Vec<usize> {
        let notices = std::iter::from_fn(|| fleet.next(Instant::now()).unwrap());
        notices
            .filter_map(|it| if let Notice::Workers(news) = it.1 { Some(news[0].0) } else { None })
            .collect()
    }

    #[test]
    fn what_workers_say_during_pings_and_questions_is_heard_afterwards_in_its_order() {
        let rest = [news_of(2), Notice::Source(None), news_of(3)];
        let mut fleet = fleet_that_hears([news_of(1)].into_iter().chain(pongs()).chain(rest));
        fleet.ping().unwrap();
        fleet.ask(|_| Order::ReadLoad, |notice| matches!(notice, Notice::Source(_)).then_some(())).unwrap();
        assert_eq!(workers_heard(&mut fleet), [1, 2, 3]);
    }

    #[test]
    fn nothing_of_stopped_workers_reaches_the_next_run() {
        let rest = [Notice::WorkersStopped, news_of(2)];
        let mut fleet = fleet_that_hears([news_of(1)].into_iter().chain(pongs()).chain(rest));
        fleet.ping().unwrap();
        fleet.stop_workers().unwrap();
        assert_eq!(workers_heard(&mut fleet), [2]);
    }
}
