//! What a WebSocket bot costs, beside other load generators. Each sends 10 positions a second, and parses 20 snapshots of ten
//! players. The CPU time and the memory are those of all a generator's processes. It needs Linux and Node 22.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::bare_client;
use crate::command::{Row, descendants, install, scratch};
use crate::scorecard::{Scorecard, Target};
use crate::sim::median;

/// The machine's speed drifts, so the generators take turns, and a ratio is of two turns in one round. The limit against the bare
/// client is the closest, and that takes part in all rounds.
const ROUNDS: usize = 9;
const ROUNDS_OF_ALL: usize = 3;
const SETTLING: Duration = Duration::from_secs(4);
const WINDOW: Duration = Duration::from_secs(5);
const LONGEST_LOGIN: Duration = Duration::from_secs(40);
const MICROS_A_TICK: f64 = 10_000.0;

/// Dropping it kills its process group.
struct Started(Child);

impl Started {
    fn new(command: &mut Command) -> Result<Self> {
        Ok(Self(command.current_dir(folder()).process_group(0).spawn()?))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if self.0.try_wait().is_ok_and(|status| status.is_none()) {
            _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGKILL);
            _ = self.0.wait();
        }
    }
}

struct Server(Started, BufReader<ChildStdout>);

impl Server {
    fn start() -> Result<Self> {
        let mut server = Started::new(
            Command::new("node").arg("server.mjs").stdin(Stdio::piped()).stdout(Stdio::piped()),
        )?;
        let output = server.0.stdout.take().context("it is piped")?;
        Ok(Self(server, BufReader::new(output)))
    }

    fn line(&mut self) -> Result<String> {
        Ok((&mut self.1).lines().next().context("the server has ended")??)
    }

    /// Its clients, the positions that it has got, and the snapshots that it has sent.
    fn counts(&mut self) -> Result<[f64; 3]> {
        self.0.0.stdin.as_ref().context("it is piped")?.write_all(b"\n")?;
        self.line()?.split(' ').flat_map(str::parse).collect_array().context("no counts")
    }
}

fn folder() -> PathBuf {
    scratch().join("websocket")
}

fn read_proc(process: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default()
}

fn cpu_micros(process: u32) -> f64 {
    let stat = read_proc(process, "stat");
    let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
    times.flat_map(str::parse::<f64>).sum::<f64>() * MICROS_A_TICK
}

fn pss_kb(process: u32) -> f64 {
    let rollup = read_proc(process, "smaps_rollup");
    rollup.split("\nPss:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0.0)
}

struct Cost {
    micros: f64,
    /// Without Node's processes.
    own_micros: f64,
    kb: f64,
    sent_pct: f64,
}

/// `generator` gets the server's port. One that `ends` by itself is waited for.
fn cost_of(clients: u32, ends: bool, generator: impl FnOnce(&str) -> Result<Command>) -> Result<Cost> {
    let mut server = Server::start()?;
    let port = server.line()?;
    let mut command = generator(&port)?;
    command
        .env("PORT", port)
        .env("CLIENTS", clients.to_string())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let (mut generator, began) = (Started::new(&mut command)?, Instant::now());
    while server.counts()?[0] < clients.into() {
        ensure!(began.elapsed() < LONGEST_LOGIN, "{command:?} did not log all its clients in");
        std::thread::sleep(Duration::from_millis(250));
    }
    std::thread::sleep(SETTLING);
    let all = [descendants(generator.0.id()), vec![generator.0.id()]].concat();
    let own =
        Vec::from_iter(all.iter().copied().filter(|it| !read_proc(*it, "cmdline").starts_with("node\0")));
    let mut sample = || {
        anyhow::Ok((server.counts()?, [&all, &own].map(|it| it.iter().copied().map(cpu_micros).sum::<f64>())))
    };
    let (counts_before, cpu_before) = sample()?;
    std::thread::sleep(WINDOW);
    let (counts, cpu) = sample()?;
    let [micros, own_micros] = [0, 1].map(|it| (cpu[it] - cpu_before[it]) / (counts[2] - counts_before[2]));
    let sent_pct = (counts[1] - counts_before[1]) * 10.0 / f64::from(clients) / WINDOW.as_secs_f64();
    let kb = all.into_iter().map(pss_kb).sum();
    ensure!(!ends || generator.0.wait()?.success(), "{command:?} has failed");
    Ok(Cost { micros, own_micros, kb, sent_pct })
}

fn of_peerbench(target: &str, bots: u32) -> Result<(Cost, Row)> {
    let out = folder().join(format!("{target}-{bots}"));
    _ = std::fs::remove_dir_all(&out);
    let cost = cost_of(bots, true, |port| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_peerbench"));
        let settings = [
            format!("scheme={target}"),
            format!("peers={bots}"),
            format!("targets.{target}.address=127.0.0.1:{port}"),
        ];
        command.args(["run", "bots.toml", "--out"]).arg(&out).args(settings.map(|it| format!("--set={it}")));
        Ok(command)
    })?;
    Ok((cost, csv::Reader::from_path(out.join("summary.csv"))?.deserialize().next().context("no row")??))
}

