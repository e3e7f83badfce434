//! The agent: one on each host for the whole sweep. It starts and ends the host's workers, and passes messages between
//! them and the orchestrator. As a process of its own, it has the orchestrator on its standard input and output.

mod load;
mod probe;
mod spinners;
mod workers;

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::net::UdpSocket;
use std::os::fd::AsFd;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use nix::sys::resource::Resource;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::FramedRead;

use self::load::LoadMeter;
use self::probe::Probe;
use self::spinners::Spinners;
use self::workers::Workers;
use super::clock;
use super::control::{self, GREETING, HostFacts, HostReading, LONGEST_SILENCE, Notice, Order};
use super::launch::Binary;
use crate::measure::Machine;
use crate::os;

/// Workers' reports are passed on together after this long, which saves the orchestrator wake-ups.
const GATHERING: Duration = Duration::from_millis(10);

/// Serves until the orchestrator closes the connection or falls silent. A remote agent names its binary.
pub(crate) fn main(is_remote: bool) -> io::Result<()> {
    let hash = if is_remote { Binary::own()?.hash } else { String::new() };
    println!("{GREETING}{hash}");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (orders, unread) = unbounded_channel();
    let (notices, unwritten) = unbounded_channel();
    std::thread::spawn(|| write_notices(unwritten));
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            outcome = read_orders(orders) => outcome,
            () = serve(unread, notices) => Ok(()),
        }
    });
    // A thread may be stuck on a connection that has frozen.
    runtime.shutdown_background();
    outcome
}

fn facts() -> HostFacts {
    let allowed = os::platform().allowed_cores().map_or(usize::MAX, |cores| cores.len());
    let capped = |socket| os::ask_for_receive_buffer(&socket, os::RECEIVE_BUFFER_BYTES);
    HostFacts {
        machine: Machine::this_one(""),
        open_files: os::raise_limit(Resource::RLIMIT_NOFILE),
        processes: os::platform().raise_process_limit(),
        ephemeral_ports: super::ports::ephemeral_ports().map(|ports| ports.count()),
        withheld_cores: super::slurm::cpus_of_job().unwrap_or(0).saturating_sub(allowed),
        capped_buffer_bytes: UdpSocket::bind("127.0.0.1:0").ok().and_then(capped).map(|bytes| bytes as u64),
        ssh_address: std::env::var("SSH_CONNECTION").ok().and_then(|it| Some(it.split(' ').nth(2)?.into())),
    }
}

/// Each in one write. `stdout()` would split it at a newline's byte, and a jump host holds the second part for 40 ms.
fn write_notices(mut notices: UnboundedReceiver<Notice>) -> io::Result<()> {
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    while let Some(notice) = notices.blocking_recv() {
        control::write_frame(&mut output, &notice)?;
    }
    Ok(())
}

async fn read_orders(orders: UnboundedSender<Order>) -> io::Result<()> {
    let mut frames = FramedRead::new(tokio::io::stdin(), control::codec());
    let silence = |_| io::Error::other(format!("the orchestrator was silent for {LONGEST_SILENCE}"));
    while let Some(frame) = timeout(LONGEST_SILENCE.into(), frames.next()).await.map_err(silence)? {
        _ = orders.send(control::decode(&frame?)?);
    }
    Ok(())
}

