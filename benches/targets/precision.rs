//! How exact and how prompt the live harness is. These hold only on an idle machine, so no test asks for them.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};

use crate::processes::{Background, assert_none_left, freeze, has_proc, wait_until};
use crate::scorecard::{Scorecard, Target};
use crate::support::{Sandbox, number};
use crate::target_support::{LONG_HOPS, with_mock, with_the_udp_example};

/// Every delivery takes `PATH_MS`, but for what the machine adds.
const WORLD: &str =
    "scheme = 'server'\npeers = 10\nwarmup = '1s'\nworld.size = 300\nnetwork.uplink = '1Mbit/s'\n";
const PATH_MS: f64 = 40.0;

pub fn measure(scorecard: &mut Scorecard) {
    if has_proc() {
        frozen_server(scorecard);
        lost_processes(scorecard);
    }
    shortest_delays(scorecard);
    verdicts(scorecard);
    backlog_of_a_pause(scorecard);
}

/// Returns when the run's window opens.
fn start(sandbox: &Sandbox, duration: &str) -> Background {
    sandbox.write("e.toml", format!("{WORLD}duration = '{duration}'"));
    let sweep = Background::start(sandbox, sandbox.command("run e.toml --out out"));
    sweep.await_window(11, Duration::from_secs(1));
    sweep
}

fn frozen_server(scorecard: &mut Scorecard) {
    let sandbox = Sandbox::new();
    let mut sweep = start(&sandbox, "4s");
    freeze(&[sweep.process("server")], Duration::from_millis(300));
    sweep.assert_exits(Some(0));
    let row = sandbox.table("out/runs.csv").remove(0);
    let error = (number(&row, "p99_ms") - PATH_MS - number(&row, "harness_p99_ms")).abs();
    scorecard.add("error of `harness_p99_ms` after a freeze of 0.3 s", error, "ms", Target::AtMost(2.0));
}

fn lost_processes(scorecard: &mut Scorecard) {
    let sandbox = Sandbox::new();
    let sweep = start(&sandbox, "1h");
    // This one cannot see its input close.
    kill(sweep.process("peer-3"), Signal::SIGSTOP).unwrap();
    let killed = Instant::now();
    sweep.signal(Signal::SIGKILL);
    assert_none_left(&sandbox);
    let seconds = killed.elapsed().as_secs_f64();
    scorecard.add("a killed sweep's processes are gone after", seconds, "s", Target::AtMost(3.0));

    let sandbox = Sandbox::new();
    let sweep = start(&sandbox, "1h");
    let stopped = Instant::now();
    kill(sweep.process("__agent"), Signal::SIGSTOP).unwrap();
    wait_until("the run is stored", || sandbox.path("out/runs.csv").exists());
    let seconds = stopped.elapsed().as_secs_f64();
    scorecard.add("a silent host fails its run after", seconds, "s", Target::AtMost(15.0));
}

fn shortest_delays(scorecard: &mut Scorecard) {
    let Some((mock, udp)) = with_mock("'hold'").zip(with_the_udp_example()) else { return };
    mock.point(0, "mock.toml --set duration=1s");
    let added = mock.least_delay_ms() - PATH_MS - 30.0;
    scorecard.add("added to the shortest delay, built-in bots", added, "ms", Target::AtMost(2.0));
    udp.point(0, "udp.toml --set peers=20 --set duration=2s");
    let added = udp.least_delay_ms() - PATH_MS;
    scorecard.add("added to the shortest delay, a bot program", added, "ms", Target::AtMost(3.0));
}

/// The tests let a busy machine leave each of these `harness-limited`.
fn verdicts(scorecard: &mut Scorecard) {
    let mut wrong = 0.0;
    for (fault, status) in [
        ("none", "ok"),
        ("leak", "lossy"),
        ("kick", "saturated-server"),
        ("slow", "saturated-server"),
        ("hoard", "saturated-server"),
        ("pause", "saturated-server"),
    ] {
        let Some(sandbox) = with_mock(&format!("'{fault}'")) else { return };
        let (row, _) = sandbox.point(0, &format!("mock.toml {LONG_HOPS} --set duration=7s"));
        if row["status"] != status {
            eprintln!("the fault {fault} is {}, and not {status}: {}", row["status"], row["note"]);
            wrong += 1.0;
        }
    }
    scorecard.add("mock servers whose verdict is open or wrong, of 6", wrong, "", Target::AtMost(0.0));
}

/// The server gets 160 datagrams a second and sends 1,520, for a load of 0.6. So 2 s of work clear in 3 s.
fn backlog_of_a_pause(scorecard: &mut Scorecard) {
    let sandbox = Sandbox::new();
    let world = "scheme = 'server'\npeers = 20\nworld.size = 100\nduration = '14s'\nserver.cost_per_datagram = '357us'";
    sandbox.write("e.toml", format!("{world}\nfaults = [{{ kind = 'pause', at = '8s', lasts = '2s' }}]"));
    let (row, _) = sandbox.point(0, "e.toml");
    let error = (number(&row, "back_to_normal_s") / 3.0 - 1.0).abs() * 100.0;
    scorecard.add("a pause's `back_to_normal_s` against its closed form", error, "%", Target::AtMost(3.0));
}