fn prepare() -> Result<()> {
    std::fs::create_dir_all(folder())?;
    for file in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/websocket"))?.flatten()
    {
        std::fs::copy(file.path(), folder().join(file.file_name()))?;
    }
    let npm = "npm install --ignore-scripts --no-audit --no-fund --prefix";
    install(&folder(), "node_modules/ws", &format!("{npm} . ws@8.23.4"))?;
    install(
        &folder(),
        "artillery/node_modules/.bin/artillery",
        &format!("{npm} artillery artillery@2.0.34"),
    )?;
    let pip =
        "python3 -m venv locust && locust/bin/pip install --quiet locust==2.48.0 websocket-client==1.9.2";
    install(&folder(), "locust/bin/locust", pip)
}

pub fn measure(scorecard: &mut Scorecard) -> Result<()> {
    prepare()?;
    let mut memory_kb = Vec::new();
    for bots in [300, 1000] {
        let of_command = |program: PathBuf, arguments: &str| {
            let mut command = Command::new(program);
            command
                .args(arguments.split(' '))
                .env("ARTILLERY_DISABLE_TELEMETRY", "true")
                .env("ARTILLERY_SKIP_NEW_VERSION_CHECK", "true");
            cost_of(bots, false, |_| Ok(command))
        };
        let locust = format!("--headless --only-summary --users {bots} --spawn-rate {bots} --run-time 60s");
        let others = [
            ("the bare Rust client", std::env::current_exe()?, bare_client::ROLE, 2.5),
            (
                "Artillery",
                folder().join("artillery/node_modules/.bin/artillery"),
                "run --quiet artillery.yml",
                1.0,
            ),
            ("Locust", folder().join("locust/bin/locust"), &locust, 0.5),
        ];
        // Locust cannot hold 1,000.
        let others = &others[..if bots == 1000 { 2 } else { 3 }];
        let (mut own, mut theirs, mut limited) =
            (Vec::new(), Vec::from_iter(others.iter().map(|_| Vec::new())), 0.0);
        for round in 0..ROUNDS {
            let (cost, row) = of_peerbench("script", bots)?;
            own.push(cost);
            limited += f64::from(row["harness"] == "limited");
            let taking_part = if round < ROUNDS_OF_ALL { others } else { &others[..1] };
            for (costs, (_, program, arguments, _)) in theirs.iter_mut().zip(taking_part) {
                costs.push(of_command(program.clone(), arguments)?);
            }
        }
        let usual = |costs: &[Cost], of: fn(&Cost) -> f64| median(costs.iter().map(of).collect());
        let what = format!("{bots} bots of a script: CPU for a snapshot");
        scorecard.add(&what, usual(&own, |it| it.micros), "µs", Target::None);
        scorecard.add(
            "their positions that were sent",
            usual(&own, |it| it.sent_pct),
            "%",
            Target::AtLeast(99.0),
        );
        scorecard.add("their runs whose harness was `limited`", limited, "", Target::AtMost(0.0));
        memory_kb.push(usual(&own, |it| it.kb));
        for (other, (name, .., most)) in theirs.iter().zip(others) {
            let (sent_pct, mb) = (usual(other, |it| it.sent_pct), usual(other, |it| it.kb) / 1000.0);
            let what = format!("{name}, which sent {sent_pct:.0}% and took {mb:.0} MB");
            scorecard.add(&what, usual(other, |it| it.micros), "µs", Target::None);
            let ratios = || own.iter().zip(other).map(|(own, other)| own.micros / other.micros);
            let (least, greatest) = ratios().minmax().into_option().context("no round")?;
            let what = format!("the script's, against that ({least:.2} to {greatest:.2} by round)");
            scorecard.add(&what, median(ratios().collect()), "times", Target::AtMost(*most));
        }
    }
    scorecard.add(
        "memory for each further bot",
        (memory_kb[1] - memory_kb[0]) / 700.0,
        "KB",
        Target::AtMost(25.0),
    );
    scorecard.add("all memory at 1,000 bots", memory_kb[1] / 1000.0, "MB", Target::None);
    for (target, lines) in [("program", "snapshot"), ("shows", "show")] {
        let (cost, _) = of_peerbench(target, 300)?;
        scorecard.add(
            &format!("300 bots of a Node program with `{lines}` lines"),
            cost.micros,
            "µs",
            Target::None,
        );
        scorecard.add("peerbench's share of that", cost.own_micros, "µs", Target::None);
    }
    Ok(())
}