/// Until the orders end.
pub(super) async fn serve(mut orders: UnboundedReceiver<Order>, notices: UnboundedSender<Notice>) {
    let mut agent = Agent {
        notices,
        workers: Workers::default(),
        to_start: VecDeque::new(),
        gathered: Vec::new(),
        probe: None,
        load: LoadMeter::new(),
        spinners: None,
    };
    agent.notify(Notice::Hello(facts()));
    let mut pass_on = Instant::now();
    loop {
        tokio::select! {
            biased;
            order = orders.recv() => {
                let Some(order) = order else { return };
                if let Err(error) = agent.carry_out(order) {
                    agent.notify(Notice::Trouble(error.to_string()));
                }
            }
            () = sleep_until(pass_on), if !agent.gathered.is_empty() => agent.pass_on(),
            news = agent.workers.listen() => {
                if agent.gathered.is_empty() {
                    pass_on = Instant::now() + GATHERING;
                }
                agent.gathered.push(news);
                if agent.workers.len() == 1 {
                    agent.pass_on();
                }
            }
            // One at a time, so that pings are answered meanwhile.
            () = tokio::task::yield_now(), if !agent.to_start.is_empty() => agent.start_next(),
        }
    }
}

struct Agent {
    notices: UnboundedSender<Notice>,
    workers: Workers,
    to_start: VecDeque<(String, Bytes)>,
    gathered: Vec<(usize, control::WorkerNews)>,
    probe: Option<Probe>,
    load: LoadMeter,
    spinners: Option<Spinners>,
}

impl Agent {
    fn notify(&self, notice: Notice) {
        _ = self.notices.send(notice);
    }

    fn pass_on(&mut self) {
        let gathered = std::mem::take(&mut self.gathered);
        self.notify(Notice::Workers(gathered));
    }

    fn carry_out(&mut self, order: Order) -> io::Result<()> {
        match order {
            Order::Ping { sent } => {
                self.notify(Notice::Pong { sent, read: clock::monotonic(), wall: clock::wall() })
            }
            Order::Files(files) => self.workers.lay_out(&files).map_err(|error| {
                io::Error::other(format!(
                    "cannot store the experiment's files in {}: {error}; set TMPDIR there",
                    std::env::temp_dir().display()
                ))
            })?,
            Order::StartWorkers(workers) => self.to_start = workers.into(),
            Order::TellEach(frames) => self.workers.tell(frames),
            Order::TellAll(frame) => self.workers.tell(std::iter::repeat(frame)),
            Order::KeepCoresAwake => {
                let refused = |error| {
                    io::Error::other(format!(
                        "cannot keep the cores awake: {error}; set live.keep_cores_awake = false"
                    ))
                };
                self.spinners = Some(Spinners::begin().map_err(refused)?);
            }
            Order::StartMeteringLoad => {
                self.spinners.as_mut().map(Spinners::read_cores_spent);
                self.load.begin();
            }
            Order::ReadLoad => {
                // What only keeps the cores awake is no load.
                let cpu_pct =
                    self.load.read_cpu_pct(self.spinners.as_mut().map_or(0.0, Spinners::read_cores_spent));
                self.load.system.refresh_memory();
                self.notify(Notice::Load(HostReading {
                    cpu_pct,
                    steal_pct: self.load.steal_pct(),
                    memory_used_bytes: self.load.system.used_memory(),
                    worker_pss_bytes: self.workers.mean_pss_bytes(),
                }));
            }
            Order::FindSource(towards) => self.notify(Notice::Source(probe::source_address(towards).ok())),
            Order::OpenProbe(binding, port, tag) => {
                self.probe = Some(Probe::open(binding, port, tag, &self.notices)?)
            }
            Order::Probe { from, targets } => {
                self.probe.as_mut().map_or(Ok(()), |it| it.send(from, targets))?
            }
            Order::StopWorkers => {
                (self.workers, self.probe, self.spinners) = (Workers::default(), None, None);
                self.to_start.clear();
                self.gathered.clear();
                self.notify(Notice::WorkersStopped);
            }
        }
        Ok(())
    }

    fn start_next(&mut self) {
        if let Some((label, spec)) = self.to_start.pop_front()
            && let Err(error) = self.workers.start(&label, spec)
        {
            self.to_start.clear();
            let remedy = "raise `ulimit -u`, or pack the peers with live.peers_per_process";
            self.notify(Notice::Trouble(format!("cannot start a process for {label}: {error}; {remedy}")));
        }
    }
}
