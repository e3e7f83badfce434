//! The connection to one agent. It lives on a thread of its own, so that heartbeats go on between runs.

use std::collections::VecDeque;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use futures_util::{SinkExt, StreamExt};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{MissedTickBehavior, timeout};
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::sync::CancellationToken;

use super::clock::{self, Nanos};
use super::cluster::{Cluster, Launcher};
use super::control::{self, LONGEST_SILENCE, Notice, Order};
use super::launch::{self, Binary, Refusal};
use super::logins::Logins;
use super::ssh;

const HEARTBEAT: Duration = Duration::from_millis(200);
/// How long ssh, srun or the agent gets to end by itself.
const GRACE: Duration = Duration::from_millis(1500);
const LAST_WORDS: usize = 4;

pub(crate) enum ConnectionEvent {
    /// With the time when it was read.
    Notice(Notice, Nanos),
    /// Why. It is the connection's last event.
    Lost(String),
}

/// What all connections share.
pub(crate) struct Shared {
    pub cluster: Cluster,
    pub binary: Binary,
    pub(super) logins: Logins,
    pub events: mpsc::Sender<(usize, ConnectionEvent)>,
    pub closing: CancellationToken,
}

/// Starts the host's agent, and serves it until it is lost or the fleet closes.
pub(crate) async fn connect(shared: Arc<Shared>, host: usize, orders: UnboundedReceiver<Order>) {
    let reason = serve(&shared, host, orders).await.unwrap_or_else(|error| error.to_string());
    _ = shared.events.send((host, ConnectionEvent::Lost(reason)));
}

async fn serve(
    shared: &Arc<Shared>,
    index: usize,
    orders: UnboundedReceiver<Order>,
) -> anyhow::Result<String> {
    let host = &shared.cluster.hosts[index];
    let (launcher, mut login) = (shared.cluster.launcher_of(host), None);
    if launcher != Launcher::Local {
        login =
            Some(shared.logins.turn().await.context("not tried, since a jump host refused the first login")?);
    }
    anyhow::ensure!(!shared.closing.is_cancelled(), "closed");
    // A slow Slurm must not hold up the other hosts' heartbeats.
    let own = shared.clone();
    let compose = move || launch::command(&own.cluster, &own.cluster.hosts[index], &own.binary);
    let mut command = tokio::task::spawn_blocking(compose).await??;
    // In a group of its own, Ctrl-C reaches the orchestrator alone, which then ends things in order.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = Command::from(command).kill_on_drop(true).spawn();
    let mut child = child.map_err(|error| anyhow::anyhow!("cannot start a process: {error}"))?;
    let (Some(mut input), Some(output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let (mut last_words, is_up) = (VecDeque::new(), AtomicBool::new(false));
    let conversation = async {
        let mut output = BufReader::new(output);
        if let Err(refusal) =
            launch::handshake((&mut input, &mut output), launcher, host, &shared.binary).await
        {
            return refusal;
        }
        login.take().inspect(|_| shared.logins.note_outcome(false));
        is_up.store(true, Ordering::Relaxed);
        tokio::select! {
            what = read_notices(shared, index, output) => Refusal { what, remedy: String::new() },
            never = write_orders(input, orders) => never,
        }
    };
    let ending = async {
        let refusal = shared.closing.run_until_cancelled(conversation).await;
        (refusal, end(&mut child).await)
    };
    // srun says that it is queued, which is worth seeing at once.
    let echo = || launcher == Launcher::Slurm || is_up.load(Ordering::Relaxed);
    let (refusal, status) = {
        let mut listening = std::pin::pin!(read_errors(errors, &host.name, echo, &mut last_words));
        let mut ending = std::pin::pin!(ending);
        tokio::select! {
            () = &mut listening => ending.await,
            ended = &mut ending => {
                _ = timeout(Duration::from_millis(100), listening).await;
                ended
            }
        }
    };
    let Some(Refusal { what, mut remedy }) = refusal else { return Ok("closed".into()) };
    let status = status.filter(|status| !status.success()).map(|status| status.to_string());
    let details = if last_words.is_empty() { status } else { Some(Vec::from(last_words).join(" / ")) };
    let details = details.map_or(String::new(), |details| format!(" ({details})"));
    if let Some(_turn) = login {
        let was_refused = ssh::was_refused_by_jump_host(&details);
        shared.logins.note_outcome(was_refused);
        if was_refused {
            remedy = ssh::JUMP_HOST_REMEDY.into();
        }
    }
    Ok(format!("{what}{details}{}{remedy}", if remedy.is_empty() { "" } else { "; " }))
}

/// Its input must be closed, which an agent takes as the order to end. Returns its status if that was enough.
async fn end(child: &mut Child) -> Option<ExitStatus> {
    if let Ok(status) = timeout(GRACE, child.wait()).await {
        return status.ok();
    }
    // An srun that is killed outright leaves its job in the queue, and that job then holds a node for good.
    let id = Pid::from_raw(child.id()? as i32);
    _ = kill(id, Signal::SIGTERM).and_then(|()| kill(id, Signal::SIGCONT));
    _ = timeout(GRACE, child.wait()).await;
    _ = child.kill().await;
    None
}

async fn read_notices(shared: &Shared, host: usize, output: BufReader<ChildStdout>) -> String {
    let mut frames = FramedRead::new(output, control::codec());
    loop {
        let frame = match timeout(LONGEST_SILENCE.into(), frames.next()).await {
            Err(_) => return format!("it has not answered for {LONGEST_SILENCE}"),
            Ok(None) => return "the connection to its agent closed".into(),
            Ok(Some(frame)) => frame,
        };
        let read = clock::monotonic();
        match frame.and_then(|frame| control::decode(&frame)) {
            Ok(notice) => _ = shared.events.send((host, ConnectionEvent::Notice(notice, read))),
            Err(error) => return format!("the connection to its agent broke: {error}"),
        }
    }
}

/// Never returns: it is for the reader to say why a connection ended.
async fn write_orders<Never>(input: ChildStdin, mut orders: UnboundedReceiver<Order>) -> Never {
    let mut frames = FramedWrite::new(input, control::codec());
    let mut heartbeat = tokio::time::interval(HEARTBEAT);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let mut order = tokio::select! {
            Some(order) = orders.recv() => order,
            _ = heartbeat.tick() => Order::Ping { sent: 0 },
        };
        if let Order::Ping { sent } = &mut order {
            *sent = clock::monotonic();
        }
        if frames.send(control::encode(&order)).await.is_err() {
            return std::future::pending().await;
        }
    }
}

/// Keeps the last lines, and shows what schemes print.
async fn read_errors(errors: ChildStderr, host: &str, echo: impl Fn() -> bool, last: &mut VecDeque<String>) {
    let mut lines = BufReader::new(errors).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        if line.is_empty() {
            continue;
        }
        if echo() {
            _ = writeln!(std::io::stderr(), "{host}: {line}");
        }
        if last.len() == LAST_WORDS {
            last.pop_front();
        }
        last.push_back(line);
    }
}
